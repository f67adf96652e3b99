#include "engine/runtime/plan.h"

#include "engine/plan/passes.h"
#include "engine/runtime/engine.h"

namespace sampan {

Plan::Plan(Device device, Graph recording)
    : backend_(backend(device)), graph_(std::move(recording)) {
  optimize(graph_, backend_.target());
  std::vector<std::int64_t> scratch_bytes;
  for (const Node& node : graph_.nodes) {
    kernels_.push_back(kernel_for(device, node));
    scratch_bytes.push_back(kernels_.back()->scratch_bytes());
  }
  segments_ = split_into_segments(graph_);
  arena_ = assign_arena(graph_, segments_, scratch_bytes, backend_.target());
}

void Plan::run(std::span<std::byte*> bases, std::byte* arena, bool is_timed) const {
  for (std::size_t buffer = 0; buffer < bases.size(); ++buffer) {
    if (graph_.buffers[buffer].role != Buffer::Role::Temporary) continue;
    bases[buffer] = arena + arena_.buffers[buffer];
  }
  std::vector<std::byte*> operands;
  const auto arguments_of = [&](std::size_t index) {
    const Node& node = graph_.nodes[index];
    operands.clear();
    for_each_operand(node, [&](const Operand& operand) {
      const Layout& layout = operand.layout;
      const std::int64_t offset = layout.count() > 0 ? layout.offset * size_of(layout.dtype) : 0;
      operands.push_back(bases[operand.buffer] + offset);
    });
    return Arguments{operands, node.inputs.size(), arena + arena_.scratch[index], backend_.fault(),
                     node.origin};
  };
  if (is_timed) backend_.mark_time();
  for (const Segment& segment : segments_) {
    for (const std::size_t index : segment.awaits) kernels_[index]->wait(arguments_of(index));
    for (std::size_t index = segment.begin; index < segment.end; ++index) {
      kernels_[index]->run(arguments_of(index));
      if (is_timed) backend_.mark_time();
    }
  }
}

}  // namespace sampan
