#pragma once

#include "engine/cuda/kernels/channel_map.h"
#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

inline constexpr int kDepthwiseThreads = 192;

/// How a depthwise convolution, or its transpose, moves along an axis. Each step takes `taken`
/// inputs and completes a group of `given` outputs.
struct DepthwiseWalk {
  int size;
  int stride;
  bool is_transposed;
  bool is_narrow;

  [[nodiscard]] constexpr int taken() const { return is_transposed ? 1 : stride; }
  [[nodiscard]] constexpr int given() const { return is_transposed ? stride : 1; }
  /// The steps that add to one group.
  [[nodiscard]] constexpr int reach() const { return (size + stride - 1) / stride; }
  /// The inputs that so many groups need.
  [[nodiscard]] constexpr int span(int groups) const {
    return is_transposed ? groups + reach() - 1 : (groups - 1) * stride + size;
  }
  /// The weight that joins an input to an output, each counted from a group's first, or -1.
  [[nodiscard]] constexpr int tap(int input, int output) const {
    const int at =
        is_transposed ? output - stride * (input - reach() + 1) : input - stride * output;
    return at >= 0 && at < size ? at : -1;
  }

  // A thread keeps the weights of its channels in registers, and walks down a strip of columns.
  [[nodiscard]] constexpr int channels() const { return size == 3 && is_narrow ? 4 : 2; }
  [[nodiscard]] constexpr int column_groups() const { return 4 / stride; }
};

struct DepthwiseAxis {
  int input;
  int output;
  /// Where the first group's inputs and outputs start. These may be negative.
  int input_origin;
  int output_origin;
  int groups;
  int groups_per_tile;
  Divisor tiles;
};

/// The blocks of one blockIdx.x share some channels. A block is `slots` teams, each of which takes
/// one tile after another, with `lanes` threads across the channels.
struct DepthwiseParameters {
  /// Each block adds up so many partial sums at most.
  static constexpr unsigned kFanIn = 16;
  /// A column of blocks has a counter for each, and this many more.
  static constexpr unsigned kSpareCounters = 2;

  void* input;
  /// The weight's gradient writes `weight` and reads `output`.
  void* weight;
  void* output;
  const void* bias;
  ChannelArrays map;
  float* mean;
  float* variance;
  void* partial_sums;
  unsigned* counters;
  double pixels;
  DepthwiseAxis rows;
  DepthwiseAxis columns;
  int channels;
  Divisor lanes;
  unsigned slots;
  unsigned tiles;
};

}  // namespace sampan::cuda
