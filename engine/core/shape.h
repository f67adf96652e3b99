#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/core/inline_vector.h"

namespace sampan {

inline constexpr std::size_t kMaxRank = 9;

/// The size of one axis. Shape rules use this name for every size that comes from an operand, and
/// plain integers for attributes, so that export can put a symbol in its place.
using Dim = std::int64_t;

using Shape = InlineVector<Dim, kMaxRank>;
using Strides = InlineVector<std::int64_t, kMaxRank>;
using Axes = InlineVector<std::int64_t, kMaxRank>;

inline Dim element_count(const Shape& shape) {
  Dim count = 1;
  for (const Dim size : shape) count *= size;
  return count;
}

/// Refuses a negative size, and a shape whose size in bytes could overflow.
void check_shape(const Shape& shape);

/// The shape that both stretch to, by NumPy's rule.
Shape broadcast(const Shape& left, const Shape& right);
bool broadcasts_to(const Shape& from, const Shape& to);

/// Turns an axis that may count from the end into an index.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);

/// A bit for each of the axes. An axis may be named once.
unsigned axis_mask(const Axes& axes, std::size_t rank);

constexpr bool has_axis(unsigned mask, std::size_t axis) { return ((mask >> axis) & 1U) != 0; }

/// 0, 1, ..., rank - 1.
Axes all_axes(std::size_t rank);

constexpr std::int64_t ceil_divide(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return ceil_divide(count, step) * step;
}

}  // namespace sampan
