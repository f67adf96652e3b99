#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// Both back ends use it. A sampler with one parameter has it twice.
struct SampleParameters {
  const void* first;
  const void* second;
  /// The seed and the counter.
  const unsigned long* state;
  void* result;
  Index count;
  /// Zero if one value of each parameter serves all elements.
  Index step;
  FaultSlot fault;
};

}  // namespace sampan::cuda
