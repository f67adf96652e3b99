#include "engine/runtime/recorder.h"

#include "engine/plan/passes.h"
#include "engine/runtime/plan.h"
#include "engine/runtime/profile.h"

namespace sampan {
namespace {

/// Bounds the time that one miss can take.
constexpr std::size_t kMostNodes = 4096;

}  // namespace

Recorder::Recorder() : graph_{.buffers = {{.role = Buffer::Role::Scalars}}}, held_(1) {}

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
  if (graph_.nodes.size() >= kMostNodes || waiting_error_) flush(FlushReason::SizeLimit);
  if (device == device_) return true;
  if (device == Device::Cpu && !graph_.nodes.empty()) return false;
  flush(FlushReason::OutsideUse);
  device_ = device;
  return true;
}

void Recorder::record(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes) {
  for (const Tensor& output : outputs) {
    if (output.storage()->data() == nullptr) {
      backend(device_).allocator().check_fits(output.storage()->bytes);
    }
  }
  Node node = make_node(op, inputs, outputs, attributes);
  node.origin = graph_.nodes.size();
  for (std::size_t i = 0; i < inputs.size(); ++i) place(inputs[i], node.inputs[i]);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    place(outputs[i], node.outputs[i]);
    outputs[i].storage()->has_pending_write = true;
  }
  graph_.nodes.push_back(std::move(node));
  sites_.push_back(site_of(op, inputs));
}

void Recorder::place(const Tensor& tensor, Operand& operand) {
  Storage& storage = *tensor.storage();
  const std::int64_t element = size_of(tensor.dtype());
  if (storage.is_scalar) {
    operand.layout.offset += std::ssize(scalars_) / element;
    scalars_.insert(scalars_.end(), storage.data(),
                    storage.data() + round_up(storage.bytes, kVectorBytes));
    return;
  }
  if (storage.recorder == nullptr) {
    storage.recorder = this;
    storage.buffer = held_.size();
    const bool exists = storage.data() != nullptr;
    // A GPU's kernels depend on the alignment, so that much of the offset stays in the graph.
    const std::int64_t step = device_ == Device::Gpu ? kVectorBytes : 1;
    held_.push_back({tensor.storage(), exists ? operand.layout.offset * element / step * step : 0});
    graph_.buffers.push_back(exists ? Buffer{Buffer::Role::Input, 0}
                                    : Buffer{Buffer::Role::Temporary, storage.bytes});
  }
  operand.buffer = storage.buffer;
  operand.layout.offset -= held_[storage.buffer].origin_bytes / element;
}

void Recorder::flush(FlushReason reason, const Storage* wanted) {
  if (!graph_.nodes.empty()) {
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
  key_.add(static_cast<std::int64_t>(device_));
  key_.add_size(graph_.buffers.size());
  for (const Buffer& buffer : graph_.buffers) {
    key_.add(buffer.bytes * 4 + static_cast<std::int64_t>(buffer.role));
  }
  for (const Node& node : graph_.nodes) key_.add_node(node, true);

  Counters& counters = engine().counters;
  if (auto plan = engine().plans.find(key_)) {
    ++counters.plan_hits;
    return plan;
  }
  ++counters.plan_misses;
  const double start = host_seconds();
  auto plan = engine().plans.insert(key_, std::make_shared<const Plan>(device_, graph_));
  const double end = host_seconds();
  counters.planning_seconds += end - start;
  Profile::report(thread_, {"planning"}, start, end);
  return plan;
}

std::vector<Recorder::Call> Recorder::put_off_recipes(const Storage& wanted) {
  const auto tensor_of = [&](const Operand& operand) {
    const Held& held = held_[operand.buffer];
    Layout layout = operand.layout;
    layout.offset += held.origin_bytes / size_of(layout.dtype);
    return Tensor(held.storage, layout);
  };
  std::vector<Call> calls;
  for (const std::size_t i : find_recipes(graph_, wanted.buffer)) {
    const Node& node = graph_.nodes[i];
    calls.push_back({node.op, {}, tensor_of(node.outputs[0]), node.attributes, sites_[i]});
    for (const Operand& input : node.inputs) calls.back().inputs.push_back(tensor_of(input));
    graph_.buffers[node.outputs[0].buffer].role = Buffer::Role::Temporary;
  }
  return calls;
}

void Recorder::start_with(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    record(*call.op, call.inputs, {&call.output, 1}, call.attributes);
    sites_.back() = call.site;
  }
}

