#pragma once

#include "engine/cuda/kernels/lines.h"

namespace sampan::cuda {

/// Both back ends use it. The CPU has no chunks.
struct ScanParameters {
  const void* x;
  const void* links;
  void* result;
  Lines lines;
  bool reversed;
  /// A GPU's thread takes `chunk` steps of one line.
  Index chunk;
  Index chunks;
  /// A state for each chunk but the last of each line.
  void* totals;
};

/// The most that the state of a scan's rule takes.
inline constexpr Index kScanStateBytes = 16;

}  // namespace sampan::cuda
