#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct LabelParameters {
  const Index* labels;
  Index* result;
  Index count;
  /// As in the host's `LabelRange`.
  Index lowest, highest, excluded, ignored;
  FaultSlot fault;
};

}  // namespace sampan::cuda
