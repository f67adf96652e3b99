#pragma once

// From an element's position to its place in memory.

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// An axis's size, ready to divide by.
struct Extent {
  Index size = 1;
  Divisor divisor;

  static constexpr Extent of(Index size) {
    return {size, Divisor::of(size == 0 || size >> 31 != 0 ? 1 : size)};
  }

  /// Only for sizes below 2^31.
  [[nodiscard]] constexpr int divide(int number) const {
    return static_cast<int>(divisor.divide(number));
  }
  [[nodiscard]] constexpr Index divide(Index number) const {
    return (number | size) >> 31 == 0 ? divide(static_cast<int>(number)) : number / size;
  }
};

/// Operands of one shape, whose elements are numbered in row-major order.
template <int Operands>
struct Walk {
  static constexpr int kMostAxes = 9;

  struct Offsets {
    Index of[Operands];
  };
  struct Axis {
    Extent extent;
    Offsets strides;
  };

  Axis axes[kMostAxes];  ///< Innermost first.
  Index rank;            ///< At least one.
  Index count;

  [[nodiscard]] constexpr Offsets at(Index position) const {
    Offsets offsets{};
    for (int axis = 0;; ++axis) {
      const bool is_last = axis + 1 == rank;
      const Index rest = is_last ? 0 : axes[axis].extent.divide(position);
      const Index coordinate = position - rest * axes[axis].extent.size;
      for (int i = 0; i < Operands; ++i) offsets.of[i] += coordinate * axes[axis].strides.of[i];
      if (is_last) return offsets;
      position = rest;
    }
  }
};

}  // namespace sampan::cuda
