#include "engine/plan/dataflow.h"

#include <algorithm>

namespace sampan {

Dataflow::Dataflow(const Graph& graph) {
  uses_.reserve(graph.buffers.size());
  for (const Buffer& buffer : graph.buffers) uses_.push_back({.role = buffer.role});
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const Operand& input : graph.nodes[i].inputs) uses_[input.buffer].readers.push_back(i);
    for (const Operand& output : graph.nodes[i].outputs) uses_[output.buffer].writers.push_back(i);
  }
}

bool Dataflow::stay_unchanged(const std::vector<Operand>& operands, std::size_t from,
                              std::size_t to) const {
  return std::ranges::all_of(operands, [&](const Operand& operand) {
    const std::vector<std::size_t>& writes = writers(operand.buffer);
    const auto next = std::ranges::upper_bound(writes, from);
    return next == writes.end() || *next > to;
  });
}

bool writes_what_is_used(const Node& writer, const Node& user) {
  bool found = false;
  for (const Operand& output : writer.outputs) {
    for_each_operand(user, [&](const Operand& used) { found |= used.buffer == output.buffer; });
  }
  return found;
}

const Node* producer(const Graph& graph, const Dataflow& flow, const Operand& value,
                     std::string_view op, std::size_t result) {
  if (!flow.is_written_once(value.buffer)) return nullptr;
  const Node& node = graph.nodes[flow.writers(value.buffer)[0]];
  return is(node, op) && node.outputs[result].same_elements(value) ? &node : nullptr;
}

Operand add_temporary(Graph& graph, const Layout& layout) {
  graph.buffers.push_back({Buffer::Role::Temporary, layout.bytes()});
  return {graph.buffers.size() - 1, layout.compact(layout.dtype)};
}

}  // namespace sampan
