#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// The samples of one launch. Among the parameters, they need no copy of their own.
struct Samples {
  static constexpr int kMost = 512;
  unsigned indices[kMost];
};

struct BatchRowParameters {
  static constexpr int kMostColumns = 4;
  static constexpr Index kBytesPerBlock = 16 << 10;

  struct Column {
    unsigned char* to;
    const unsigned char* from;
    Index row_bytes;
  };
  Column columns[kMostColumns];
  Samples samples;
};

struct BatchImageParameters {
  static constexpr int kMostChannels = 4;
  static constexpr int kValuesPerBlock = 2048;

  void* batch;
  const unsigned char* images;
  const void* table;
  /// Null, or for each sample the source's row for each row and then its column for each column.
  const short* picks;
  Index image_bytes;
  int source_width;
  int source_channels;
  int height;
  Divisor width;
  Divisor channels;
  unsigned char fill[kMostChannels];
  Samples samples;
};

}  // namespace sampan::cuda
