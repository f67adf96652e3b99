#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// Ties images or weights with any strides to dense channels-last ones. A packed pixel holds the
/// channels of a square of plain pixels, one after another, and then zeros.
struct Packing {
  void* plain;
  Index strides[4];
  Divisor channels;
  int height, width;
  /// The rows and columns of zeros that come first.
  int top, left;

  void* packed;
  unsigned vectors;
  Divisor vectors_per_pixel, columns, rows;
};

struct PackingParameters {
  Packing parts[2];
  /// How many blocks work on the first part.
  unsigned first_blocks;
  /// The square has a side of two if this is 1, and of one if it is 0.
  int fold;
  bool is_unpacking;
};

}  // namespace sampan::cuda
