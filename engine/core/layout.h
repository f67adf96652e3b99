#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "engine/core/dtype.h"
#include "engine/core/shape.h"

namespace sampan {

/// The most that a GPU's thread loads at once.
inline constexpr std::int64_t kVectorBytes = 16;

/// Where a tensor's elements lie in its storage. Strides and the offset count elements.
struct Layout {
  DType dtype = DType::Float32;
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;

  /// No gaps, with the axes in memory from outermost to innermost as `order` lists them.
  static Layout dense(DType dtype, const Shape& shape, const Axes& order);
  static Layout contiguous(DType dtype, const Shape& shape);
  /// An [N, C, ...] shape with the channels innermost.
  static Layout channels_last(DType dtype, const Shape& shape);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] Dim count() const { return element_count(shape); }
  [[nodiscard]] std::int64_t bytes() const { return count() * size_of(dtype); }

  /// The axes from outermost to innermost in memory. Axes that have no say (size one, or
  /// broadcast) keep their place.
  [[nodiscard]] Axes order() const;
  /// Same shape and memory order, without gaps or repeats.
  [[nodiscard]] Layout compact(DType new_dtype) const { return dense(new_dtype, shape, order()); }

  /// Whether both walk memory alike, given one shape. Strides of size-one axes do not matter.
  [[nodiscard]] bool same_strides(const Layout& other) const;
  /// Whether both name the same elements of a storage, in the same order.
  [[nodiscard]] bool same_elements(const Layout& other) const;
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool is_dense() const { return same_strides(compact(dtype)); }
  /// Whether the element at index zero lies on a multiple of `kVectorBytes`.
  [[nodiscard]] bool is_aligned() const { return offset * size_of(dtype) % kVectorBytes == 0; }
  /// Whether one element appears at several indices.
  [[nodiscard]] bool is_broadcast() const;

  [[nodiscard]] Layout broadcast_to(const Shape& target) const;
  [[nodiscard]] Layout permuted(const Axes& order) const;
  /// The same elements under another shape, if strides can express that.
  [[nodiscard]] std::optional<Layout> reshaped(const Shape& target) const;
};

/// Prints "float32 [2, 3]".
std::ostream& operator<<(std::ostream& stream, const Layout& layout);

}  // namespace sampan
