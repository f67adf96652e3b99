#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

inline constexpr int kSampleNormThreads = 256;

/// The input is [samples, positions, groups, width]. Statistics and parameters have the compute
/// type, and a weight or a bias may be null.
struct SampleGroups {
  const void* input;
  const void* weight;
  Index samples;
  Index positions;
  Index groups;
  Index width;
  bool subtracts_mean;
  /// 2^team_bits threads share a group: up to a warp, or the whole block.
  int team_bits;
};

struct SampleNormParameters {
  SampleGroups groups;
  const void* epsilon;
  const void* bias;
  void* result;
  void* statistics;
};

struct SampleNormGradientParameters {
  SampleGroups groups;
  const void* gradient;
  const void* statistics;
  void* result;
  void* of_weight;
  void* of_bias;
};

}  // namespace sampan::cuda
