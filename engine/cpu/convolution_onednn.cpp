#include "engine/cpu/convolution.h"
#include "engine/cpu/onednn.h"

namespace sampan::cpu {
namespace {

using dnnl::memory;

class OneDnnConvolution : public OneDnnKernel {
 public:
  explicit OneDnnConvolution(const Node& node) {
    const Convolution shape(node);
    const auto& [down, across] = shape.sweeps;
    Shape weight_shape{shape.filters / shape.groups, shape.channels / shape.groups, down.size,
                       across.size};
    if (shape.groups > 1) weight_shape.insert(0, shape.groups);

    // Naming nhwc, and not `any`, is what selects the brgemm kernels in training.
    const auto image = [&](Dim channels, Dim height, Dim width) {
      return memory::desc({shape.batch, channels, height, width}, memory::data_type::f32,
                          memory::format_tag::nhwc);
    };
    const Array input{image(shape.channels, down.input, across.input), shape.input_operand};
    const Array output{image(shape.filters, down.output, across.output), shape.output_operand};
    const Array weight{describe(Layout::contiguous(DType::Float32, weight_shape)),
                       shape.weight_operand};
    const Array bias{describe(Layout::contiguous(DType::Float32, {shape.filters})), 2};
    const memory::desc any_weight(weight.description.get_dims(), memory::data_type::f32,
                                  memory::format_tag::any);
    const memory::dims strides{down.stride, across.stride};
    const memory::dims gaps{down.dilation - 1, across.dilation - 1};
    const memory::dims before{down.pad_before, across.pad_before};
    const memory::dims after{down.pad_after, across.pad_after};
    const auto direct = dnnl::algorithm::convolution_direct;
    const dnnl::primitive_attr attributes = primitive_attributes(shape.relu);

    const dnnl::convolution_forward::primitive_desc forward(
        onednn_engine(), dnnl::prop_kind::forward_training, direct, input.description, any_weight,
        shape.has_bias ? bias.description : memory::desc(), output.description, strides, gaps,
        before, after, attributes);
    if (shape.pass == Convolution::Pass::Forward) {
      std::vector<std::pair<int, Array>> arrays{
          {DNNL_ARG_SRC, input},
          {DNNL_ARG_WEIGHTS, packed(weight, forward.weights_desc())},
          {DNNL_ARG_DST, output}};
      if (shape.has_bias) arrays.emplace_back(DNNL_ARG_BIAS, bias);
      append(forward, arrays);
    } else if (shape.pass == Convolution::Pass::GradInput) {
      const dnnl::convolution_backward_data::primitive_desc backward(
          onednn_engine(), direct, input.description, any_weight, output.description, strides, gaps,
          before, after, forward, attributes);
      append(backward, {{DNNL_ARG_DIFF_DST, output},
                        {DNNL_ARG_WEIGHTS, packed(weight, backward.weights_desc())},
                        {DNNL_ARG_DIFF_SRC, input}});
    } else {
      const dnnl::convolution_backward_weights::primitive_desc backward(
          onednn_engine(), direct, input.description, any_weight, output.description, strides, gaps,
          before, after, forward, attributes);
      const Array gradient = scratch_array(backward.diff_weights_desc());
      append(
          backward,
          {{DNNL_ARG_SRC, input}, {DNNL_ARG_DIFF_DST, output}, {DNNL_ARG_DIFF_WEIGHTS, gradient}});
      append_reorder(gradient, weight);
    }
  }

 private:
  Array packed(const Array& weight, const memory::desc& format) {
    if (format == weight.description) return weight;
    Array result = scratch_array(format);
    append_reorder(weight, result);
    return result;
  }
};

}  // namespace

std::unique_ptr<Kernel> make_onednn_convolution(const Node& node) {
  return build_on_onednn(node, make<OneDnnConvolution>);
}

}  // namespace sampan::cpu
