#pragma once

#include "engine/cuda/kernels/table.h"
#include "engine/ops/update_rule.h"

namespace sampan::cuda {

struct UpdateCommon {
  static constexpr int kVectorsPerThread = 2;
  static constexpr Index kBytesPerBlock = Index{16} * kVectorsPerThread * kTableThreads;

  /// The two parts of the `UpdateNumbers`.
  const double* numbers[2];
  /// Null if the gradients are not scaled.
  const double* unscale;
  FaultSlot fault;
  /// One for each entry, if the rule counts steps or is layerwise.
  unsigned* counters;
};

struct UpdateEntry {
  /// The gradient, the parameter, and the arrays of its state.
  void* arrays[5];
  Index count;
  Index* step;
  /// Null if there is none to clip by.
  const double* norm;
  union {
    /// NAdam's.
    double* momentum_product;
    /// ASGD's.
    Index window;
    /// For a layerwise rule, pairs of sums of squares: the entry's, then each of its blocks'.
    double* squares;
  };
};

}  // namespace sampan::cuda
