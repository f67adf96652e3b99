#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/sample_rules.h"

namespace sampan::cuda {

template <class Rule, class T>
void sample(const SampleParameters& parameters) {
  if (thread_in_grid() >= parameters.count) return;
  if (!sample_element<Rule, T>(parameters, thread_in_grid())) report_fault(parameters.fault, 0);
}

}  // namespace sampan::cuda
