#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

inline constexpr int kTableThreads = 256;

/// The parameters of a kernel that works on many tensors. Each has one block or more.
template <class Common, class Entry>
struct Table {
  static constexpr int kCapacity = (4096 - sizeof(Common) - 16) / (sizeof(Entry) + 4);

  Common common;
  int count;
  /// Ends with the number of blocks.
  unsigned first_blocks[kCapacity + 1];
  Entry entries[kCapacity];

  [[nodiscard]] constexpr int entry_of(unsigned block) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (first_blocks[middle] <= block ? low : high) = middle;
    }
    return low;
  }
};

}  // namespace sampan::cuda
