#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/optimizer.h"

namespace sampan::cuda {
namespace updates {

template <class T>
T select(bool test, T yes, T no) {
  return test ? yes : no;
}
// These two pass NaN on.
template <class T>
T larger(T a, T b) {
  return a != a || a > b ? a : b;
}
template <class T>
T smaller(T a, T b) {
  return a != a || a < b ? a : b;
}
template <class T>
T root(T a) {
  return sqrt(a);
}

#define SAMPAN_UPDATE_INLINE
#include "engine/ops/update_rule.inc"

using Entries = Table<UpdateCommon, UpdateEntry>;

/// The elements of one entry that this block takes.
template <class T, UpdateRule Rule>
struct Share {
  static constexpr int kArrays = 2 + arrays_used(Rule);
  static constexpr int kElements = UpdateCommon::kBytesPerBlock / sizeof(T);

  explicit Share(const Entries& table)
      : index(table.entry_of(blockIdx.x)),
        entry(table.entries[index]),
        block(blockIdx.x - table.first_blocks[index]),
        blocks(table.first_blocks[index + 1] - table.first_blocks[index]) {
    const Index start = static_cast<Index>(block) * kElements;
    count = entry.count - start < kElements ? entry.count - start : kElements;
#pragma unroll
    for (int array = 0; array < kArrays; ++array) {
      arrays[array] = static_cast<T*>(entry.arrays[array]) + start;
    }
  }

  [[nodiscard]] UpdateSituation situation(const UpdateCommon& common,
                                          const Hyperparameters& hyper) const {
    UpdateSituation now;
    if (common.unscale != nullptr) now.unscale = *common.unscale;
    if (entry.norm != nullptr) now.norm = *entry.norm;
    if constexpr (counts_steps(Rule)) now.step = *entry.step + 1;
    if constexpr (Rule == UpdateRule::Asgd) now.window = entry.window;
    if constexpr (Rule == UpdateRule::NAdam) {
      now.momentum_product = *entry.momentum_product * nadam_momentum(hyper, now.step);
    }
    return now;
  }

  int index;
  UpdateEntry entry;
  unsigned block;
  unsigned blocks;
  int count;
  T* arrays[kArrays];
};

/// `values` come from the entry's arrays.
template <class Factors, class T, int Width, int Arrays>
void apply(const Factors& factors, Vector<T, Width> (&values)[Arrays]) {
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    T own[Arrays];
#pragma unroll
    for (int array = 0; array < Arrays; ++array) own[array] = values[array][lane];
    own[1] = factors.updated(own[0], own[1], own + 2);
#pragma unroll
    for (int array = 1; array < Arrays; ++array) values[array][lane] = own[array];
  }
}

}  // namespace updates

/// Gives each entry of a layerwise rule its two sums of squares.
template <class T, int RuleNumber>
void measure_parameters(const Table<UpdateCommon, UpdateEntry>& table) {
  constexpr auto kRule = static_cast<UpdateRule>(RuleNumber);
  using Factors = updates::UpdateFactors<T, T, kRule>;
  using Share = updates::Share<T, kRule>;
  const Share share(table);
  __shared__ Factors factors;
  if (threadIdx.x == 0) {
    const UpdateNumbers numbers = updates::joined(table.common.numbers[0], table.common.numbers[1]);
    factors = Factors::of(numbers, share.situation(table.common, numbers.hyper));
  }
  __syncthreads();
  double sums[2] = {};
  for (int at = threadIdx.x; at < share.count; at += kTableThreads) {
    T own[Share::kArrays];
#pragma unroll
    for (int array = 0; array < Share::kArrays; ++array) own[array] = share.arrays[array][at];
    const double measured = factors.measured(own[0], own[1], own + 2);
    sums[0] += static_cast<double>(own[1]) * own[1];
    sums[1] += measured * measured;
  }
  const auto add = [](double a, double b) { return a + b; };
  double* squares = share.entry.squares;
  for (int i = 0; i < 2; ++i) {
    const double sum = reduce_block(sums[i], add);
    if (threadIdx.x == 0) squares[2 + 2 * share.block + i] = sum;
  }
  if (!is_last_block(table.common.counters + share.index, share.blocks)) return;
  for (int i = 0; i < 2; ++i) {
    double sum = 0;
    for (unsigned block = threadIdx.x; block < share.blocks; block += kTableThreads) {
      sum += squares[2 + 2 * block + i];
    }
    sum = reduce_block(sum, add);
    if (threadIdx.x == 0) squares[i] = sum;
  }
}

