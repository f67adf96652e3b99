#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct LossRows {
  const void* logits;
  const Index* labels;
  Index count;
  Index classes;
  /// 2^team_bits threads share a row: up to a warp, or the whole block.
  int team_bits;
};

/// Weights and normalizers have the compute type.
struct CrossEntropyParameters {
  LossRows rows;
  const void* class_weights;
  Index ignored;
  void* losses;
  void* weights;
  void* normalizers;
  FaultSlot fault;
};

struct CrossEntropyGradientParameters {
  LossRows rows;
  const void* gradients;
  Index gradient_stride;
  const void* weights;
  const void* normalizers;
  void* result;
};

}  // namespace sampan::cuda
