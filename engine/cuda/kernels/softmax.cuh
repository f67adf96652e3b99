#pragma once

#include "engine/cuda/kernels/loss.cuh"
#include "engine/cuda/kernels/softmax.h"

namespace sampan::cuda {

template <class T>
void softmax(const SoftmaxParameters& parameters) {
  using C = Compute<T>;
  const RowTeam<T> team(parameters.rows);
  const Index length = team.row < parameters.rows.count ? parameters.rows.classes : 0;
  C largest;
  const C sum = team.sum_from_largest(length, largest);
  const C factor = parameters.is_logarithm ? log(sum) : 1 / sum;
  T* result = static_cast<T*>(parameters.result) + team.start;
  team.for_each(length, [&]<int Width>(Vector<C, Width> values, Index column) {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const C shifted = values[lane] - largest;
      values[lane] = parameters.is_logarithm ? shifted - factor : exp(shifted) * factor;
    }
    store(result + column, convert_all<T>(values));
  });
}

template <class T>
void softmax_grad(const SoftmaxParameters& parameters) {
  using C = Compute<T>;
  const RowTeam<T> team(parameters.rows);
  const Index length = team.row < parameters.rows.count ? parameters.rows.classes : 0;
  const T* forward_result = static_cast<const T*>(parameters.forward_result) + team.start;
  C sum = 0;
  team.for_each(length, [&]<int Width>(const Vector<C, Width>& g, Index column) {
    const auto y = convert_all<C>(load<Width>(forward_result + column));
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      sum = fma(g[lane], parameters.is_logarithm ? C(1) : y[lane], sum);
    }
  });
  sum = team.sum(sum);
  T* result = static_cast<T*>(parameters.result) + team.start;
  team.for_each(length, [&]<int Width>(Vector<C, Width> g, Index column) {
    const auto y = convert_all<C>(load<Width>(forward_result + column));
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      g[lane] = parameters.is_logarithm ? g[lane] - exp(y[lane]) * sum : y[lane] * (g[lane] - sum);
    }
    store(result + column, convert_all<T>(g));
  });
}

}  // namespace sampan::cuda
