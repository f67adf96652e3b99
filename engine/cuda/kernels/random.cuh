#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/random.h"

namespace sampan::cuda {

/// A thread for each group.
template <class T>
void uniform(const UniformParameters& parameters) {
  constexpr int kSize = UniformGroup<T>::kSize;
  const Index left = parameters.count - thread_in_grid() * kSize;
  if (left <= 0) return;
  Vector<T, kSize> values;
  UniformGroup<T>::draw(parameters.state[0], parameters.state[1], thread_in_grid(), values.lanes);
  T* result = static_cast<T*>(parameters.result) + thread_in_grid() * kSize;
  if (left >= kSize) return store(result, values);
#pragma unroll
  for (int i = 0; i < kSize - 1; ++i) {
    if (i < left) result[i] = values[i];
  }
}

}  // namespace sampan::cuda
