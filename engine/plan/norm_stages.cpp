// The further work that batch norms take on where a target `has_norm_stages`. Each rule saves a
// pass over an image.

#include <algorithm>

#include "engine/ops/batch_norm.h"
#include "engine/plan/dataflow.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

Activation activation_of(const Node& node) {
  return unpack<BatchNormOptions>(node.attributes).activation;
}

void take_members(Node& node, const Node& other) {
  if (node.members.empty()) node.members.push_back(node.origin);
  node.members.insert(node.members.begin(), other.origin);
}

/// A residual that is a plain map's output is mapped as it is read.
void map_residual(Graph& graph, const Dataflow& flow, std::size_t at) {
  Node& node = graph.nodes[at];
  if (node.inputs.size() != 5) return;
  const Operand residual = node.inputs[4];
  const Node* map = producer(graph, flow, residual, "batch_norm", 0);
  if (map == nullptr || map->inputs.size() != 4 || activation_of(*map) != Activation::None ||
      !flow.is_handed_over(residual.buffer) || !alike(map->inputs[0].layout, residual.layout) ||
      !flow.stay_unchanged(map->inputs, flow.writers(residual.buffer)[0], at)) {
    return;
  }
  node.inputs.pop_back();
  node.inputs.insert(node.inputs.end(), map->inputs.begin(), map->inputs.end());
  take_members(node, *map);
}

/// A gradient that reads a batch norm's output for its mask gets one bit for each element instead.
void mask_by_bits(Graph& graph, const Dataflow& flow, Node& gradient) {
  const Activation activation = activation_of(gradient);
  if (activation == Activation::None) return;
  Operand& output = gradient.inputs[5];
  const Node* found = producer(graph, flow, output, "batch_norm", 0);
  if (found == nullptr || activation_of(*found) != activation ||
      output.layout.shape[1] * size_of(output.layout.dtype) % kVectorBytes != 0) {
    return;
  }
  Node& map = graph.nodes[flow.writers(output.buffer)[0]];
  if (map.outputs.size() == 1) {
    const Layout bits = Layout::contiguous(DType::UInt8, {output.layout.bytes() / kVectorBytes});
    map.outputs.push_back(add_temporary(graph, bits));
  }
  output = map.outputs[1];
}

/// The two gradients of a fork are added in the first pass. Returns whether they now are.
bool take_addition(Graph& graph, const Dataflow& flow, std::size_t at) {
  Node& gradient = graph.nodes[at];
  const Operand sum = gradient.inputs[0];
  const Node* add = producer(graph, flow, sum, "add", 0);
  if (add == nullptr) return false;
  const auto is_like_result = [&](const Operand& operand) {
    return alike(operand.layout, gradient.outputs[0].layout);
  };
  // Without an activation the sum is the fourth result, and later nodes can still read it.
  const bool is_free = activation_of(gradient) == Activation::None
                           ? flow.readers(sum.buffer)[0] == at &&
                                 std::ranges::count(flow.readers(sum.buffer), at) == 1
                           : flow.is_handed_over(sum.buffer);
  if (!is_free || !is_like_result(sum) || !std::ranges::all_of(add->inputs, is_like_result) ||
      !flow.stay_unchanged(add->inputs, flow.writers(sum.buffer)[0], at)) {
    return false;
  }
  gradient.inputs[0] = add->inputs[0];
  gradient.inputs.push_back(add->inputs[1]);
  if (gradient.outputs.size() == 3) gradient.outputs.push_back(sum);
  take_members(gradient, *add);
  return true;
}

}  // namespace

void add_norm_stages(Graph& graph) {
  const Dataflow flow(graph);
  std::vector<std::size_t> additions;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    if (is(node, "batch_norm")) map_residual(graph, flow, i);
    if (!is(node, "batch_norm_grad")) continue;
    mask_by_bits(graph, flow, node);
    const std::size_t sum = node.inputs[0].buffer;
    if (take_addition(graph, flow, i)) additions.push_back(flow.writers(sum)[0]);
  }
  for (const std::size_t at : additions) graph.nodes[at].outputs.clear();
  remove_dead_nodes(graph);
}

}  // namespace sampan
