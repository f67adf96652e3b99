#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/moves.h"

namespace sampan::cuda {

/// Many copies in one launch.
inline void move_parts(const MoveParameters& moves) {
  int low = 0;
  for (int high = moves.count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (moves.parts[middle].first_block <= blockIdx.x ? low : high) = middle;
  }
  const MoveParameters::Part part = moves.parts[low];
  const Index start = (blockIdx.x - part.first_block) * MoveParameters::kBytesPerBlock;
  const Index left = part.bytes - start;
  const int bytes = left < MoveParameters::kBytesPerBlock ? left : MoveParameters::kBytesPerBlock;
  unsigned char* to = part.to + start;
  const unsigned char* from = part.from + start;
  const bool is_aligned = (reinterpret_cast<Index>(to) | reinterpret_cast<Index>(from)) % 16 == 0;
  const int vectors = is_aligned ? bytes / 16 : 0;
  for (int i = threadIdx.x; i < vectors; i += blockDim.x) {
    store(reinterpret_cast<unsigned*>(to) + 4 * i,
          load<4>(reinterpret_cast<const unsigned*>(from) + 4 * i));
  }
  for (int i = 16 * vectors + threadIdx.x; i < bytes; i += blockDim.x) to[i] = from[i];
}

}  // namespace sampan::cuda
