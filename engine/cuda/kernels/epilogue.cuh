#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/epilogue.h"

namespace sampan::cuda {

template <class T, int Width>
void finish_vector(const EpilogueParameters& epilogue, Index start) {
  T* result = static_cast<T*>(epilogue.result) + start;
  const T* bias = static_cast<const T*>(epilogue.bias);
  Vector<Compute<T>, Width> values{};
  if (!epilogue.is_empty_sum) values = convert_all<Compute<T>>(load<Width>(result));
  if (bias != nullptr) {
    Index column = start % epilogue.columns;
    Vector<T, Width> addends;
    if (epilogue.columns % Width == 0) {
      addends = load<Width>(bias + column);
    } else {
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) {
        addends[lane] = bias[column];
        if (++column == epilogue.columns) column = 0;
      }
    }
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) values[lane] += convert<Compute<T>>(addends[lane]);
  }
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    if (epilogue.relu && values[lane] <= 0) values[lane] = 0;
  }
  store(result, convert_all<T>(values));
}

/// A bias and a ReLU, in place. Each thread takes 16 bytes.
template <class T>
void finish_product(const EpilogueParameters& epilogue) {
  constexpr int kWidth = 16 / sizeof(T);
  const Index start = thread_in_grid() * kWidth;
  if (start + kWidth <= epilogue.count) return finish_vector<T, kWidth>(epilogue, start);
#pragma unroll 1
  for (Index i = start; i < epilogue.count; ++i) finish_vector<T, 1>(epilogue, i);
}

}  // namespace sampan::cuda
