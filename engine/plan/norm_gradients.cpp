#include <algorithm>

#include "engine/ops/batch_norm.h"
#include "engine/plan/dataflow.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

/// Whether the node at `norm` could have its other inputs, and write its results, at `place`.
bool can_start_at(const Graph& graph, const Dataflow& flow, std::size_t norm, std::size_t place) {
  const Node& node = graph.nodes[norm];
  return flow.stay_unchanged({node.inputs.begin() + 1, node.inputs.end()}, place - 1, norm) &&
         std::ranges::all_of(node.outputs, [&](const Operand& output) {
           return flow.is_written_once(output.buffer);
         });
}

/// Leaves the second pass at `at`, if the convolution that makes the gradient takes the first.
bool hand_back_sums(Graph& graph, const Dataflow& flow, std::size_t at) {
  Node& norm = graph.nodes[at];
  const Operand gradient = norm.inputs[0];
  if (gradient.layout.dtype != DType::Float32 || gradient.layout.count() == 0 ||
      !flow.is_written_once(gradient.buffer)) {
    return false;
  }
  const std::size_t place = flow.writers(gradient.buffer)[0];
  Node& convolution = graph.nodes[place];
  const auto [mask, masks_by_map, _] = unpack<BatchNormOptions>(norm.attributes);
  if (!is(convolution, "conv2d_grad_input") || convolution.outputs.size() > 1 || place == 0 ||
      !convolution.outputs[0].same_elements(gradient) || !can_start_at(graph, flow, at, place) ||
      (mask != Activation::None && !flow.is_handed_over(gradient.buffer))) {
    return false;
  }

  auto options = unpack<ConvolutionOptions>(convolution.attributes);
  options.starts_norm_gradient = 1;
  options.mask = mask;
  options.masks_by_map = masks_by_map;
  convolution.attributes = pack(options);
  convolution.inputs.insert(convolution.inputs.end(), norm.inputs.begin() + 1, norm.inputs.end());
  const Operand masked = norm.outputs.size() > 3 ? norm.outputs[3] : gradient;
  const Operand level = add_temporary(graph, norm.outputs[1].layout);
  const Operand slope = add_temporary(graph, norm.outputs[1].layout);
  convolution.outputs = {masked, norm.outputs[1], norm.outputs[2], level, slope};

  norm.attributes = pack(BatchNormOptions{.has_sums = 1});
  norm.inputs = {masked, norm.inputs[1], norm.inputs[2], norm.inputs[3], level, slope};
  norm.outputs.resize(1);
  return true;
}

/// Gives the second pass at `at` to its first reader, if that is a weight's gradient.
void hand_on_second_pass(Graph& graph, const Dataflow& flow, std::size_t at) {
  Node& norm = graph.nodes[at];
  const Operand result = norm.outputs[0];
  if (flow.readers(result.buffer).empty()) return;
  const std::size_t place = flow.readers(result.buffer)[0];
  Node& convolution = graph.nodes[place];
  if (!is(convolution, "conv2d_grad_weight") || !convolution.inputs[0].same_elements(result) ||
      std::ranges::count(convolution.inputs, result.buffer, &Operand::buffer) > 1 ||
      !flow.stay_unchanged(norm.inputs, at, place)) {
    return;
  }
  auto options = unpack<ConvolutionOptions>(convolution.attributes);
  options.ends_norm_gradient = 1;
  convolution.attributes = pack(options);
  convolution.inputs[0] = norm.inputs[0];
  convolution.inputs.insert(convolution.inputs.end(), norm.inputs.begin() + 1, norm.inputs.end());
  convolution.outputs.push_back(result);
  norm.outputs.clear();
}

}  // namespace

void share_out_norm_gradients(Graph& graph) {
  std::vector<std::size_t> second_passes;
  const Dataflow before(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    if (is(graph.nodes[i], "batch_norm_grad") && hand_back_sums(graph, before, i)) {
      second_passes.push_back(i);
    }
  }
  if (second_passes.empty()) return;
  const Dataflow after(graph);
  for (const std::size_t at : second_passes) hand_on_second_pass(graph, after, at);
  remove_dead_nodes(graph);
}

}  // namespace sampan
