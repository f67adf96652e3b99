#pragma once

#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

struct MovePart {
  static constexpr Index kBytesPerBlock = 16 << 10;

  unsigned char* to;
  const unsigned char* from;
  Index bytes;
};

struct NothingInCommon {};

}  // namespace sampan::cuda
