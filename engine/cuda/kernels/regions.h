#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct RegionParameters {
  /// The images and the bins, or for spreading the reverse. Both are channels-last.
  const void* source;
  void* result;
  const Index* owners;
  const void* rows;
  const void* columns;
  Index images, channels, height, width, regions, down, across;
  FaultSlot fault;
};

}  // namespace sampan::cuda
