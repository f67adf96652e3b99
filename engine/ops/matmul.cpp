#include "engine/ops/matmul.h"

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Shape leading_axes(const Tensor& matrix) {
  return Shape(std::span<const Dim>(matrix.shape()).first(matrix.rank() - 2));
}

const Op& matmul_op = define({
    .name = "matmul",
    .inputs = {"x", "y", "bias"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const Tensor& x = inputs[0];
      const Tensor& y = inputs[1];
      require_one_float_type(inputs);
      if (x.size(-1) != y.size(-2)) {
        fail("the inner sizes differ: ", x.size(-1), " on the left and ", y.size(-2),
             " on the right");
      }
      if (inputs.size() > 2) require_shape(inputs[2], {y.size(-1)}, "bias");
      Shape shape = x.shape();
      shape.back() = y.size(-1);
      return {Layout::contiguous(x.dtype(), shape)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor& gradient = context.gradient();
          context.give(0, [&] { return matmul(gradient, swap_axes(context.input(1), -1, -2)); });
          context.give(1, [&] {
            // A shared right side sums over the leading axes, which one taller product does.
            const auto rows = [&](const Tensor& matrices) {
              return context.layout(1).rank() == 2 ? flatten(matrices, 0, -2) : matrices;
            };
            return matmul(swap_axes(rows(context.input(0)), -1, -2), rows(gradient));
          });
          context.give(2, [&] { return gradient; });
        },
    .saves = {saved_input(1), saved_input(0)},
});

Tensor multiply_matrices(Tensor x, Tensor y, const Tensor& bias) {
  if (x.rank() == 0 || y.rank() == 0) fail("both operands need at least one axis");
  if (x.rank() == 1)
    return squeeze(multiply_matrices(unsqueeze(x, 0), y, bias), {y.rank() == 1 ? -1 : -2});
  if (y.rank() == 1) return squeeze(multiply_matrices(x, unsqueeze(y, 1), bias), {-1});
  if (y.rank() > 2 && leading_axes(x) != leading_axes(y)) {
    Shape shape = broadcast(leading_axes(x), leading_axes(y));
    shape.push_back(-1);
    shape.push_back(-1);
    x = broadcast_to(x, shape);
    y = broadcast_to(y, shape);
  }
  const std::array inputs{x, y, bias};
  return apply(matmul_op, Tensors(inputs).first(bias.defined() ? 3 : 2), pack(MatmulOptions{}))[0];
}

Tensor product(const Tensor& x, const Tensor& y, const Tensor& bias) {
  const std::array inputs{auto_cast(matmul_op.name, x), auto_cast(matmul_op.name, y),
                          auto_cast(matmul_op.name, bias)};
  return multiply_matrices(inputs[0], inputs[1], inputs[2]);
}

}  // namespace

Tensor matmul(const Tensor& x, const Tensor& y) {
  return as_op("matmul", {"x", "y"}, std::array{x, y}, [&] { return product(x, y, {}); });
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return as_op("linear", {"input", "weight", "bias"}, std::array{x, weight, bias}, [&] {
    require_rank(weight, 2, "weight");
    if (x.rank() > 0 && x.size(-1) != weight.size(0)) {
      fail("the input has ", x.size(-1), " features but the weight expects ", weight.size(0));
    }
    return product(x, weight, bias);
  });
}

}  // namespace sampan
