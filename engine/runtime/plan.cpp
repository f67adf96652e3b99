#include "engine/runtime/plan.h"

#include "engine/plan/passes.h"
#include "engine/runtime/engine.h"

namespace sampan {

Plan::Plan(Device device, Graph recording)
    : backend_(backend(device)), graph_(std::move(recording)) {
  optimize(graph_, backend_.target());
  for (const Node& node : graph_.nodes) {
    kernels_.push_back(kernel_for(device, node));
    scratch_bytes_.push_back(kernels_.back()->scratch_bytes());
    can_fault_ |= node.op->raise_fault != nullptr;
    uses_flag_ |= can_fault_ || node.op->is(kSkipsOnFault);
  }
  segments_ = split_into_segments(graph_);
  arena_ = assign_arena(graph_, segments_, scratch_bytes_, backend_.target());
  // A replay takes three launches.
  if (backend_.queue() != nullptr && segments_.size() == 1 && graph_.nodes.size() > 3) {
    replay_ = std::make_unique<Replay>(*backend_.queue(), graph_, arena_, scratch_bytes_);
  }
}

void Plan::run(std::span<std::byte*> bases, bool is_timed, bool may_replay) const {
  Allocator::Block arena;
  if (const auto bytes =
          replay_ && may_replay && !is_timed ? replay_->prepare(bases) : std::nullopt) {
    try {
      arena = backend_.allocator().borrow_arena(*bytes);
    } catch (const MemoryError&) {
      replay_->give_up();
    }
  }
  const bool replays = arena != nullptr;
  if (!replays) arena = backend_.allocator().borrow_arena(arena_.bytes);
  for (std::size_t buffer = 0; buffer < bases.size(); ++buffer) {
    if (graph_.buffers[buffer].role != Buffer::Role::Temporary) continue;
    bases[buffer] = arena.get() + arena_.buffers[buffer];
  }

  std::vector<std::byte*> operands;
  const auto arguments_of = [&](std::size_t index, std::span<std::byte* const> addresses) {
    const Node& node = graph_.nodes[index];
    operands.clear();
    for_each_operand(node, [&](const Operand& operand) {
      const Layout& layout = operand.layout;
      const std::int64_t offset = layout.count() > 0 ? layout.offset * size_of(layout.dtype) : 0;
      operands.push_back(addresses[operand.buffer] + offset);
    });
    return Arguments{operands, node.inputs.size(), arena.get() + arena_.scratch[index],
                     backend_.fault(), node.origin};
  };
  const auto issue = [&](std::size_t index, std::span<std::byte* const> addresses) {
    kernels_[index]->run(arguments_of(index, addresses));
  };
  if (replays) {
    replay_->run(bases, arena.get(), issue);
    ++engine().counters.replays;
    return;
  }
  if (is_timed) backend_.mark_time();
  for (const Segment& segment : segments_) {
    for (const std::size_t index : segment.awaits)
      kernels_[index]->wait(arguments_of(index, bases));
    for (std::size_t index = segment.begin; index < segment.end; ++index) {
      issue(index, bases);
      if (is_timed) backend_.mark_time();
    }
  }
}

}  // namespace sampan
