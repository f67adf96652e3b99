// Streams, events and graphs. Work runs as late as it may, and a graph's nodes in any order that
// its edges allow, so that a missing wait or edge gives a wrong result.

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/driver.h"

struct CUgraphNode_st {
  std::function<void()> work;
  std::size_t index = 0;
  std::size_t predecessors = 0;
  std::vector<std::size_t> successors;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
};

struct CUstream_st {
  struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread = std::this_thread::get_id();
    std::unique_ptr<CUgraph_st> graph = std::make_unique<CUgraph_st>();
    /// What the next node waits for.
    std::vector<CUgraphNode> frontier;
    bool is_invalidated = false;
  };

  std::deque<std::function<void()>> pending;
  std::size_t done = 0;
  std::optional<Capture> capture;

  [[nodiscard]] std::size_t end() const { return done + pending.size(); }
};

struct CUevent_st {
  using Time = std::chrono::steady_clock::time_point;

  bool is_timed = false;
  CUstream stream = nullptr;
  std::size_t position = 0;
  std::shared_ptr<Time> time;
  int queries = 0;

  [[nodiscard]] bool is_complete() const { return stream == nullptr || stream->done >= position; }
};

namespace stand_in {
namespace {

/// The first is the legacy default stream, which the engine's streams do not wait for.
std::vector<CUstream>& streams() {
  static auto& all = *new std::vector<CUstream>{new CUstream_st};
  return all;
}

CUstream_st& find(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    return *streams().front();
  }
  require(std::ranges::count(streams(), stream) == 1, "no such stream", CUDA_ERROR_INVALID_HANDLE);
  return *stream;
}

/// For a call that has no place in a graph of ours.
CUstream_st& find_uncaptured(CUstream handle) {
  CUstream_st& stream = find(handle);
  if (stream.capture) stream.capture->is_invalidated = true;
  require(!stream.capture, "the stream is being captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream;
}

CUstream_st::Capture& capture_of(CUstream stream) {
  auto& capture = find(stream).capture;
  require(capture.has_value(), "the stream is not being captured", CUDA_ERROR_ILLEGAL_STATE);
  return *capture;
}

/// Unlike a GPU, the stand-in reports a failure once and goes on, so that later tests can pass.
void run_until(CUstream_st& stream, std::size_t position) {
  if (stream.done >= position) return;
  const DeviceAccess access;
  std::optional<std::string> failure;
  while (stream.done < position) {
    try {
      stream.pending.front()();
    } catch (const std::exception& error) {
      if (!failure) failure = error.what();
    }
    stream.pending.pop_front();
    ++stream.done;
  }
  if (failure) throw Error(CUDA_ERROR_LAUNCH_FAILED, *failure);
}

void begin_wait() {
  forbid_under_capture();
  count("waits");
}

void run_graph(const CUgraph_st& graph) {
  count("graph_runs");
  std::vector<std::size_t> missing;
  std::vector<std::size_t> ready;
  for (const CUgraphNode_st& node : graph.nodes) {
    missing.push_back(node.predecessors);
    if (node.predecessors == 0) ready.push_back(node.index);
  }
  while (!ready.empty()) {
    // Taking mostly the newest lets one branch get far ahead of another.
    if (chance()() % 4 == 0) std::swap(ready[chance()() % ready.size()], ready.back());
    const CUgraphNode_st& node = graph.nodes[ready.back()];
    ready.pop_back();
    node.work();
    for (const std::size_t next : node.successors) {
      if (--missing[next] == 0) ready.push_back(next);
    }
  }
}

}  // namespace

void schedule(CUstream handle, std::function<void()> work) {
  CUstream_st& stream = find(handle);
  if (!stream.capture) {
    stream.pending.push_back(std::move(work));
#ifdef __SANITIZE_ADDRESS__
    // The engine's allocator fences a block off when it is freed, which may be before its last use.
    run_until(stream, stream.end());
#endif
    return;
  }
  auto& [mode, thread, graph, frontier, is_invalidated] = *stream.capture;
  require(!is_invalidated, "the capture has failed", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  const std::size_t index = graph->nodes.size();
  for (CUgraphNode earlier : frontier) earlier->successors.push_back(index);
  graph->nodes.push_back({std::move(work), index, frontier.size()});
  frontier = {&graph->nodes.back()};
}

void enqueue(CUstream stream, std::function<void()> work) {
  const auto held = lock();
  if (is_rehearsing) work = [] {};
  schedule(stream, std::move(work));
}

void forbid_under_capture() {
  for (CUstream stream : streams()) {
    auto& capture = stream->capture;
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        capture->thread == std::this_thread::get_id()) {
      capture->is_invalidated = true;
      throw Error(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture");
    }
  }
}

bool is_capturing(CUstream stream) { return find(stream).capture.has_value(); }

void wait_for(CUstream handle) {
  begin_wait();
  CUstream_st& stream = find_uncaptured(handle);
  run_until(stream, stream.end());
}

void wait_for_all() {
  begin_wait();
  for (CUstream stream : streams()) run_until(find_uncaptured(stream), stream->end());
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call([&] {
    require(flags == CU_STREAM_NON_BLOCKING, "the stand-in has only non-blocking streams");
    *stream = streams().emplace_back(new CUstream_st);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] { wait_for(stream); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call([&] {
    require(flags == CU_EVENT_WAIT_DEFAULT, "the flags must be zero");
    find_uncaptured(stream);
    if (event->is_complete()) return;
    schedule(stream, [mark = *event] { run_until(*mark.stream, mark.position); });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call([&] { *event = new CUevent_st{.is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0}; });
}

CUresult cuEventDestroy(CUevent event) {
  return call([&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return call([&] {
    CUstream_st& stream = find_uncaptured(handle);
    const auto time = std::make_shared<CUevent_st::Time>();
    schedule(handle, [time] { *time = std::chrono::steady_clock::now(); });
    *event = {event->is_timed, &stream, stream.end(), time};
  });
}

/// A GPU gets there in the end, so asking again and again makes progress.
CUresult cuEventQuery(CUevent event) {
  return call([&] {
    forbid_under_capture();
    if (event->is_complete()) return;
    require(++event->queries > 2, "not ready", CUDA_ERROR_NOT_READY);
    run_until(*event->stream, event->position);
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call([&] {
    forbid_under_capture();
    if (event->is_complete()) return;
    begin_wait();
    run_until(*event->stream, event->position);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    for (CUevent event : {start, end}) {
      require(event->is_timed && event->time, "the event has no time", CUDA_ERROR_INVALID_HANDLE);
      require(event->is_complete(), "not ready", CUDA_ERROR_NOT_READY);
    }
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return call([&] {
    require(&find(stream) == stream, "a default stream cannot be captured");
    require(!stream->capture, "the stream is being captured", CUDA_ERROR_ILLEGAL_STATE);
    stream->capture = CUstream_st::Capture{mode};
    count("captures");
  });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** nodes,
                                const CUgraphEdgeData** edges, std::size_t* count) {
  return call([&] {
    require(id == nullptr && graph == nullptr, "the stand-in gives only the dependencies");
    const auto& capture = find(stream).capture;
    *status = !capture                  ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    if (nodes != nullptr) *nodes = capture->frontier.data();
    if (edges != nullptr) *edges = nullptr;
    if (count != nullptr) *count = capture->frontier.size();
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes,
                                           const CUgraphEdgeData* edges, std::size_t count,
                                           unsigned flags) {
  return call([&] {
    require(edges == nullptr && flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES,
            "the stand-in only sets plain dependencies");
    require(std::set(nodes, nodes + count).size() == count, "a dependency repeats");
    capture_of(stream).frontier.assign(nodes, nodes + count);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return call([&] {
    *graph = nullptr;
    require(capture_of(stream).thread == std::this_thread::get_id(), "another thread began this",
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    auto capture = *std::exchange(stream->capture, std::nullopt);
    require(!capture.is_invalidated, "the capture has failed",
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    for (const CUgraphNode_st& node : capture.graph->nodes) {
      require(!node.successors.empty() || std::ranges::count(capture.frontier, &node) == 1,
              "a branch has not joined", CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    *graph = capture.graph.release();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&] { delete graph; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long flags) {
  return call([&] {
    require(graph != nullptr && flags == 0, "a graph and no flags are needed");
    *ready = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
  });
}

CUresult cuGraphExecDestroy(CUgraphExec ready) {
  return call([&] { delete ready; });
}

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  return call([&] {
    find_uncaptured(stream);
    schedule(stream, [graph = ready->graph] { run_graph(*graph); });
    count("graph_launches");
  });
}
