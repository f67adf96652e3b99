#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// A reduction's attributes. The result keeps the reduced axes, with size one.
struct ReduceOptions {
  std::int64_t axis_mask = 0;
};

// With no axes, nothing is reduced. Integers and bools are summed as int64.
Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes = false);
Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes = false);
/// Elements that tie for the result share its gradient evenly.
Tensor max(const Tensor& x, const Axes& axes, bool keep_axes = false);
Tensor min(const Tensor& x, const Axes& axes, bool keep_axes = false);
/// The first index of the extreme. NaN counts as the extreme.
Tensor argmax(const Tensor& x, std::int64_t axis, bool keep_axes = false);
Tensor argmin(const Tensor& x, std::int64_t axis, bool keep_axes = false);

/// Sums over the axes along which `shape` broadcasts to the shape of `x`.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace sampan
