#pragma once

// Ops whose result shares its input's storage.

#include <vector>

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

/// Consecutive slices of these sizes, which fill the axis. They share one history node, so that
/// their gradients are joined once.
std::vector<Tensor> split(const Tensor& x, std::int64_t axis, const std::vector<Dim>& sizes);
/// Likewise, `select` for each index.
std::vector<Tensor> unbind(const Tensor& x, std::int64_t axis);

/// A view with these strides that starts `offset` elements after `x`. The caller vouches that it
/// has only elements of `x`, which must not overlap.
Tensor restride(const Tensor& x, const Shape& shape, const Strides& strides, std::int64_t offset);
/// False only if no element appears at two indices.
bool may_overlap(const Layout& layout);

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
  /// Fills the zeros with the gradient of a view, which is summed where that repeats an element.
  void receive(Layout layout, const Tensor& gradient);

 private:
  std::int64_t start_;
  Tensor zeros_;
};

}  // namespace sampan
