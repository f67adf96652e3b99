#include <algorithm>

#include "engine/cpu/convolution.h"
#include "engine/cpu/onednn.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {
namespace {

using dnnl::memory;

/// Leaves out the taps at either end that meet only padding, and gives the first one that is left.
/// On tiny images they are most of the weight, and keep oneDNN from its fast kernels.
Dim drop_idle_taps(Sweep& along) {
  const Dim last_start = (along.output - 1) * along.stride - along.pad_before;
  const Dim first = last_start < 0 ? ceil_divide(-last_start, along.dilation) : 0;
  const Dim end = std::min(along.size, ceil_divide(along.input + along.pad_before, along.dilation));
  const Dim before = along.pad_before - first * along.dilation;
  const Dim after = along.pad_after - (along.size - end) * along.dilation;
  if (first >= end || before < 0 || after < 0) return 0;
  along.size = end - first;
  along.pad_before = before;
  along.pad_after = after;
  return first;
}

class OneDnnConvolution : public OneDnnKernel {
 public:
  explicit OneDnnConvolution(const Node& node) {
    Convolution shape(node);
    auto& [down, across] = shape.sweeps;
    Shape weight_shape{shape.filters / shape.groups, shape.channels / shape.groups, down.size,
                       across.size};
    if (shape.groups > 1) weight_shape.insert(0, shape.groups);

    // A bfloat16 weight is channels-last.
    const DType dtype = node.outputs[0].layout.dtype;
    Axes order = all_axes(weight_shape.size());
    if (dtype == DType::BFloat16) std::rotate(order.end() - 3, order.end() - 2, order.end());
    const Layout weight_layout = Layout::dense(dtype, weight_shape, order);
    const memory::desc whole_weight = describe(weight_layout);
    const memory::data_type type = whole_weight.get_data_type();
    memory::dims taps = whole_weight.get_dims();
    memory::dims first_tap(taps.size(), 0);
    for (std::size_t axis = taps.size() - 2; Sweep& along : shape.sweeps) {
      first_tap[axis] = drop_idle_taps(along);
      taps[axis++] = along.size;
    }

    // oneDNN multiplies the pixels of one image at a time, so single pixels go in as one row.
    const auto is_point = [](const Sweep& along) {
      return along.input == 1 && along.size == 1 && along.pad_before + along.pad_after == 0;
    };
    if (is_point(down) && is_point(across)) {
      across.input = across.output = std::exchange(shape.batch, 1);
      across.stride = down.stride = 1;
    }

    // Naming nhwc, and not `any`, is what selects the brgemm kernels in training.
    const auto image = [&](Dim channels, Dim height, Dim width) {
      return memory::desc({shape.batch, channels, height, width}, type, memory::format_tag::nhwc);
    };
    const Array input{image(shape.channels, down.input, across.input), shape.input_operand};
    const Array output{image(shape.filters, down.output, across.output), shape.output_operand};
    const Array weight{whole_weight.submemory_desc(taps, first_tap), shape.weight_operand};
    const Array bias{describe(Layout::contiguous(dtype, {shape.filters})), 2};
    const memory::desc any_weight(taps, type, memory::format_tag::any);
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
      if (taps != whole_weight.get_dims()) cleared_ = weight_layout.bytes();
    }
  }

  void run(const Arguments& arguments) const override {
    parallel_for(cleared_, 1, [&](Dim begin, Dim end, int) {
      std::fill_n(arguments.output<std::byte>(0) + begin, end - begin, std::byte{0});
    });
    OneDnnKernel::run(arguments);
  }

 private:
  Array packed(const Array& weight, const memory::desc& format) {
    if (format == weight.description) return weight;
    Array result = scratch_array(format);
    append_reorder(weight, result);
    return result;
  }

  /// The bytes of the weight's gradient, if oneDNN leaves those of idle taps unwritten.
  Dim cleared_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_onednn_convolution(const Node& node) {
  return build_on_onednn(node, make<OneDnnConvolution>);
}

}  // namespace sampan::cpu
