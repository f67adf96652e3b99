#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct EpilogueParameters {
  void* result;
  /// Null, or a value for each column.
  const void* bias;
  Index count;
  Index columns;
  /// The result has not been written, and counts as zeros.
  bool is_empty_sum;
  bool relu;
};

}  // namespace sampan::cuda
