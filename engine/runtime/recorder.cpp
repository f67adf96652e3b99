#include "engine/runtime/recorder.h"

#include "engine/ops/history.h"
#include "engine/plan/passes.h"
#include "engine/runtime/plan.h"
#include "engine/runtime/profile.h"

namespace sampan {
namespace {

/// Bounds the time that one miss can take.
constexpr std::size_t kMostNodes = 4096;

}  // namespace

Recorder::~Recorder() {
  const std::scoped_lock lock(engine().mutex);
  reset(false);
}

Recorder& Recorder::of_this_thread() {
  // On the heap, where a forked child can still reach the recordings of the threads that it lacks.
  thread_local const auto recorder = std::make_unique<Recorder>();
  return *recorder;
}

bool Recorder::prepare_for_op(Device device) {
  if (now_.graph.nodes.size() >= kMostNodes || waiting_error_) flush(FlushReason::SizeLimit);
  if (device == now_.device) return true;
  if (device == Device::Cpu && !now_.graph.nodes.empty()) return false;
  flush(FlushReason::OutsideUse);
  now_.device = device;
  return true;
}

void Recorder::record(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes) {
  for (const Tensor& output : outputs) {
    if (output.storage()->data() == nullptr) {
      backend(now_.device).allocator().check_fits(output.storage()->bytes);
    }
  }
  Node node = make_node(op, inputs, outputs, attributes);
  node.origin = now_.graph.nodes.size();
  for (std::size_t i = 0; i < inputs.size(); ++i) place(inputs[i], node.inputs[i]);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    place(outputs[i], node.outputs[i]);
    outputs[i].storage()->has_pending_write = true;
  }
  now_.graph.nodes.push_back(std::move(node));
  now_.sites.push_back(site_of(op, inputs));
}

void Recorder::place(const Tensor& tensor, Operand& operand) {
  Storage& storage = *tensor.storage();
  const std::int64_t element = size_of(tensor.dtype());
  if (storage.is_scalar) {
    operand.layout.offset += std::ssize(now_.scalars) / element;
    now_.scalars.insert(now_.scalars.end(), storage.data(),
                        storage.data() + round_up(storage.bytes, kVectorBytes));
    return;
  }
  if (storage.recorder == nullptr) {
    storage.recorder = this;
    storage.buffer = now_.held.size();
    const bool exists = storage.data() != nullptr;
    // A GPU's kernels depend on the alignment, so that much of the offset stays in the graph.
    const std::int64_t step = now_.device == Device::Gpu ? kVectorBytes : 1;
    now_.held.push_back(
        {tensor.storage(), exists ? operand.layout.offset * element / step * step : 0});
    now_.graph.buffers.push_back(exists ? Buffer{Buffer::Role::Input, 0}
                                        : Buffer{Buffer::Role::Temporary, storage.bytes});
  }
  operand.buffer = storage.buffer;
  operand.layout.offset -= now_.held[storage.buffer].origin_bytes / element;
}

void Recorder::flush(FlushReason reason, const Storage* wanted) {
  if (!now_.graph.nodes.empty()) {
    ++engine().counters.flushes[static_cast<std::size_t>(reason)];
    try {
      execute(this == &of_this_thread() ? wanted : nullptr);
    } catch (...) {
      if (!waiting_error_) waiting_error_ = std::current_exception();
    }
  }
  if (!waiting_error_) return;
  if (this == &of_this_thread()) std::rethrow_exception(std::exchange(waiting_error_, nullptr));
}

std::shared_ptr<const Plan> Recorder::find_plan() {
  key_.clear();
  key_.add(static_cast<std::int64_t>(now_.device));
  key_.add_size(now_.graph.buffers.size());
  for (const Buffer& buffer : now_.graph.buffers) {
    key_.add(buffer.bytes * 4 + static_cast<std::int64_t>(buffer.role));
  }
  for (const Node& node : now_.graph.nodes) key_.add_node(node, true);

  Counters& counters = engine().counters;
  if (auto plan = engine().plans.find(key_)) {
    ++counters.plan_hits;
    return plan;
  }
  ++counters.plan_misses;
  const double start = host_seconds();
  auto plan = engine().plans.insert(key_, std::make_shared<const Plan>(now_.device, now_.graph));
  const double end = host_seconds();
  counters.planning_seconds += end - start;
  Profile::report(thread_, {"planning"}, start, end);
  return plan;
}

std::vector<Recorder::Call> Recorder::put_off_recipes(const Storage& wanted) {
  const auto tensor_of = [&](const Operand& operand) {
    const Recording::Held& held = now_.held[operand.buffer];
    Layout layout = operand.layout;
    layout.offset += held.origin_bytes / size_of(layout.dtype);
    return Tensor(held.storage, layout);
  };
  std::vector<Call> calls;
  for (const std::size_t i : find_recipes(now_.graph, wanted.buffer)) {
    const Node& node = now_.graph.nodes[i];
    calls.push_back({node.op, {}, tensor_of(node.outputs[0]), node.attributes, now_.sites[i]});
    for (const Operand& input : node.inputs) calls.back().inputs.push_back(tensor_of(input));
    now_.graph.buffers[node.outputs[0].buffer].role = Buffer::Role::Temporary;
  }
  return calls;
}

void Recorder::start_with(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    record(*call.op, call.inputs, {&call.output, 1}, call.attributes);
    now_.sites.back() = call.site;
  }
}

