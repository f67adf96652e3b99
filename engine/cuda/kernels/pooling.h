#pragma once

#include "engine/cuda/kernels/channel_map.h"

namespace sampan::cuda {

/// Windows along one axis.
struct PoolAxis {
  int input;
  int output;
  /// Zero for adaptive windows of uneven sizes, which have no stride or padding either.
  int size;
  Divisor stride;
  int pad_before;
  /// An average divides by the part of its window that lies in [first_counted, end_counted).
  int first_counted;
  int end_counted;
};

/// An item is one vector of channels in the result.
struct PoolParameters {
  static constexpr int kThreads = 256;

  PoolAxis rows;
  PoolAxis columns;
  Index channels;
  /// The result's sizes.
  Divisor vectors;
  Divisor width;
  Divisor height;
  /// This launch's share of the batch.
  Index first_image;
  unsigned items;
  /// For an average: a block takes 2 to this power items, and its other threads share their
  /// windows.
  int block_shift;

  const void* source;
  ChannelArrays map;
  void* result;
  void* positions;
};

}  // namespace sampan::cuda
