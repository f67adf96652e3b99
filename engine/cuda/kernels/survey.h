#pragma once

#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

/// A survey boils many tensors down to one answer.
struct SurveyCommon {
  static constexpr Index kBytesPerBlock = 32 << 10;
  static constexpr Index kBytesPerFinding = 16;

  /// What each block of each launch found.
  void* findings;
  Index earlier_blocks;
  Index earlier_tensors;
  /// Null but in the last launch, which gives the answer.
  unsigned* counter;
  double* result;
  FaultSlot fault;
};

struct SurveyEntry {
  enum class Type : int { Half, BFloat, Float, Double };

  const void* values;
  Index count;
  Type type;
};

}  // namespace sampan::cuda
