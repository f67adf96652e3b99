#include "engine/ops/sample_norm.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

const Op& grad_op = define({
    .name = "sample_norm_grad",
    .inputs = {"input", "gradient", "statistics", "weight"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const SampleNormSizes sizes(inputs[0].shape(), attributes);
      const Layout like_input = sizes.dense(inputs[0].dtype(), inputs[0].shape());
      if (inputs.size() < 4) return {like_input};
      const Layout parts = Layout::contiguous(
          inputs[3].dtype(),
          sizes.slabs == 1 ? Shape{sizes.channels} : Shape{sizes.slabs, sizes.channels});
      return {like_input, parts, parts};
    },
});

/// From ordinary ops, so that the gradients have gradients.
void differentiate_composed(GradientContext& context) {
  const Layout& layout = context.layout(0);
  const SampleNormSizes sizes(layout.shape, context.attributes());
  const Dim groups = sizes.options.groups;
  const auto grouped = [&](const Tensor& x) {
    return reshape(cast(x, compute_type(layout.dtype)),
                   {sizes.samples, groups, sizes.width, sizes.positions});
  };
  const auto average = [](const Tensor& x) { return mean(x, {2, 3}, true); };
  const auto centred = [&](const Tensor& x) {
    return sizes.options.subtracts_mean != 0 ? x - average(x) : x;
  };
  const Tensor gradient = grouped(context.gradient());
  const Tensor deviations = centred(grouped(context.input(0)));
  const Tensor scale = rsqrt(average(square(deviations)) + context.input(1));
  const Tensor unit = deviations * scale;
  context.give(3, [&] { return flatten(sum(gradient, {0, 3})); });
  context.give(2, [&] { return flatten(sum(gradient * unit, {0, 3})); });
  context.give(0, [&] {
    const Tensor weighted = context.input_count() > 2
                                ? gradient * reshape(context.input(2), {groups, sizes.width, 1})
                                : gradient;
    return reshape((centred(weighted) - unit * average(weighted * unit)) * scale, layout.shape);
  });
}

void differentiate(GradientContext& context) {
  if (context.layout(0).count() == 0) {
    for (std::size_t i = 0; i < 4; ++i) {
      context.give(i, [&] { return zeros_like(context.layout(i)); });
    }
  } else if (gradients_enabled()) {
    differentiate_composed(context);
  } else {
    const bool has_weight = context.input_count() > 2;
    const std::array inputs{context.input(0), context.gradient(), context.result(1),
                            has_weight ? context.input(2) : Tensor()};
    // The driver adds up the slabs.
    const Results gradients =
        apply(grad_op, Tensors(inputs).first(has_weight ? 4 : 3), context.attributes());
    context.give(0, [&] { return gradients[0]; });
    context.give(2, [&] { return gradients[1]; });
    context.give(3, [&] { return gradients[2]; });
  }
}

constexpr Saved kGradientReads = saved_input(0) | saved_input(1) | saved_input(2) | saved_result(1);

const Op& norm_op = define({
    .name = "sample_norm",
    .inputs = {"input", "epsilon", "weight", "bias"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Tensor& input = inputs[0];
      const SampleNormSizes sizes(input.shape(), attributes);
      const Dim samples = input.count() == 0 ? 0 : sizes.samples;
      return {sizes.dense(input.dtype(), input.shape()),
              Layout::contiguous(compute_type(input.dtype()), {samples, sizes.options.groups, 3})};
    },
    .gradient_rule = differentiate,
    .saves = {kGradientReads, 0, kGradientReads, kGradientReads},
});

/// `channels` is the shape that the weight and the bias may have, if they are not flat.
Tensor normalize(std::string_view op, const Tensor& given, const Shape& channels,
                 const Tensor& weight, const Tensor& bias, double epsilon,
                 const SampleNormOptions& options) {
  const Dim count = element_count(channels);
  const DType wide = compute_type(given.dtype());
  as_op(op, {"input"}, {&given, 1}, [&] {
    require_one_float_type({&given, 1});
    if (std::isnan(epsilon) || epsilon < 0) fail("epsilon must be at least 0, not ", epsilon);
    for (const Tensor* values : {&weight, &bias}) {
      if (!values->defined()) continue;
      const std::string_view name = values == &weight ? "weight" : "bias";
      if (values->shape() != Shape{count} && values->shape() != channels) {
        fail("the ", name, " must have the shape ", Shape{count}, ", not ", values->shape());
      }
      if (compute_type(values->dtype()) != wide) {
        fail<TypeError>("the input is ", given.dtype(), " but the ", name, " is ", values->dtype());
      }
    }
  });
  InlineVector<Tensor, 4> inputs{auto_cast(op, given), Value(epsilon).operand(wide)};
  if (bias.defined() && !weight.defined()) {
    const OnDevice beside(given.device());
    inputs.push_back(full({count}, 1, wide));
  }
  for (const Tensor* values : {&weight, &bias}) {
    if (!values->defined()) continue;
    inputs.push_back(cast(values->rank() == 1 ? *values : flatten(*values), wide));
  }
  return apply(norm_op, Tensors(inputs), pack(options))[0];
}

}  // namespace

SampleNormSizes::SampleNormSizes(const Shape& shape, const Attributes& attributes)
    : options(unpack<SampleNormOptions>(attributes)) {
  const bool is_image = options.last_axes == 0;
  const std::size_t first = is_image ? 1 : shape.size() - options.last_axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& later = is_image && axis > 1 ? positions : channels;
    (axis < first ? samples : later) *= shape[axis];
  }
  width = channels / options.groups;
  // Enough to share out, and few enough that their sums are small beside the input.
  const Dim rows = samples * positions;
  const Dim most = std::min({samples, rows / 16, rows * channels / 16384, Dim{128}});
  slabs = static_cast<Dim>(std::bit_floor<std::uint64_t>(std::max<Dim>(most, 1)));
}

Layout SampleNormSizes::dense(DType dtype, const Shape& shape) const {
  return options.last_axes == 0 ? Layout::channels_last(dtype, shape)
                                : Layout::contiguous(dtype, shape);
}

Tensor layer_norm(const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon, bool subtracts_mean) {
  const std::string_view op = subtracts_mean ? "layer_norm" : "rms_norm";
  as_op(op, {"input"}, {&input, 1}, [&] {
    if (shape.empty() || shape.size() > input.rank() ||
        !std::equal(shape.begin(), shape.end(), input.shape().end() - shape.size())) {
      fail("normalized_shape must be the sizes of the input's last axes, not ", shape);
    }
  });
  return normalize(op, input, shape, weight, bias, epsilon,
                   {.last_axes = std::ssize(shape), .subtracts_mean = subtracts_mean ? 1 : 0});
}

Tensor group_norm(const Tensor& input, std::int64_t groups, const Tensor& weight,
                  const Tensor& bias, double epsilon) {
  as_op("group_norm", {"input"}, {&input, 1}, [&] {
    if (input.rank() < 2) fail("the input needs a batch axis and a channel axis");
    if (groups < 1 || input.size(1) % groups != 0) {
      fail(input.size(1), " channels do not make ", groups, " groups");
    }
  });
  return normalize("group_norm", input, {input.size(1)}, weight, bias, epsilon, {.groups = groups});
}

}  // namespace sampan
