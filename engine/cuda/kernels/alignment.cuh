#pragma once

#include "engine/cuda/kernels/alignment.h"
#include "engine/cuda/kernels/common.cuh"

namespace sampan::cuda {

struct WholeBlock {
  Index first;
  Index size;
  void meet() const { __syncthreads(); }
};

/// A block takes each sample.
template <class T>
void align(const AlignmentParameters<T>& parameters) {
  const WholeBlock team{static_cast<Index>(threadIdx.x), static_cast<Index>(blockDim.x)};
  const Index i = blockIdx.x;
  const lattice::Sample<T> sample(parameters.operands, i);
  if (parameters.is_backward) {
    sample.backward(team, parameters.work);
    return;
  }
  if (sample.problem() != lattice::kNone && team.first == 0) {
    report_fault(parameters.fault, i * lattice::kProblems + sample.problem());
  }
  sample.forward(team, parameters.work);
}

}  // namespace sampan::cuda
