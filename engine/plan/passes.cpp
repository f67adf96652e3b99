#include "engine/plan/passes.h"

#include <algorithm>
#include <ranges>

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

void optimize(Graph& graph, const Target& target) {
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
}

}  // namespace sampan
