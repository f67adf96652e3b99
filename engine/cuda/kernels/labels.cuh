#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/labels.h"

namespace sampan::cuda {

inline void check_labels(const LabelParameters& given) {
  const Index i = thread_in_grid();
  if (i >= given.count) return;
  const Index label = given.labels[i];
  const bool fits = label >= given.lowest && label <= given.highest && label != given.excluded;
  if (!fits && label != given.ignored) report_fault(given.fault, label);
  given.result[i] = fits && label != given.ignored ? label : given.lowest;
}

}  // namespace sampan::cuda
