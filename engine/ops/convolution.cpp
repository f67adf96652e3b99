#include "engine/ops/convolution.h"

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/reduce.h"

namespace sampan {
namespace {

void differentiate_grad_input(GradientContext& context);
void differentiate_grad_weight(GradientContext& context);

const Op& grad_input_op = define({
    .name = "conv2d_grad_input",
    .inputs = {"gradient", "weight"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const auto options = unpack<ConvolutionOptions>(attributes);
      const Shape shape{inputs[0].size(0), inputs[1].size(1) * options.groups, options.extent[0],
                        options.extent[1]};
      return {Layout::channels_last(inputs[0].dtype(), shape)};
    },
    .gradient_rule = differentiate_grad_input,
    .saves = {saved_input(1), saved_input(0)},
});

const Op& grad_weight_op = define({
    .name = "conv2d_grad_weight",
    .inputs = {"gradient", "input"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const auto options = unpack<ConvolutionOptions>(attributes);
      const Shape shape{inputs[0].size(1), inputs[1].size(1) / options.groups, options.extent[0],
                        options.extent[1]};
      // Like the weight: a half one is a channels-last copy of the parameter.
      const DType dtype = inputs[0].dtype();
      return {dtype == compute_type(dtype) ? Layout::contiguous(dtype, shape)
                                           : Layout::channels_last(dtype, shape)};
    },
    .gradient_rule = differentiate_grad_weight,
    .saves = {saved_input(1), saved_input(0)},
});

ResultLayouts infer(Tensors inputs, const Attributes& attributes) {
  const Tensor& input = inputs[0];
  const Tensor& weight = inputs[1];
  const auto options = unpack<ConvolutionOptions>(attributes);
  require_rank(input, 4, "input");
  require_rank(weight, 4, "weight");
  require_one_float_type(inputs);
  if (weight.count() == 0) fail("the weight is empty");
  if (options.groups < 1 || weight.size(0) % options.groups != 0) {
    fail(weight.size(0), " filters do not make ", options.groups, " groups");
  }
  if (input.size(1) != weight.size(1) * options.groups) {
    fail("the input has ", input.size(1), " channels but the weight expects ",
         weight.size(1) * options.groups);
  }
  if (inputs.size() > 2) require_shape(inputs[2], {weight.size(0)}, "bias");
  const Dim height = sweep(options.window, 0, input.size(2), weight.size(2)).output;
  const Dim width = sweep(options.window, 1, input.size(3), weight.size(3)).output;
  return {Layout::channels_last(input.dtype(), {input.size(0), weight.size(0), height, width})};
}

/// Each of the three ops is linear in both operands, and has the other two as its gradients.
void give(GradientContext& context, std::size_t input, const Op& op, bool gradient_comes_first) {
  context.give(input, [&] {
    auto options = unpack<ConvolutionOptions>(context.attributes());
    options.has_bias = 0;
    options.extent = {context.layout(input).shape[2], context.layout(input).shape[3]};
    std::array operands{context.gradient(), context.input(1 - input)};
    if (!gradient_comes_first) std::swap(operands[0], operands[1]);
    return apply(op, operands, pack(options))[0];
  });
}

void differentiate(GradientContext& context) {
  // The input's gradient comes last, so that the saved input is dead before it takes memory.
  context.give(2, [&] { return sum(context.gradient(), {0, 2, 3}); });
  give(context, 1, grad_weight_op, true);
  give(context, 0, grad_input_op, true);
}

const Op& conv2d_op = define({
    .name = "conv2d",
    .inputs = {"input", "weight", "bias"},
    .shape_rule = infer,
    .gradient_rule = differentiate,
    .saves = {saved_input(1), saved_input(0)},
});

void differentiate_grad_input(GradientContext& context) {
  give(context, 1, grad_weight_op, false);
  give(context, 0, conv2d_op, true);
}

void differentiate_grad_weight(GradientContext& context) {
  give(context, 1, grad_input_op, false);
  give(context, 0, conv2d_op, false);
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Window& window,
              std::int64_t groups) {
  const std::array inputs{auto_cast_image(conv2d_op.name, input),
                          auto_cast_image(conv2d_op.name, weight), auto_cast(conv2d_op.name, bias)};
  return apply(
      conv2d_op, Tensors(inputs).first(bias.defined() ? 3 : 2),
      pack(ConvolutionOptions{.window = window, .groups = groups, .has_bias = bias.defined()}))[0];
}

}  // namespace sampan