void Recorder::execute(const Storage* wanted) {
  for (std::size_t buffer = 1; buffer < held_.size(); ++buffer) {
    Buffer::Role& role = graph_.buffers[buffer].role;
    if (role == Buffer::Role::Temporary && held_[buffer].storage.use_count() > 1) {
      role = Buffer::Role::Output;
    }
  }
  const std::vector<Call> recipes = wanted != nullptr && backend(device_).target().has_image_stages
                                        ? put_off_recipes(*wanted)
                                        : std::vector<Call>();

  begin_slow_work();
  const bool is_timed = Profile::watches(thread_);
  Allocator::Block scalars;
  try {
    // All memory is taken before any kernel runs, so that running out of it changes nothing.
    const std::shared_ptr<const Plan> plan = find_plan();
    std::vector<std::byte*> bases(plan->graph().buffers.size());
    scalars = backend(device_).allocator().allocate(std::ssize(scalars_));
    backend(device_).upload(scalars.get(), scalars_.data(), std::ssize(scalars_));
    bases[0] = scalars.get();
    for (std::size_t buffer = 1; buffer < held_.size(); ++buffer) {
      if (graph_.buffers[buffer].role == Buffer::Role::Temporary) continue;
      materialize(*held_[buffer].storage);
      bases[buffer] = held_[buffer].storage->data() + held_[buffer].origin_bytes;
    }
    const Allocator::Block arena = backend(device_).allocator().borrow_arena(plan->arena_bytes());
    engine().last_plan = plan;
    plan->run(bases, arena.get(), is_timed);
    if (is_timed) report_times(*plan);
  } catch (MemoryError& error) {
    blame_largest_result(error);
    reset(false);
    throw;
  } catch (...) {
    backend(device_).take_fault();
    reset(false);
    throw;
  }

  const std::optional<Fault> fault = backend(device_).take_fault();
  if (!fault || std::cmp_greater_equal(fault->origin, graph_.nodes.size())) {
    keep_in_journal(std::move(scalars), std::nullopt);
    reset(true);
    start_with(recipes);
    return;
  }
  const Node culprit = graph_.nodes[fault->origin];
  const LayerName layer = sites_[fault->origin].layer;
  keep_in_journal(std::move(scalars), fault->origin);
  reset(true);
  start_with(recipes);
  try {
    throw_fault(culprit, *fault);
  } catch (Error& error) {
    error.settle(layer);
    throw;
  }
}

void Recorder::report_times(const Plan& plan) const {
  const std::vector<double> marks = backend(device_).take_marks();
  // Earlier marks were left by a kernel that threw.
  std::size_t i = marks.size() - 1 - plan.graph().nodes.size();
  for (const Node& node : plan.graph().nodes) {
    std::string name(node.members.empty() ? node.op->name : "");
    for (const std::size_t member : node.members) {
      name.append(name.empty() ? "" : "+").append(graph_.nodes[member].op->name);
    }
    const Site& site = sites_[node.origin];
    Profile::report(thread_, {std::move(name), site.layer, site.pass}, marks[i], marks[i + 1]);
    ++i;
  }
}

void Recorder::keep_in_journal(Allocator::Block scalars, std::optional<std::size_t> failed) {
  const std::shared_ptr<Journal> kept = journal.lock();
  if (!kept || (kept->is_closing && !failed)) return;
  std::vector buffers{kept->add_constants(device_, std::move(scalars), std::ssize(scalars_))};
  for (std::size_t buffer = 1; buffer < held_.size(); ++buffer) {
    const bool exists = graph_.buffers[buffer].role == Buffer::Role::Input;
    buffers.push_back(kept->buffer_for(held_[buffer].storage, exists));
  }
  for (std::size_t i = 0; i <= failed.value_or(graph_.nodes.size() - 1); ++i) {
    Node& node = graph_.nodes[i];
    for (std::vector<Operand>* operands : {&node.inputs, &node.outputs}) {
      for (Operand& operand : *operands) {
        operand.layout.offset += held_[operand.buffer].origin_bytes / size_of(operand.layout.dtype);
        operand.buffer = buffers[operand.buffer];
      }
    }
    kept->add(device_, std::move(node), sites_[i]);
  }
  if (failed) kept->mark_failure();
}

void Recorder::blame_largest_result(Error& error) const {
  const Node& largest = std::ranges::max(graph_.nodes, {}, [&](const Node& node) {
    return node.outputs.empty() ? 0 : graph_.buffers[node.outputs[0].buffer].bytes;
  });
  locate(error, largest.op->name, largest.op->inputs, layouts_of(largest.inputs));
  error.settle(sites_[largest.origin].layer);
}

void Recorder::reset(bool has_run) {
  for (std::size_t buffer = 1; buffer < held_.size(); ++buffer) {
    Storage& storage = *held_[buffer].storage;
    storage.recorder = nullptr;
    storage.has_pending_write = false;
    if (!has_run && graph_.buffers[buffer].role != Buffer::Role::Input) {
      storage.is_lost = true;
      storage.block.reset();
    }
  }
  held_.resize(1);
  graph_.buffers.resize(1);
  graph_.nodes.clear();
  sites_.clear();
  scalars_.clear();
}

}  // namespace sampan
