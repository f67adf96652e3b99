#pragma once

#include "engine/cuda/kernels/channel_map.h"

namespace sampan::cuda {

/// How blocks share an image of [rows, channels]. The grid's x picks a band of channels, `across`
/// vectors wide. The band's blocks, its parts, take turns at `down` rows each, so the whole grid
/// sweeps the image from one end to the other. A thread keeps to one vector of channels.
struct Bands {
  static constexpr int kThreads = 512;
  static constexpr int kWidest = 32;

  Index rows;
  Index channels;
  Divisor across;
  int down;
};

struct StatisticsParameters {
  static constexpr int kMostOperands = 64;

  Bands bands;
  const void* input;
  void* mean;
  void* variance;
  /// [parts, 2, channels]
  void* partial_sums;
  unsigned* counters;
  /// Of the arithmetic for each channel: its inputs, then its outputs.
  struct Operand {
    void* data;
    Index stride;
  } operands[kMostOperands];
};

struct NormParameters {
  Bands bands;
  const void* input;
  ChannelArrays map;
  const void* residual;
  ChannelArrays residual_map;
  void* output;
  unsigned char* open_bits;
};

/// What tells batch norm's gradient where the activation was open.
enum class MaskSource { None, Input, Output, Bits };

struct NormGradientParameters {
  Bands bands;
  const void* gradient;
  const void* addend;
  const void* input;
  ChannelArrays map;
  const void* inverse_deviation;
  /// The output or its bits.
  const void* mask;
  void* of_input;
  void* of_weight;
  void* of_bias;
  void* masked;
  /// [parts, 2, channels]
  void* partial_sums;
  /// One launch can make both passes only if a band is one block.
  bool makes_first_pass;
  bool makes_second_pass;
};

}  // namespace sampan::cuda
