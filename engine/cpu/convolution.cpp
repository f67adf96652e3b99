#include "engine/cpu/convolution.h"

#include "engine/ops/convolution.h"

namespace sampan::cpu {
namespace {

Convolution::Pass pass_of(const Node& node) {
  if (node.op->name == "conv2d") return Convolution::Pass::Forward;
  return node.op->name == "conv2d_grad_input" ? Convolution::Pass::GradInput
                                              : Convolution::Pass::GradWeight;
}

Layout& layout_at(Node& node, std::size_t operand) {
  return (operand < node.inputs.size() ? node.inputs[operand] : node.outputs[0]).layout;
}

std::unique_ptr<Kernel> choose(const Node& node) {
  const Convolution convolution(node);
  Node wanted = with_form(node, channels_last);
  Layout& weight = layout_at(wanted, convolution.weight_operand);
  weight = contiguous(weight);
  // oneDNN leaves the weight gradient of an empty batch unwritten.
  if (weight.dtype == DType::Float64 || convolution.batch == 0) {
    for (Operand& input : wanted.inputs) input.layout.dtype = DType::Float64;
    wanted.outputs[0].layout.dtype = DType::Float64;
    return stage(node, wanted, make_double_convolution);
  }
  return stage(node, wanted, [](const Node& staged) {
    auto narrow = make_narrow_convolution(staged);
    return narrow ? std::move(narrow) : make_onednn_convolution(staged);
  });
}

const Registration convolutions({"conv2d", "conv2d_grad_input", "conv2d_grad_weight"}, choose);

}  // namespace

Convolution::Convolution(const Node& node)
    : pass(pass_of(node)),
      input_operand(pass == Pass::Forward ? 0 : (pass == Pass::GradInput ? 2 : 1)),
      weight_operand(pass == Pass::GradWeight ? 2 : 1),
      output_operand(pass == Pass::Forward ? node.inputs.size() : 0),
      has_bias(node.inputs.size() > 2) {
  Node copy = node;
  const Shape& input = layout_at(copy, input_operand).shape;
  const Shape& weight = layout_at(copy, weight_operand).shape;
  const auto options = unpack<ConvolutionOptions>(node.attributes);
  relu = options.activation == Activation::Relu;
  batch = input[0];
  channels = input[1];
  filters = weight[0];
  groups = options.groups;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    sweeps[axis] = sweep(options.window, axis, input[2 + axis], weight[2 + axis]);
  }
}

}  // namespace sampan::cpu
