#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/optimizer.h"

namespace sampan::cuda {

inline double whole_power(double base, Index exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

/// What one thread works out in float64 for its whole block. A rule has 0, 1 or 2 `Moments`.
template <class T, int Moments>
struct UpdateFactors {
  T unscale, coarse, fine, lowest, highest, rescale, l2_decay, l1_decay, kept, rate;
  T beta1, beta2, share1, share2, epsilon;
  bool looks_ahead;
  bool is_skipped;

  static UpdateFactors of(const UpdateCommon& common, const double* given_norm, Index step) {
    const UpdateCommon::Hyperparameters hyper = *common.hyperparameters;
    const UpdateCommon::GradientLimits limits = *common.limits;
    const bool has_fault = common.fault.words[0] != 0;
    const double unscale = common.unscale == nullptr ? 1 : *common.unscale;
    const double norm = given_norm == nullptr ? 0 : *given_norm * unscale;
    const double share = norm <= limits.norm ? 1 : limits.norm / norm;
    // A share that float32 cannot hold is applied in two parts.
    const bool is_tiny = share < 0x1p-100;
    double rate = hyper.learning_rate;
    double correction = 1;
    if constexpr (Moments == 2) {
      correction = sqrt(1 - whole_power(hyper.beta2, step));
      rate = rate * correction / (1 - whole_power(hyper.beta1, step));
    }
    return {.unscale = T(unscale),
            .coarse = T(is_tiny ? 0x1p-100 : 1),
            .fine = T(is_tiny ? share * 0x1p100 : share),
            .lowest = T(limits.lowest),
            .highest = T(limits.highest),
            .rescale = T(hyper.rescale),
            .l2_decay = T(hyper.l2_decay),
            .l1_decay = T(hyper.l1_decay),
            .kept = T(1 - hyper.learning_rate * hyper.decoupled_decay),
            .rate = T(rate),
            .beta1 = T(hyper.beta1),
            .beta2 = T(hyper.beta2),
            .share1 = T(1 - hyper.beta1),
            .share2 = T(1 - hyper.beta2),
            .epsilon = T(hyper.epsilon * correction),
            .looks_ahead = common.looks_ahead,
            .is_skipped = has_fault || unscale == 0};
  }

  /// `values` come from the entry's arrays.
  template <int Width>
  void apply(Vector<T, Width> (&values)[2 + Moments]) const {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      T& weight = values[1][lane];
      T gradient = values[0][lane] * unscale * coarse * fine;
      if (gradient < lowest) gradient = lowest;
      if (gradient > highest) gradient = highest;
      gradient = gradient * rescale + weight * l2_decay;
      gradient += weight > 0 ? l1_decay : weight < 0 ? -l1_decay : T(0);
      T direction = gradient;
      if constexpr (Moments == 1) {
        const T velocity = values[2][lane] = values[2][lane] * beta1 + gradient;
        direction = looks_ahead ? gradient + velocity * beta1 : velocity;
      } else if constexpr (Moments == 2) {
        const T mean = values[2][lane] = values[2][lane] * beta1 + gradient * share1;
        const T square = values[3][lane] = values[3][lane] * beta2 + gradient * gradient * share2;
        direction = mean / (sqrt(square) + epsilon);
      }
      weight = weight * kept - rate * direction;
    }
  }
};

template <class T, int Moments>
void update_parameters(const Table<UpdateCommon, UpdateEntry>& table) {
  constexpr int kArrays = 2 + Moments;
  constexpr int kWidth = 16 / sizeof(T);
  constexpr int kVectors = UpdateCommon::kVectorsPerThread;
  constexpr int kElements = UpdateCommon::kBytesPerBlock / sizeof(T);
  const int index = table.entry_of(blockIdx.x);
  const UpdateEntry entry = table.entries[index];
  const Index start = static_cast<Index>(blockIdx.x - table.first_blocks[index]) * kElements;
  const int count = entry.count - start < kElements ? entry.count - start : kElements;
  T* arrays[kArrays];
  Index address_bits = 0;
#pragma unroll
  for (int array = 0; array < kArrays; ++array) {
    arrays[array] = static_cast<T*>(entry.arrays[array]) + start;
    address_bits |= reinterpret_cast<Index>(arrays[array]);
  }
  const int vectored = address_bits % 16 == 0 ? count / kWidth * kWidth : 0;
  const auto read = [&](auto& values, int at) {
    constexpr int kLanes = sizeof(values[0]) / sizeof(T);
#pragma unroll
    for (int array = 0; array < kArrays; ++array) values[array] = load<kLanes>(arrays[array] + at);
  };
  const auto write = [&](const auto& values, int at) {
#pragma unroll
    for (int array = 1; array < kArrays; ++array) store(arrays[array] + at, values[array]);
  };

  // These loads are in flight while the factors are worked out.
  Vector<T, kWidth> vectors[kVectors][kArrays];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    const int at = (i * kTableThreads + threadIdx.x) * kWidth;
    if (at < vectored) read(vectors[i], at);
  }
  __shared__ UpdateFactors<T, Moments> shared_factors;
  Index step = 0;
  if (threadIdx.x == 0) {
    if constexpr (Moments == 2) step = *entry.step + 1;
    shared_factors = UpdateFactors<T, Moments>::of(table.common, entry.norm, step);
  }
  __syncthreads();
  const UpdateFactors<T, Moments> factors = shared_factors;
  if (Moments == 2 && threadIdx.x == 0) {
    // The last of a tensor's blocks to have read the count stores the new one.
    const unsigned others = table.first_blocks[index + 1] - table.first_blocks[index] - 1;
    if (others != 0) __threadfence();
    const bool is_last = others == 0 || atomicInc(table.common.counters + index, others) == others;
    if (is_last && !factors.is_skipped) *entry.step = step;
  }
  if (factors.is_skipped) return;
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    const int at = (i * kTableThreads + threadIdx.x) * kWidth;
    if (at >= vectored) break;
    factors.apply(vectors[i]);
    write(vectors[i], at);
  }
#pragma unroll 1
  for (int at = vectored + threadIdx.x; at < count; at += kTableThreads) {
    Vector<T, 1> elements[kArrays];
    read(elements, at);
    factors.apply(elements);
    write(elements, at);
  }
}

}  // namespace sampan::cuda
