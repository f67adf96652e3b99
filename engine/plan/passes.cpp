#include "engine/plan/passes.h"

#include <algorithm>
#include <ranges>

#include "engine/plan/dataflow.h"

namespace sampan {

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> read_later(graph.buffers.size(), false);
  const auto is_seen = [&](const Operand& output) {
    return read_later[output.buffer] ||
           graph.buffers[output.buffer].role != Buffer::Role::Temporary;
  };
  for (Node& node : graph.nodes | std::views::reverse) {
    const bool has_effect = node.op->raise_fault != nullptr || node.op->is(kAsynchronous);
    if (has_effect || std::ranges::any_of(node.outputs, is_seen)) {
      for (const Operand& input : node.inputs) read_later[input.buffer] = true;
    } else {
      node.op = nullptr;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

void forward_scalars(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    if (!node.op->is(kElementwise)) continue;
    for (Operand& input : node.inputs) {
      const Node* copy = producer(graph, flow, input, "copy", 0);
      if (copy == nullptr || input.layout.rank() != 0) continue;
      const Operand& scalar = copy->inputs[0];
      if (scalar.buffer == 0 && scalar.layout.dtype == input.layout.dtype) input = scalar;
    }
  }
}

void optimize(Graph& graph, const Target& target) {
  forward_scalars(graph);
  remove_dead_nodes(graph);
  mask_before_unpooling(graph);
  drop_unread_positions(graph);
  fuse_patterns(graph, target);
  if (target.has_norm_stages) fuse_into_statistics(graph);
  inline_maps(graph, target);
  recompute_large_maps(graph, target);
  if (target.has_norm_stages) {
    add_norm_stages(graph);
    narrow_positions(graph);
  }
  fuse_elementwise(graph);
  gather_copies(graph, target);
}

}  // namespace sampan
