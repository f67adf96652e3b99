#include "engine/cpu/convolution.h"

#include <numeric>

#include "engine/cpu/bfloat16.h"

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

Gather forward_gather(const Sweep& along) {
  return {along.output, along.size, -along.pad_before, along.stride, along.dilation, 0, 1, 0, 1};
}

/// The pixels whose position leaves this remainder are reached by evenly spaced taps.
Gather backward_gather(const Sweep& along, Dim remainder) {
  const Dim common = std::gcd(along.stride, along.dilation);
  Gather gather{.count = ceil_divide(along.input - remainder, along.stride),
                .source_step = 1,
                .gap = along.dilation / common,
                .target = remainder,
                .target_step = along.stride,
                .tap_step = -along.stride / common};
  for (Dim tap = 0; tap < along.size; ++tap) {
    const Dim distance = remainder + along.pad_before - tap * along.dilation;
    if (distance % along.stride != 0) continue;
    ++gather.taps;
    gather.tap = tap;
    gather.source = distance / along.stride;
  }
  return gather;
}

std::unique_ptr<Kernel> choose_single(const Node& node) {
  if (suits_narrow_convolution(Convolution(node)))
    return add_fusions(node, make_narrow_convolution);
  for (const KernelFactory factory :
       {make_depthwise_convolution, make_winograd_convolution, make_gemm_convolution}) {
    if (auto kernel = factory(node)) return kernel;
  }
  return add_fusions(node, make_onednn_convolution);
}

/// Narrow and grouped convolutions are bound by memory, and stay with our float32 kernels.
bool suits_native_bfloat16(const Node& node, const Convolution& convolution) {
  return node.outputs[0].layout.dtype == DType::BFloat16 && has_native_bfloat16() &&
         convolution.batch > 0 && convolution.groups == 1 && !suits_narrow_convolution(convolution);
}

Layout channels_last_bfloat16(const Layout& layout) {
  return channels_last(layout).compact(DType::BFloat16);
}

std::unique_ptr<Kernel> choose(const Node& node) {
  const Convolution convolution(node);
  if (suits_native_bfloat16(node, convolution)) {
    // In half types, fusion adds only a bias and ReLU.
    return stage(node, with_form(node, channels_last_bfloat16), make_onednn_convolution);
  }
  Node wanted = with_form(node, channels_last);
  Layout& weight = layout_at(wanted, convolution.weight_operand);
  weight = contiguous(weight);
  // oneDNN leaves the weight gradient of an empty batch unwritten.
  if (weight.dtype == DType::Float64 || convolution.batch == 0) {
    for (Operand& input : wanted.inputs) input.layout.dtype = DType::Float64;
    wanted.outputs[0].layout.dtype = DType::Float64;
    return stage(node, wanted, make_double_convolution);
  }
  return stage(node, wanted, choose_single);
}

const Registration convolutions({"conv2d", "conv2d_grad_input", "conv2d_grad_weight"}, choose);

}  // namespace

Convolution::Convolution(const Node& node)
    : pass(pass_of(node)),
      input_operand(pass == Pass::Forward ? 0 : (pass == Pass::GradInput ? node.inputs.size() : 1)),
      weight_operand(pass == Pass::GradWeight ? node.inputs.size() : 1),
      output_operand(pass == Pass::Forward ? node.inputs.size() : 0),
      options(unpack<ConvolutionOptions>(node.attributes)),
      has_bias(options.has_bias != 0),
      relu(options.activation == Activation::Relu) {
  Node copy = node;
  const Shape& input = layout_at(copy, input_operand).shape;
  const Shape& weight = layout_at(copy, weight_operand).shape;
  batch = input[0];
  channels = input[1];
  filters = weight[0];
  groups = options.groups;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    sweeps[axis] = sweep(options.window, axis, input[2 + axis], weight[2 + axis]);
  }
}

std::vector<Phase> Convolution::phases() const {
  const auto& [down, across] = sweeps;
  if (pass != Pass::GradInput) return {{forward_gather(down), forward_gather(across)}};
  std::vector<Phase> phases;
  for (Dim y = 0; y < std::min(down.stride, down.input); ++y) {
    for (Dim x = 0; x < std::min(across.stride, across.input); ++x) {
      phases.push_back({backward_gather(down, y), backward_gather(across, x)});
    }
  }
  return phases;
}

}  // namespace sampan::cpu
