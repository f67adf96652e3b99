#include "engine/ops/gather.h"

#include "engine/ops/apply.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

const Op& iota_op = define({
    .name = "iota",
    .shape_rule = [](Tensors, const Attributes& attributes) -> ResultLayouts {
      return {Layout::contiguous(DType::Int64, {attributes[0]})};
    },
});

/// Adds `values` into zeros at the positions of `index`. Attributes: the axis and its size.
const Op& scatter_add_op = define({
    .name = "scatter_add",
    .inputs = {"values", "index"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      Shape shape = inputs[0].shape();
      shape[attributes[0]] = attributes[1];
      return {Layout::contiguous(inputs[0].dtype(), shape)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return take_along_axis(context.gradient(), context.input(1), context.attributes()[0]);
          });
        },
    .saves = {saved_input(1)},
    .raise_fault = [](const std::vector<Layout>&, const Attributes& attributes,
                      std::int64_t index) { refuse_index(index, attributes[0], attributes[1]); },
});

/// Attributes: the axis, and whether a negative position counts from the end.
const Op& take_along_axis_op = define({
    .name = "take_along_axis",
    .inputs = {"x", "index"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Tensor& x = inputs[0];
      if (!is_integer(inputs[1].dtype())) fail<TypeError>("the index must hold integers");
      require_rank(inputs[1], x.rank(), "index");
      Shape others = x.shape();
      others[resolve_axis(attributes[0], x.rank())] = 1;
      return {Layout::contiguous(x.dtype(), broadcast(others, inputs[1].shape()))};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Shape& shape = context.layout(0).shape;
          const std::size_t axis = resolve_axis(context.attributes()[0], shape.size());
          context.give(0, [&] {
            return scatter_add(context.gradient(), context.input(1), axis, shape[axis]);
          });
        },
    .saves = {saved_input(1)},
    .raise_fault =
        [](const std::vector<Layout>& inputs, const Attributes& attributes, std::int64_t index) {
          const std::size_t axis = resolve_axis(attributes[0], inputs[0].rank());
          refuse_index(index, axis, inputs[0].shape[axis]);
        },
});

}  // namespace

void refuse_index(std::int64_t index, std::size_t axis, Dim size) {
  fail<IndexError>("index ", index, " is out of range for axis ", axis, " of size ", size);
}

Tensor iota(Dim count) { return apply(iota_op, Tensors(), {count})[0]; }

Tensor scatter_add(const Tensor& values, const Tensor& index, std::size_t axis, Dim size) {
  return apply(scatter_add_op, {values, index}, {static_cast<std::int64_t>(axis), size})[0];
}

Tensor take_along_axis(const Tensor& x, const Tensor& index, std::int64_t axis, bool wraps) {
  return apply(take_along_axis_op, {x, index}, {axis, wraps ? 1 : 0})[0];
}

Tensor take(const Tensor& x, const Tensor& index, std::int64_t axis, bool wraps) {
  const std::size_t at = as_op("take", {"x", "index"}, std::array{x, index},
                               [&] { return resolve_axis(axis, x.rank()); });
  Shape lined_up(x.rank(), 1);
  lined_up[at] = -1;
  Tensor picked = take_along_axis(x, reshape(index, lined_up), axis, wraps);
  if (index.rank() == 1) return picked;
  Shape shape = x.shape();
  shape.erase(at);
  for (std::size_t i = 0; i < index.rank(); ++i) shape.insert(at + i, index.shape()[i]);
  // A zero in the shape would otherwise copy the size of an unrelated axis.
  return reshape(picked.count() == 0 ? flatten(picked, 0, -1) : picked, shape);
}

}  // namespace sampan
