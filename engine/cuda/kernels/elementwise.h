#pragma once

#include "engine/cuda/kernels/walk.h"

namespace sampan::cuda {

inline constexpr int kElementwiseThreads = 256;

/// A block's share of the first two axes, when an input has its neighbours along the second.
struct Tile {
  static constexpr int kElements = 8 * kElementwiseThreads;
  /// With padding, which is most for a side of two.
  static constexpr int kPlaces = kElements * 3 / 2;

  Divisor sides[2];
  /// Strides in shared memory.
  int steps[2];
  /// Of the whole axes.
  Index sizes[2];
};

/// The host packs the fields one after another, so each is a multiple of eight bytes.
template <int Operands, int Rank>
struct ElementwiseParameters {
  Index count;
  Tile tile;
  /// Innermost first. With tiles, the first two count tiles.
  Extent extents[Rank];
  Index strides[Operands][Rank];
  void* data[Operands];
};

static_assert(sizeof(Tile) % 8 == 0 && sizeof(Extent) % 8 == 0);

}  // namespace sampan::cuda
