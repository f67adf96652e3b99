#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct MoveParameters {
  static constexpr int kMost = 120;
  static constexpr Index kBytesPerBlock = 16 << 10;

  struct Part {
    unsigned char* to;
    const unsigned char* from;
    Index bytes;
    Index first_block;
  };
  Part parts[kMost];
  int count;
};

}  // namespace sampan::cuda
