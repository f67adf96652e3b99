#include "engine/cuda/queue.h"

#include <algorithm>

#include "engine/cuda/kernels/moves.h"
#include "engine/cuda/table.h"
#include "engine/ops/history.h"

namespace sampan::cuda {
namespace {

class CapturedGraph : public Capture {
 public:
  explicit CapturedGraph(CUgraph graph) {
    const CUresult status = SAMPAN_FUNCTION(Driver, cuGraphInstantiateWithFlags)(&ready_, graph, 0);
    SAMPAN_CALL(Driver, cuGraphDestroy, graph);
    check(status, "cuGraphInstantiateWithFlags");
  }
  /// A launch in flight still finishes. In a forked child or at exit both calls fail, harmlessly.
  ~CapturedGraph() override {
    SAMPAN_FUNCTION(Driver, cuCtxSetCurrent)(context_);
    SAMPAN_FUNCTION(Driver, cuGraphExecDestroy)(ready_);
  }
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;

  void launch() const override {
    SAMPAN_CALL(Driver, cuGraphLaunch, ready_, context().main_stream);
  }

 private:
  CUcontext context_ = context().handle;
  CUgraphExec ready_ = nullptr;
};

/// The graph's nodes that the stream's next one would wait for.
std::vector<CUgraphNode> frontier_of(CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  SAMPAN_CALL(Driver, cuStreamGetCaptureInfo, stream, &status, nullptr, nullptr, &nodes, &edges,
              &count);
  return {nodes, nodes + count};
}

}  // namespace

std::unique_ptr<Capture> StreamQueue::capture(
    const std::vector<std::vector<std::size_t>>& predecessors,
    const std::function<void(std::size_t)>& issue) {
  const Scoped redirected(context().stream, capture_stream_);
  // Loader threads may allocate meanwhile.
  SAMPAN_CALL(Driver, cuStreamBeginCapture, capture_stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CUgraph graph = nullptr;
  try {
    std::vector<std::vector<CUgraphNode>> ends;
    for (std::size_t task = 0; task < predecessors.size(); ++task) {
      std::vector<CUgraphNode> after;
      for (const std::size_t earlier : predecessors[task]) {
        after.insert(after.end(), ends[earlier].begin(), ends[earlier].end());
      }
      std::ranges::sort(after);
      after.erase(std::ranges::unique(after).begin(), after.end());
      SAMPAN_CALL(Driver, cuStreamUpdateCaptureDependencies, capture_stream_, after.data(), nullptr,
                  after.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
      issue(task);
      ends.push_back(frontier_of(capture_stream_));
    }
    // A capture ends only where all its branches have joined.
    std::vector<CUgraphNode> all;
    for (const auto& nodes : ends) all.insert(all.end(), nodes.begin(), nodes.end());
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    SAMPAN_CALL(Driver, cuStreamUpdateCaptureDependencies, capture_stream_, all.data(), nullptr,
                all.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  } catch (...) {
    if (SAMPAN_FUNCTION(Driver, cuStreamEndCapture)(capture_stream_, &graph) == CUDA_SUCCESS) {
      SAMPAN_FUNCTION(Driver, cuGraphDestroy)(graph);
    }
    throw;
  }
  SAMPAN_CALL(Driver, cuStreamEndCapture, capture_stream_, &graph);
  return std::make_unique<CapturedGraph>(graph);
}

void StreamQueue::move(std::span<const Move> moves) {
  std::vector<Index> blocks;
  blocks.reserve(moves.size());
  for (const Move& move : moves)
    blocks.push_back(ceil_divide(move.bytes, MovePart::kBytesPerBlock));
  launch_tables<NothingInCommon, MovePart>(
      mover_, blocks, [](std::size_t, std::size_t) { return NothingInCommon{}; },
      [&](std::size_t i) {
        return MovePart{reinterpret_cast<unsigned char*>(moves[i].to),
                        reinterpret_cast<const unsigned char*>(moves[i].from), moves[i].bytes};
      });
}

void StreamQueue::drain() { SAMPAN_CALL(Driver, cuStreamSynchronize, context().main_stream); }

}  // namespace sampan::cuda
