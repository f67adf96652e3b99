#pragma once

// Ops whose result shares its input's storage.

#include "engine/graph/op.h"

namespace sampan {

/// In `shape`, -1 takes the remaining elements and 0 keeps the input's size on that axis.
/// Like `flatten`, it copies first where strides cannot express the result.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Joins the axes from `first` to `last`, both included.
Tensor flatten(const Tensor& x, std::int64_t first = 0, std::int64_t last = -1);
Tensor transpose(const Tensor& x, const Axes& order);
Tensor swap_axes(const Tensor& x, std::int64_t first, std::int64_t second);
/// Drops those of the axes that have size one.
Tensor squeeze(const Tensor& x, const Axes& axes);
Tensor unsqueeze(const Tensor& x, std::int64_t axis);
/// In `shape`, -1 keeps the input's size.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// As Python's `start:stop:step` on one axis. Bounds outside the axis are clipped.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
             std::int64_t step = 1);
/// One index of an axis, which the result lacks.
Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index);

/// Any layout of elements that `base` covers. Autograd uses it to stand for a chain of views.
Tensor strided_view(const Tensor& base, const Layout& layout);

Attributes pack_layout(const Layout& layout);
Layout unpack_layout(const Attributes& attributes);

/// Zeros in place of the stretch of storage that a layout spans. Every view of that layout has
/// its twin here, which is how a gradient passes between a view and its base.
class StorageImage {
 public:
  explicit StorageImage(const Layout& base);
  [[nodiscard]] Tensor view(Layout layout) const;

 private:
  std::int64_t start_;
  Tensor zeros_;
};

}  // namespace sampan
