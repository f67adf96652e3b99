#include "engine/ops/softmax.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

void differentiate_twice(GradientContext& context);

const Op& grad_op = define({
    .name = "softmax_grad",
    .inputs = {"gradient", "result"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {inputs[1].layout().compact(inputs[1].dtype())};
    },
    .gradient_rule = differentiate_twice,
    .saves = {saved_input(1), saved_input(0) | saved_input(1)},
});

void differentiate_twice(GradientContext& context) {
  const auto options = unpack<SoftmaxOptions>(context.attributes());
  const auto total = [&](const Tensor& terms) { return sum(terms, {options.axis}, true); };
  const Tensor& outer = context.gradient();
  const Tensor y = context.input(1);
  context.give(0, [&] {
    if (options.is_logarithm != 0) return outer - total(outer * exp(y));
    return apply(grad_op, {outer, y}, context.attributes())[0];
  });
  context.give(1, [&] {
    const Tensor g = context.input(0);
    if (options.is_logarithm != 0) return -outer * exp(y) * total(g);
    return outer * (g - total(g * y)) - g * total(outer * y);
  });
}

const Op& softmax_op = define({
    .name = "softmax",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      resolve_axis(unpack<SoftmaxOptions>(attributes).axis, inputs[0].rank());
      return {inputs[0].layout().compact(inputs[0].dtype())};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return apply(grad_op, {context.gradient(), context.result()}, context.attributes())[0];
          });
        },
    .saves = {saved_result(0)},
});

}  // namespace

Tensor softmax(const Tensor& x, std::int64_t axis, bool is_logarithm) {
  const auto rank = static_cast<std::int64_t>(x.rank());
  if (rank == 0) return reshape(softmax(reshape(x, {1}), axis, is_logarithm), {});
  if (axis < 0 && axis >= -rank) axis += rank;
  const Tensor scores = is_floating(x.dtype()) ? x : cast(x, DType::Float32);
  return apply(softmax_op, {scores}, {axis, is_logarithm ? 1 : 0})[0];
}

}  // namespace sampan
