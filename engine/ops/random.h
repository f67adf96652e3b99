#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// Values in [0, 1). `order` gives the memory order, in which they are also drawn.
Tensor uniform(const Shape& shape, DType dtype, const Axes& order);
Tensor uniform(const Shape& shape, DType dtype);
Tensor standard_normal(const Shape& shape, DType dtype);

/// Zeroes each element with the given probability and multiplies the others by `scale`. One draw
/// serves all elements along the axes where `mask_shape` has size one.
Tensor dropout(const Tensor& x, const Shape& mask_shape, double probability, double scale);

}  // namespace sampan