template <class T, int RuleNumber>
void update_parameters(const Table<UpdateCommon, UpdateEntry>& table) {
  constexpr auto kRule = static_cast<UpdateRule>(RuleNumber);
  using Factors = updates::UpdateFactors<T, T, kRule>;
  using Share = updates::Share<T, kRule>;
  constexpr int kArrays = Share::kArrays;
  constexpr int kWidth = 16 / sizeof(T);
  constexpr int kVectors = UpdateCommon::kVectorsPerThread;
  const UpdateCommon& common = table.common;
  Share share(table);
  const UpdateEntry& entry = share.entry;
  if constexpr (kRule == UpdateRule::Asgd) {
    share.arrays[3] += share.situation(common, {}).oldest() * entry.count;
  }
  Index address_bits = 0;
#pragma unroll
  for (T* array : share.arrays) address_bits |= reinterpret_cast<Index>(array);
  const int vectored = address_bits % 16 == 0 ? share.count / kWidth * kWidth : 0;
  const auto read = [&](auto& values, int at) {
    constexpr int kLanes = sizeof(values[0]) / sizeof(T);
#pragma unroll
    for (int array = 0; array < kArrays; ++array) {
      values[array] = load<kLanes>(share.arrays[array] + at);
    }
  };
  const auto write = [&](const auto& values, int at) {
#pragma unroll
    for (int array = 1; array < kArrays; ++array) store(share.arrays[array] + at, values[array]);
  };

  // These loads are in flight while one thread works out the factors.
  Vector<T, kWidth> vectors[kVectors][kArrays];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    const int at = (i * kTableThreads + threadIdx.x) * kWidth;
    if (at < vectored) read(vectors[i], at);
  }
  __shared__ Factors shared_factors;
  __shared__ bool is_skipped;
  updates::UpdateSituation now;
  if (threadIdx.x == 0) {
    const UpdateNumbers numbers = updates::joined(common.numbers[0], common.numbers[1]);
    now = share.situation(common, numbers.hyper);
    if constexpr (is_layerwise(kRule)) {
      now.weight_squares = entry.squares[0];
      now.measured_squares = entry.squares[1];
    }
    shared_factors = Factors::of(numbers, now);
    is_skipped = common.fault.words[0] != 0 || now.unscale == 0;
  }
  __syncthreads();
  const Factors factors = shared_factors;
  if (counts_steps(kRule) && threadIdx.x == 0) {
    // The last of a tensor's blocks to have read the count stores the new one.
    const unsigned others = share.blocks - 1;
    if (others != 0) __threadfence();
    const bool is_last = others == 0 || atomicInc(common.counters + share.index, others) == others;
    if (is_last && !is_skipped) {
      *entry.step = now.step;
      if constexpr (kRule == UpdateRule::NAdam) *entry.momentum_product = now.momentum_product;
    }
  }
  if (is_skipped) return;
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    const int at = (i * kTableThreads + threadIdx.x) * kWidth;
    if (at >= vectored) break;
    updates::apply(factors, vectors[i]);
    write(vectors[i], at);
  }
#pragma unroll 1
  for (int at = vectored + threadIdx.x; at < share.count; at += kTableThreads) {
    Vector<T, 1> elements[kArrays];
    read(elements, at);
    updates::apply(factors, elements);
    write(elements, at);
  }
}

}  // namespace sampan::cuda
