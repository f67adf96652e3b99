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
    /// Less a whole pass along the axis within, which spares `at` the remainders.
    Offsets strides;
  };

  Axis axes[kMostAxes];  ///< Innermost first.
  Index rank;            ///< At least one.
  Index count;

  [[nodiscard]] constexpr Offsets at(Index position) const {
    Offsets offsets{};
    const auto advance = [&](const Axis& axis, Index steps) {
      for (int i = 0; i < Operands; ++i) offsets.of[i] += steps * axis.strides.of[i];
    };
    advance(axes[0], position);
#ifdef __CUDACC__
#pragma unroll 1
#endif
    for (int axis = 1; axis < rank; ++axis) {
      position = axes[axis - 1].extent.divide(position);
      advance(axes[axis], position);
    }
    return offsets;
  }
};

}  // namespace sampan::cuda
