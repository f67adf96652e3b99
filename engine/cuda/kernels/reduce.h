#pragma once

#include "engine/cuda/kernels/walk.h"

namespace sampan::cuda {

/// A block has `lanes` threads for each of its `columns`. A column is one result, or a vector of
/// results when the input's innermost axis is kept. Blocks along y share out the terms.
struct ReduceParameters {
  static constexpr int kThreads = 256;

  const void* input;
  void* output;
  /// For the fused gradient of a ReLU. Both have the input's strides.
  const void* activated;
  void* masked;
  /// With several blocks along y: room for each one's columns, and a counter for each x.
  void* partials;
  unsigned* counters;

  Walk<2> kept;  ///< The input and the output, by columns.
  Walk<1> terms;
  /// The output's stride within a column.
  Index output_step;
  /// What a sum of floats is divided by.
  Index divisor;
  /// Powers of two, whose product is `kThreads`.
  unsigned columns;
  unsigned lanes;
  /// Whether neighbouring threads have the same column.
  bool lanes_are_inner;
};

}  // namespace sampan::cuda