void Recorder::execute(const Storage* wanted) {
  for (std::size_t buffer = 1; buffer < now_.held.size(); ++buffer) {
    Buffer::Role& role = now_.graph.buffers[buffer].role;
    if (role == Buffer::Role::Temporary && now_.held[buffer].storage.use_count() > 1) {
      role = Buffer::Role::Output;
    }
  }
  const std::vector<Call> recipes =
      wanted != nullptr && backend(now_.device).target().has_image_stages ? put_off_recipes(*wanted)
                                                                          : std::vector<Call>();

  begin_slow_work();
  const bool is_timed = Profile::watches(thread_);
  Backend& runner = backend(now_.device);
  bool can_fault = false;
  try {
    // All memory is taken before any kernel runs, so that running out of it changes nothing.
    const std::shared_ptr<const Plan> plan = find_plan();
    can_fault = plan->can_fault();
    std::vector<std::byte*> bases(plan->graph().buffers.size());
    now_.uploaded_scalars = runner.allocator().allocate(std::ssize(now_.scalars));
    bases[0] = now_.uploaded_scalars.get();
    runner.upload(bases[0], now_.scalars.data(), std::ssize(now_.scalars));
    // A replay may write back the bytes around a tensor's, and in borrowed memory they are others'.
    bool writes_borrowed = false;
    for (std::size_t buffer = 1; buffer < now_.held.size(); ++buffer) {
      if (now_.graph.buffers[buffer].role == Buffer::Role::Temporary) continue;
      Storage& storage = *now_.held[buffer].storage;
      materialize(storage);
      bases[buffer] = storage.data() + now_.held[buffer].origin_bytes;
      writes_borrowed |=
          storage.has_pending_write && storage.block.get_deleter().allocator == nullptr;
    }
    engine().last_plan = plan;
    // As late as can be, so that the last step runs while this one is recorded and looked up.
    if (runner.queue() != nullptr && (plan->uses_flag() || !journal.expired()))
      require_no_failed_launch();
    plan->run(bases, is_timed, !writes_borrowed);
    if (is_timed) report_times(*plan);
  } catch (MemoryError& error) {
    blame_largest_result(error);
    reset(false);
    throw;
  } catch (...) {
    reset(false);
    check_launch();
    runner.take_fault();
    throw;
  }

  if (can_fault && launch_taker_ != nullptr && runner.queue() != nullptr) {
    release_storages(true);
    *launch_taker_ = std::make_shared<Launch>(std::exchange(now_, {.device = now_.device}));
    last_launch_ = engine().unchecked_launch = *launch_taker_;
    return;
  }
  const std::optional<Fault> fault = can_fault ? runner.take_fault() : std::nullopt;
  const std::shared_ptr<Journal> kept = journal.lock();
  if (fault && std::cmp_less(fault->origin, now_.graph.nodes.size())) {
    release_storages(true);
    Recording failed = std::exchange(now_, {.device = now_.device});
    start_with(recipes);
    failed.raise(*fault, kept.get());
  }
  if (kept && !kept->is_closing) now_.move_into(*kept, std::nullopt);
  reset(true);
  start_with(recipes);
}

std::shared_ptr<Launch> Recorder::launch() {
  std::shared_ptr<Launch> launched;
  const Scoped taking(launch_taker_, &launched);
  flush(FlushReason::StepBoundary);
  return launched;
}

void Recorder::require_no_failed_launch() const {
  check_launch();
  const std::shared_ptr<Launch> last = last_launch_.lock();
  if (last && last->fault) fail<RuntimeError>("the last step has failed, and has yet to be undone");
}

void Recorder::report_times(const Plan& plan) const {
  const std::vector<double> marks = backend(now_.device).take_marks();
  // Earlier marks were left by a kernel that threw.
  std::size_t i = marks.size() - 1 - plan.graph().nodes.size();
  for (const Node& node : plan.graph().nodes) {
    std::string name(node.members.empty() ? node.op->name : "");
    for (const std::size_t member : node.members) {
      name.append(name.empty() ? "" : "+").append(now_.graph.nodes[member].op->name);
    }
    Site site = now_.sites[node.origin];
    // It works for many layers.
    if (node.op->name == "gathered_copies") site.layer = nullptr;
    Profile::report(thread_, {std::move(name), site.layer, site.pass}, marks[i], marks[i + 1]);
    ++i;
  }
}

void Recorder::blame_largest_result(Error& error) const {
  const Node& largest = std::ranges::max(now_.graph.nodes, {}, [&](const Node& node) {
    return node.outputs.empty() ? 0 : now_.graph.buffers[node.outputs[0].buffer].bytes;
  });
  locate(error, largest.op->name, largest.op->inputs, layouts_of(largest.inputs));
  error.settle(now_.sites[largest.origin].layer);
}

void Recorder::release_storages(bool has_run) {
  for (std::size_t buffer = 1; buffer < now_.held.size(); ++buffer) {
    Storage& storage = *now_.held[buffer].storage;
    storage.recorder = nullptr;
    storage.has_pending_write = false;
    if (!has_run && now_.graph.buffers[buffer].role != Buffer::Role::Input) {
      storage.is_lost = true;
      storage.block.reset();
    }
  }
}

void Recorder::reset(bool has_run) {
  release_storages(has_run);
  now_.uploaded_scalars.reset();
  now_.held.resize(1);
  now_.graph.buffers.resize(1);
  now_.graph.nodes.clear();
  now_.sites.clear();
  now_.scalars.clear();
}

}  // namespace sampan
