#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/loss.h"

namespace sampan::cuda {

template <class T, int Width>
T sum_exponentials(const Vector<T, Width>& values, T shift) {
  T sum = exp(values[0] - shift);
#pragma unroll
  for (int lane = 1; lane < Width; ++lane) sum += exp(values[lane] - shift);
  return sum;
}

/// A thread's place among those that share a row of logits.
template <class T>
struct RowTeam {
  explicit RowTeam(const LossRows& rows)
      : size(1 << rows.team_bits),
        lane(threadIdx.x & (size - 1)),
        row(thread_in_grid() >> rows.team_bits),
        start(row * rows.classes),
        logits(static_cast<const T*>(rows.logits) + start) {}

  /// Calls `visit(values, column)` for this thread's share of `count` columns. They come in
  /// vectors, but for those at each end of a row that is not aligned.
  template <class Visit>
  void for_each(Index count, const Visit& visit) const {
    constexpr int kWidth = 16 / sizeof(T);
    constexpr int kLoads = 4;
    const Index to_boundary = -start & (kWidth - 1);
    const Index head = to_boundary < count ? to_boundary : count;
    const Index vectored = (count - head) & -kWidth;
    const int stride = size * kWidth;
#pragma unroll 1
    for (Index first = lane * kWidth; first < vectored; first += kLoads * stride) {
      Vector<unsigned, 4> words[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const Index at = first + i * stride;
        if (at >= vectored) break;
        words[i] = load<4>(reinterpret_cast<const unsigned*>(logits + head + at));
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const Index at = first + i * stride;
        if (at >= vectored) break;
        Vector<T, kWidth> values;
        memcpy(&values, &words[i], sizeof(values));
        visit(convert_all<Compute<T>>(values), head + at);
      }
    }
#pragma unroll 1
    for (Index loose = lane; loose < count - vectored; loose += size) {
      const Index column = loose < head ? loose : loose + vectored;
      visit(convert_all<Compute<T>>(load<1>(logits + column)), column);
    }
  }

  /// The whole block must call it.
  template <class Combine>
  Compute<T> reduce(Compute<T> value, const Combine& combine) const {
    if (size > kWarp) return reduce_block(value, combine);
    for (int mask = size / 2; mask > 0; mask /= 2) value = combine(value, exchange(value, mask));
    return value;
  }

  Compute<T> sum(Compute<T> value) const {
    return reduce(value, [](Compute<T> a, Compute<T> b) { return a + b; });
  }

  /// Finds the largest of `count` logits, and returns the sum of exp(logit - overall).
  Compute<T> sum_from_largest(Index count, Compute<T>& overall) const {
    using C = Compute<T>;
    // One pass: the sum is rescaled as the largest logit grows. That starts finite, so that minus
    // infinity adds zero. A NaN goes unseen by it, but reaches the sum.
    C largest = kSame<C, float> ? C(-0x1.FFFFFEp127) : C(-0x1.FFFFFFFFFFFFFp1023);
    C own = 0;
    for_each(count, [&]<int Width>(const Vector<C, Width>& values, Index) {
      const C earlier = largest;
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) largest = fmax(largest, values[lane]);
      own = fma(own, exp(earlier - largest), sum_exponentials(values, largest));
    });
    overall = reduce(largest, [](C a, C b) { return fmax(a, b); });
    return sum(own * exp(largest - overall));
  }

  int size;
  int lane;
  Index row;
  Index start;
  const T* logits;
};

template <class T>
void cross_entropy(const CrossEntropyParameters& parameters) {
  using C = Compute<T>;
  const LossRows& rows = parameters.rows;
  const RowTeam<T> team(rows);
  const auto is_bad = [&](Index label) {
    return label != parameters.ignored && (label < 0 || label >= rows.classes);
  };
  const Index label = team.row < rows.count ? rows.labels[team.row] : parameters.ignored;
  const auto* class_weights = static_cast<const C*>(parameters.class_weights);
  C weight = 0;
  C at_label = 0;
  if (label != parameters.ignored && !is_bad(label)) {
    weight = class_weights == nullptr ? 1 : class_weights[label];
    at_label = convert<C>(team.logits[label]);
  }

  C overall;
  const C excess = log(team.sum_from_largest(weight == 0 ? 0 : rows.classes, overall));

  if (team.lane != 0 || team.row >= rows.count) return;
  static_cast<T*>(parameters.losses)[team.row] =
      convert<T>(weight == 0 ? 0 : (overall - at_label + excess) * weight);
  static_cast<C*>(parameters.weights)[team.row] = weight;
  static_cast<C*>(parameters.normalizers)[team.row] = weight == 0 ? 0 : overall + excess;
  if (is_bad(label) && report_fault(parameters.fault, label)) {
    // Whichever row raised the flag, the error names the first bad label.
    const Index* first = rows.labels;
    while (!is_bad(*first)) ++first;
    parameters.fault.words[2] = *first;
  }
}

template <class T>
void cross_entropy_gradient(const CrossEntropyGradientParameters& parameters) {
  using C = Compute<T>;
  const LossRows& rows = parameters.rows;
  const RowTeam<T> team(rows);
  const Index row = team.row < rows.count ? team.row : 0;
  const Index classes = team.row < rows.count ? rows.classes : 0;
  const Index label = rows.labels[row];
  const C weight = static_cast<const C*>(parameters.weights)[row];
  const C normalizer = static_cast<const C*>(parameters.normalizers)[row];
  const T* gradients = static_cast<const T*>(parameters.gradients);
  const C gradient = convert<C>(gradients[row * parameters.gradient_stride]) * weight;
  const bool counts = weight != 0 && label >= 0 && label < classes;

  // The sum would be one, but for the rounding of a large log-sum-exp.
  C sum = 0;
  team.for_each(counts ? classes : 0,
                [&](const auto& values, Index) { sum += sum_exponentials(values, normalizer); });
  sum = team.sum(sum);
  const C scale = gradient / sum;
  const C at_label =
      counts ? (exp(convert<C>(team.logits[label]) - normalizer) / sum - 1) * gradient : 0;

  T* result = static_cast<T*>(parameters.result) + team.start;
  team.for_each(classes, [&]<int Width>(const Vector<C, Width>& values, Index column) {
    Vector<C, Width> shares{};
    if (counts) {
#pragma unroll
      for (int lane = 0; lane < Width; ++lane)
        shares[lane] = exp(values[lane] - normalizer) * scale;
    }
    store(result + column, convert_all<T>(shares));
    if (counts && label >= column && label < column + Width) result[label] = convert<T>(at_label);
  });
}

}  // namespace sampan::cuda
