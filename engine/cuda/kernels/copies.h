#pragma once

#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

struct CopiesCommon {
  static constexpr int kWidth = 4;
  static constexpr int kRounds = 5;
  /// Room for a filter of 512 channels and 9 taps.
  static constexpr int kElementsPerBlock = kTableThreads * kWidth * kRounds;
};

/// Transposes each matrix of a dense stack. A block takes whole ones, so what it reads and what it
/// writes are both one stretch. A plain copy has matrices of one element.
struct CopyEntry {
  /// The side that has the matrices' longer axis innermost.
  enum class Long : unsigned char { Neither, Source, Target };

  const void* source;
  void* target;
  unsigned count;
  /// A multiple of the matrix and of `kWidth`.
  unsigned per_block;
  Divisor matrix;
  Divisor longer;
  unsigned shorter;
  Long long_side;
};

}  // namespace sampan::cuda
