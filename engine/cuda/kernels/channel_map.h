#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// A map's values for each channel, in the image's compute type.
struct ChannelArrays {
  const void* centre;
  const void* scale;
  const void* shift;
};

}  // namespace sampan::cuda
