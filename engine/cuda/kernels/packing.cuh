#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/packing.h"

namespace sampan::cuda {

/// Each thread takes one packed vector. `Bits` is an integer of the elements' size.
template <class Bits, int Width>
void repack(const PackingParameters& parameters) {
  const bool is_second = blockIdx.x >= parameters.first_blocks;
  const Packing part = is_second ? parameters.parts[1] : parameters.parts[0];
  const unsigned vector =
      (blockIdx.x - (is_second ? parameters.first_blocks : 0)) * blockDim.x + threadIdx.x;
  if (vector >= part.vectors) return;
  const unsigned pixel = part.vectors_per_pixel.divide(vector);
  const unsigned line = part.columns.divide(pixel);
  const unsigned image = part.rows.divide(line);
  const int fold = parameters.fold;
  const int top = static_cast<int>((line - image * part.rows.value) << fold) - part.top;
  const int left = static_cast<int>((pixel - line * part.columns.value) << fold) - part.left;
  const unsigned depth = (vector - pixel * part.vectors_per_pixel.value) * Width;
  int corner = part.channels.divide(depth);
  unsigned channel = depth - corner * part.channels.value;

  Bits* plain = static_cast<Bits*>(part.plain) + image * part.strides[0];
  Bits* packed = static_cast<Bits*>(part.packed) + static_cast<Index>(vector) * Width;
  Bits* places[Width];
#pragma unroll
  for (Bits*& place : places) {
    const int y = top + (corner >> fold);
    const int x = left + (corner & fold);
    const bool is_inside =
        corner < 1 << 2 * fold && y >= 0 && y < part.height && x >= 0 && x < part.width;
    const Index offset = channel * part.strides[1] + y * part.strides[2] + x * part.strides[3];
    place = is_inside ? plain + offset : nullptr;
    if (++channel == part.channels.value) channel = 0, ++corner;
  }
  if (parameters.is_unpacking) {
    const Vector<Bits, Width> values = load<Width>(packed);
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      if (places[lane] != nullptr) *places[lane] = values[lane];
    }
  } else {
    Vector<Bits, Width> values;
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      values[lane] = places[lane] != nullptr ? *places[lane] : 0;
    }
    store(packed, values);
  }
}

}  // namespace sampan::cuda
