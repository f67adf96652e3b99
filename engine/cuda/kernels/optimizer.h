#pragma once

#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

struct UpdateCommon {
  static constexpr int kVectorsPerThread = 2;
  static constexpr Index kBytesPerBlock = Index{16} * kVectorsPerThread * kTableThreads;

  /// As the host's structs of these names.
  struct Hyperparameters {
    double learning_rate, rescale, l2_decay, decoupled_decay, beta1, beta2, epsilon, l1_decay;
  };
  struct GradientLimits {
    double norm, lowest, highest;
  };

  const Hyperparameters* hyperparameters;
  const GradientLimits* limits;
  /// Null if the gradients are not scaled.
  const double* unscale;
  FaultSlot fault;
  /// For Adam: one for each entry.
  unsigned* counters;
  bool looks_ahead;
};

struct UpdateEntry {
  /// The gradient, the parameter, and the velocity or the two moments.
  void* arrays[4];
  Index count;
  Index* step;
  /// Null if there is none to clip by.
  const double* norm;
};

}  // namespace sampan::cuda
