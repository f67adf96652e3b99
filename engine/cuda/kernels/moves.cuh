#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/moves.h"

namespace sampan::cuda {

/// Many copies in one launch.
inline void move_parts(const Table<NothingInCommon, MovePart>& moves) {
  const int index = moves.entry_of(blockIdx.x);
  const MovePart part = moves.entries[index];
  const Index start = (blockIdx.x - moves.first_blocks[index]) * MovePart::kBytesPerBlock;
  const Index left = part.bytes - start;
  const int bytes = left < MovePart::kBytesPerBlock ? left : MovePart::kBytesPerBlock;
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
