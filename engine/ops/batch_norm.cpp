#include "engine/ops/batch_norm.h"

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Layout per_channel(const Tensor& input) {
  return Layout::contiguous(compute_type(input.dtype()), {input.size(1)});
}

Layout like_image(const Tensor& input) {
  return Layout::channels_last(input.dtype(), input.shape());
}

const Op& statistics_op = define({
    .name = "batch_statistics",
    .inputs = {"input"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {per_channel(inputs[0]), per_channel(inputs[0])};
    },
});

/// With fixed statistics. It is composed, so that it has gradients of its own.
void differentiate_map(GradientContext& context) {
  const std::size_t rank = context.layout(0).rank();
  Shape channels(rank - 1, 1);
  channels[0] = context.layout(0).shape[1];
  const auto spread = [&](std::size_t input) { return reshape(context.input(input), channels); };
  const auto total = [&](const Tensor& x) { return reshape(sum_to(x, channels), {channels[0]}); };
  const Tensor gradient = cast(context.gradient(), context.layout(2).dtype);
  context.give(3, [&] { return total(gradient); });
  context.give(2, [&] { return total(gradient * (context.input(0) - spread(1))); });
  context.give(1, [&] { return -total(gradient) * context.input(2); });
  context.give(0, [&] { return gradient * spread(2); });
}

const Op& map_op = define({
    .name = "batch_norm",
    .inputs = {"input", "mean", "weight", "bias"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {like_image(inputs[0])};
    },
    .gradient_rule = differentiate_map,
    .saves = {saved_input(2), saved_input(2), saved_input(0) | saved_input(1)},
});

const Op& grad_op = define({
    .name = "batch_norm_grad",
    .inputs = {"gradient", "input", "mean"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {like_image(inputs[1]), per_channel(inputs[1]), per_channel(inputs[1])};
    },
});

/// In place of `batch_norm_grad`, for a gradient that is to be differentiated.
void compose_gradient(GradientContext& context) {
  const Layout& layout = context.layout(0);
  Shape channels(layout.rank() - 1, 1);
  channels[0] = layout.shape[1];
  const Dim count = layout.count() / channels[0];
  const auto average = [&](const Tensor& x) { return sum_to(x, channels) / count; };
  const Tensor input = cast(context.input(0), compute_type(layout.dtype));
  const Tensor gradient = cast(context.gradient(), input.dtype());
  const Tensor centred = input - average(input);
  const Tensor variance = average(square(centred));
  // The saved value of rsqrt(variance + epsilon), with that expression's derivatives.
  const Tensor saved = reshape(context.input(5), channels);
  const Tensor inverse_deviation =
      saved * rsqrt(1 + square(saved) * (variance - variance.detach()));
  const Tensor normalised = centred * inverse_deviation;
  const Tensor along = average(gradient * normalised);
  context.give(2, [&] { return flatten(sum_to(gradient, channels)); });
  context.give(1, [&] { return flatten(along * count); });
  context.give(0, [&] {
    const Tensor scale = reshape(context.input(1), channels) * inverse_deviation;
    return (gradient - average(gradient) - normalised * along) * scale;
  });
}

constexpr Saved kGradientReads = saved_input(0) | saved_input(3) | saved_input(4) | saved_input(5);

/// Never called: it is the one history that the nodes of a batch norm in training leave.
const Op& training_history() {
  static const Op& op = *new Op{
      .name = "batch_norm",
      .inputs = {"input", "weight", "bias", "mean", "scale", "inverse deviation"},
      .gradient_rule =
          [](GradientContext& context) {
            if (gradients_enabled()) {
              compose_gradient(context);
              return;
            }
            const Results gradients = apply(grad_op,
                                            {context.gradient(), context.input(0), context.input(3),
                                             context.input(4), context.input(5)},
                                            pack(BatchNormOptions{}));
            for (std::size_t i = 0; i < 3; ++i) context.give(i, [&] { return gradients[i]; });
          },
      .saves = {kGradientReads | saved_input(1), kGradientReads, kGradientReads},
  };
  return op;
}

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

Tensor map_channels(const Tensor& input, const Tensor& centre, const Tensor& scale,
                    const Tensor& shift) {
  const DType dtype = compute_type(input.dtype());
  return apply(map_op, {input, cast(centre, dtype), cast(scale, dtype), cast(shift, dtype)},
               pack(BatchNormOptions{}))[0];
}

}  // namespace

Tensor batch_norm(const Tensor& input, const BatchNormState& state, bool training, double momentum,
                  double epsilon) {
  as_op("batch_norm", {"input", "weight"}, std::array{input, state.weight},
        [&] { check(input, state); });
  if (auto_cast_type(map_op.name, input.dtype()) != input.dtype()) {
    return batch_norm(auto_cast_image(map_op.name, input), state, training, momentum, epsilon);
  }
  const NoAutoCast statistics_stay_wide;
  if (!training || input.count() == 0) {
    const Tensor scale = state.weight * rsqrt(state.running_variance + epsilon);
    // The weight's gradient reads the mean, which training may have moved by then.
    const Tensor& mean = state.running_mean;
    return map_channels(input, wants_history({&scale, 1}) ? clone(mean) : mean, scale, state.bias);
  }
  // One value per channel has no spread to normalise by. Paddle passes it through.
  if (input.count() == input.size(1)) return clone(input);

  Tensor output;
  std::array<Tensor, 6> operands;
  {
    const NoGradients no_gradients;
    const Results statistics = apply(statistics_op, {input});
    const Tensor inverse_deviation = rsqrt(statistics[1] + epsilon);
    const Tensor scale = state.weight * inverse_deviation;
    output = map_channels(input, statistics[0], scale, state.bias);
    assign(state.running_mean, lerp(state.running_mean, statistics[0], 1 - momentum));
    assign(state.running_variance, lerp(state.running_variance, statistics[1], 1 - momentum));
    operands = {input, state.weight, state.bias, statistics[0], scale, inverse_deviation};
  }
  if (wants_history(operands)) record_history(training_history(), operands, {&output, 1}, {});
  return output;
}

}  // namespace sampan
