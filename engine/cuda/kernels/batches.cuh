#pragma once

// A block works on part x of sample y.

#include "engine/cuda/kernels/batches.h"
#include "engine/cuda/kernels/common.cuh"

namespace sampan::cuda {

template <class Word, int Width>
void copy_in_block(unsigned char* to, const unsigned char* from, int bytes) {
  constexpr int kStep = sizeof(Word) * Width;
  for (int at = threadIdx.x * kStep; at < bytes; at += blockDim.x * kStep) {
    store(reinterpret_cast<Word*>(to + at), load<Width>(reinterpret_cast<const Word*>(from + at)));
  }
}

inline void batch_rows(const BatchRowParameters& parameters) {
  constexpr Index kPart = BatchRowParameters::kBytesPerBlock;
  const BatchRowParameters::Column column = parameters.columns[blockIdx.z];
  const Index start = blockIdx.x * kPart;
  const Index left = column.row_bytes - start;
  if (left <= 0) return;
  const int bytes = left < kPart ? left : kPart;
  unsigned char* to = column.to + blockIdx.y * column.row_bytes + start;
  const unsigned char* from =
      column.from + parameters.samples.indices[blockIdx.y] * column.row_bytes + start;
  const Index ragged = reinterpret_cast<Index>(to) | reinterpret_cast<Index>(from) | bytes;
  if (ragged % 16 == 0) {
    copy_in_block<unsigned, 4>(to, from, bytes);
  } else if (ragged % 4 == 0) {
    copy_in_block<unsigned, 1>(to, from, bytes);
  } else {
    copy_in_block<unsigned char, 1>(to, from, bytes);
  }
}

template <class T>
void batch_images(const BatchImageParameters& parameters) {
  constexpr unsigned kPart = BatchImageParameters::kValuesPerBlock;
  const unsigned width = parameters.width.value;
  const unsigned channels = parameters.channels.value;
  const unsigned count = parameters.height * width * channels;
  const unsigned stop = count - blockIdx.x * kPart < kPart ? count : (blockIdx.x + 1) * kPart;
  const Index sample = blockIdx.y;
  const unsigned char* __restrict__ image =
      parameters.images + parameters.samples.indices[sample] * parameters.image_bytes;
  const T* __restrict__ table = static_cast<const T*>(parameters.table);
  T* __restrict__ values = static_cast<T*>(parameters.batch) + sample * count;
#pragma unroll 4
  for (unsigned at = blockIdx.x * kPart + threadIdx.x; at < stop; at += blockDim.x) {
    const unsigned pixel = parameters.channels.divide(at);
    const unsigned channel = at - pixel * channels;
    const unsigned source_channel = parameters.source_channels == 1 ? 0 : channel;
    int source = pixel;
    if (parameters.picks != nullptr) {
      const short* picks = parameters.picks + sample * (parameters.height + width);
      const unsigned y = parameters.width.divide(pixel);
      const int row = picks[y];
      const int column = picks[parameters.height + pixel - y * width];
      source = (row | column) < 0 ? -1 : row * parameters.source_width + column;
    }
    const unsigned level = source < 0 ? parameters.fill[source_channel]
                                      : image[source * parameters.source_channels + source_channel];
    values[at] = table[level * channels + channel];
  }
}

}  // namespace sampan::cuda
