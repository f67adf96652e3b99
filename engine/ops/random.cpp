#include "engine/ops/random.h"

#include "engine/core/random.h"
#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

/// Its input is the random state, and its attributes are the result's layout.
const Op& uniform_op = define({
    .name = "uniform",
    .shape_rule = [](Tensors, const Attributes& attributes) -> ResultLayouts {
      return {unpack_layout(attributes)};
    },
});

}  // namespace

Tensor uniform(const Shape& shape, DType dtype, const Axes& order) {
  const Layout layout = as_op("uniform", {}, {}, [&] {
    if (!is_floating(dtype)) fail<TypeError>("expected a floating-point type but got ", dtype);
    return Layout::dense(compute_type(dtype), shape, order);
  });
  const RandomState state = next_random_state();
  Tensor values =
      apply(uniform_op, {Tensor::scalars(DType::Int64, {2}, &state)}, pack_layout(layout))[0];
  if (dtype == layout.dtype) return values;
  // Rounding to the nearest half-precision value could reach one.
  const double steps = dtype == DType::Float16 ? 2048 : 256;
  return cast(floor(values * steps) / steps, dtype);
}

Tensor uniform(const Shape& shape, DType dtype) {
  return uniform(shape, dtype, all_axes(shape.size()));
}

Tensor standard_normal(const Shape& shape, DType dtype) {
  const DType wide = is_floating(dtype) ? compute_type(dtype) : dtype;
  const Tensor first = uniform(shape, wide);
  const Tensor second = uniform(shape, wide);
  return cast(box_muller(first, second), dtype);
}

Tensor dropout(const Tensor& x, const Shape& mask_shape, double probability, double scale) {
  as_op("dropout", {"x"}, {&x, 1}, [&] {
    require_one_float_type({&x, 1});
    require_rank(x, mask_shape.size(), "input");
    if (!broadcasts_to(mask_shape, x.shape())) fail("the mask does not broadcast to the input");
  });
  const OnDevice beside(x.device());
  const Tensor draws = uniform(mask_shape, DType::Float32, x.layout().order());
  return where(greater_equal(draws, probability), x * scale, 0);
}

}  // namespace sampan
