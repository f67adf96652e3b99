#pragma once

#include "engine/cuda/kernels/loss.h"

namespace sampan::cuda {

struct SoftmaxParameters {
  /// The scores, or the result's gradient. They have no labels.
  LossRows rows;
  /// For the gradient only.
  const void* forward_result;
  void* result;
  bool is_logarithm;
};

}  // namespace sampan::cuda
