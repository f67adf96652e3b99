#include "engine/ops/reduce.h"

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Layout reduced(const Tensor& x, const Attributes& attributes, DType dtype, bool needs_elements) {
  const auto mask = static_cast<unsigned>(unpack<ReduceOptions>(attributes).axis_mask);
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(mask, axis)) continue;
    if (needs_elements && shape[axis] == 0) fail("axis ", axis, " is empty, so it has no extreme");
    shape[axis] = 1;
  }
  return Layout::dense(dtype, shape, x.layout().order());
}

/// The cast comes first, while the gradient is small.
Tensor spread(const Tensor& gradient, const Layout& input) {
  return broadcast_to(cast(gradient, input.dtype), input.shape);
}

// Under auto-cast, these two read half values and give float32, with no copy between.
const Op& sum_op = define({
    .name = "sum",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const DType dtype = auto_cast_type("sum", inputs[0].dtype());
      return {reduced(inputs[0], attributes, is_floating(dtype) ? dtype : DType::Int64, false)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] { return spread(context.gradient(), context.layout(0)); });
        },
});

const Op& mean_op = define({
    .name = "mean",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const DType dtype = auto_cast_type("mean", inputs[0].dtype());
      return {reduced(inputs[0], attributes, is_floating(dtype) ? dtype : DType::Float32, false)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Layout& input = context.layout(0);
          const Dim terms = input.count() / std::max<Dim>(context.gradient().count(), 1);
          context.give(0, [&] { return spread(context.gradient() / terms, input); });
        },
});

const Op& define_extreme(std::string_view name) noexcept {
  return define({
      .name = name,
      .inputs = {"x"},
      .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
        return {reduced(inputs[0], attributes, inputs[0].dtype(), true)};
      },
      .gradient_rule =
          [](GradientContext& context) {
            context.give(0, [&] {
              const Tensor is_extreme = equal(context.input(0), context.result());
              const Tensor ties = sum_to(is_extreme, context.result().shape());
              const DType dtype = context.gradient().dtype();
              const Tensor share = cast(context.gradient(), compute_type(dtype)) /
                                   cast(maximum(cast(ties, DType::Int64), 1), compute_type(dtype));
              return where(is_extreme, cast(share, dtype), 0);
            });
          },
      .saves = {saved_input(0) | saved_result(0)},
  });
}

const Op& define_position(std::string_view name) noexcept {
  return define({
      .name = name,
      .inputs = {"x"},
      .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
        return {reduced(inputs[0], attributes, DType::Int64, true)};
      },
  });
}

const Op& max_op = define_extreme("max");
const Op& min_op = define_extreme("min");
const Op& argmax_op = define_position("argmax");
const Op& argmin_op = define_position("argmin");

Tensor reduce(const Op& op, const Tensor& x, const Axes& axes, bool keep_axes) {
  const unsigned mask = as_op(op.name, {"x"}, {&x, 1}, [&] { return axis_mask(axes, x.rank()); });
  // Only a sum's result may be wider than its input, and none narrower.
  const bool narrows = auto_cast_type(op.name, x.dtype()) != DType::Float32;
  const Tensor result =
      apply(op, {narrows ? auto_cast(op.name, x) : x}, pack(ReduceOptions{mask}))[0];
  return keep_axes ? result : squeeze(result, axes);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce(sum_op, x, axes, keep_axes);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce(mean_op, x, axes, keep_axes);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce(max_op, x, axes, keep_axes);
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce(min_op, x, axes, keep_axes);
}

Tensor argmax(const Tensor& x, std::int64_t axis, bool keep_axes) {
  return reduce(argmax_op, x, {axis}, keep_axes);
}

Tensor argmin(const Tensor& x, std::int64_t axis, bool keep_axes) {
  return reduce(argmin_op, x, {axis}, keep_axes);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::size_t lead = x.rank() - shape.size();
  Axes axes = all_axes(lead);
  for (std::size_t axis = lead; axis < x.rank(); ++axis) {
    if (shape[axis - lead] != x.shape()[axis]) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return squeeze(sum(x, axes, true), all_axes(lead));
}

}  // namespace sampan
