#pragma once

#include "engine/cuda/kernels/types.h"
#include "engine/ops/lattice.h"

namespace sampan::cuda {

template <class T>
struct AlignmentParameters {
  lattice::Operands<T> operands;
  lattice::Work<T> work;
  FaultSlot fault;
  bool is_backward;
};

}  // namespace sampan::cuda
