#include "engine/ops/batch_norm.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Layout per_channel(const Tensor& input) {
  return Layout::contiguous(compute_type(input.dtype()), {input.size(1)});
}

const Op& grad_op = define({
    .name = "batch_norm_grad",
    .inputs = {"gradient", "input", "weight"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const Tensor& input = inputs[1];
      return {Layout::channels_last(input.dtype(), input.shape()), per_channel(input),
              per_channel(input)};
    },
});

constexpr Saved kGradientReads =
    saved_input(0) | saved_input(1) | saved_input(3) | saved_result(1) | saved_result(2);

const Op& batch_norm_op = define({
    .name = "batch_norm",
    .inputs = {"input", "weight", "bias", "epsilon"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const Tensor& input = inputs[0];
      return {Layout::channels_last(input.dtype(), input.shape()), per_channel(input),
              per_channel(input)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Results gradients = apply(grad_op,
                                          {context.gradient(), context.input(0), context.input(1),
                                           context.result(1), context.result(2), context.input(3)},
                                          pack(BatchNormOptions{}));
          for (std::size_t i = 0; i < 3; ++i) context.give(i, [&] { return gradients[i]; });
        },
    .saves = {kGradientReads, kGradientReads, kGradientReads},
});

void check(const Tensor& input, const BatchNormState& state) {
  if (input.rank() < 2) fail("the input needs a batch axis and a channel axis");
  require_one_float_type({&input, 1});
  for (const Tensor& values :
       {state.weight, state.bias, state.running_mean, state.running_variance}) {
    if (values.shape() != Shape{input.size(1)}) {
      fail("the input has ", input.size(1), " channels but the layer's values have the shape ",
           values.shape());
    }
    if (compute_type(values.dtype()) != compute_type(input.dtype())) {
      fail<TypeError>("the input is ", input.dtype(), " but the layer's values are ",
                      values.dtype());
    }
  }
}

/// Composed, so that it fuses with its neighbours and has every gradient for free.
Tensor normalize_with_running_statistics(const Tensor& input, const BatchNormState& state,
                                         double epsilon) {
  Shape channels(input.rank() - 1, 1);
  channels[0] = -1;
  const Tensor scale = reshape(state.weight * rsqrt(state.running_variance + epsilon), channels);
  const Tensor centred = input - reshape(state.running_mean, channels);
  return cast(multiply_add(centred, scale, reshape(state.bias, channels)), input.dtype());
}

}  // namespace

Tensor batch_norm(const Tensor& input, const BatchNormState& state, bool training, double momentum,
                  double epsilon) {
  as_op("batch_norm", {"input", "weight"}, std::array{input, state.weight},
        [&] { check(input, state); });
  if (!training || input.count() == 0) {
    return normalize_with_running_statistics(input, state, epsilon);
  }
  // One value per channel has no spread to normalise by. Paddle passes it through.
  if (input.count() == input.size(1)) return clone(input);

  const Results results = apply(
      batch_norm_op, {input, state.weight, state.bias, Value(epsilon).operand(DType::Float64)},
      pack(BatchNormOptions{}));
  const NoGradients no_gradients;
  assign(state.running_mean, lerp(state.running_mean, results[1], 1 - momentum));
  assign(state.running_variance, lerp(state.running_variance, results[2], 1 - momentum));
  return results[0];
}

}  // namespace sampan
