#pragma once

#include "engine/cuda/kernels/walk.h"

namespace sampan::cuda {

/// A table as engine/ops/resampling.h describes it.
struct ResampleAxis {
  Index input;
  Extent output;
  Index taps;
  const void* table;
};

/// An item is one vector of channels in the result.
struct ResampleParameters {
  static constexpr int kThreads = 256;

  ResampleAxis rows;
  ResampleAxis columns;
  Extent vectors;
  Index items;
  const void* source;
  void* result;
};

}  // namespace sampan::cuda
