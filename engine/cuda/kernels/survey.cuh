#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/survey.h"

namespace sampan::cuda {

/// Finds the first tensor that is not finite, and whether it holds a NaN.
struct Finiteness {
  static constexpr Index kNone = kHighest<Index>;
  /// Twice the tensor's number, plus one if it has only infinities.
  Index worst;

  static Finiteness none() { return {kNone}; }

  template <class T, int Width>
  void take(const Vector<T, Width>& values, Index tensor) {
    T probe = 0;
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) probe = fma(values[lane], T(0), probe);
    if (probe == 0) return;
    bool has_nan = false;
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) has_nan |= values[lane] != values[lane];
    *this = *this + Finiteness{2 * tensor + (has_nan ? 0 : 1)};
  }

  Finiteness operator+(Finiteness other) const { return other.worst < worst ? other : *this; }

  void answer(const SurveyCommon& common) const {
    if (worst != kNone) report_fault(common.fault, 1 - worst % 2);
  }
};

struct alignas(16) Squares {
  static constexpr double kScale = 0x1p-600;
  double sum;
  /// Of the values times `kScale`, for when `sum` overflows.
  double scaled_sum;

  static Squares none() { return {0, 0}; }

  template <class T, int Width>
  void take(const Vector<T, Width>& values, Index /*tensor*/) {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const double value = values[lane];
      sum = fma(value, value, sum);
      if constexpr (kSame<T, double>) scaled_sum = fma(value * kScale, value * kScale, scaled_sum);
    }
    // Narrower values vanish when they are scaled, unless they are infinite.
    if (!kSame<T, double> && sum == infinity<double>()) scaled_sum = sum;
  }

  Squares operator+(Squares other) const {
    return {sum + other.sum, scaled_sum + other.scaled_sum};
  }

  void answer(const SurveyCommon& common) const {
    *common.result = sum == infinity<double>() ? sqrt(scaled_sum) / kScale : sqrt(sum);
  }
};

template <class T, class Finding>
void survey_part(const SurveyEntry& entry, Index part, Index tensor, Finding& finding) {
  constexpr int kWidth = 16 / sizeof(T);
  constexpr int kElements = SurveyCommon::kBytesPerBlock / sizeof(T);
  constexpr int kLoads = 4;
  const T* values = static_cast<const T*>(entry.values) + part * kElements;
  const Index left = entry.count - part * kElements;
  const int count = left < kElements ? left : kElements;
  const int vectors = reinterpret_cast<Index>(values) % 16 == 0 ? count / kWidth : 0;
#pragma unroll 1
  for (int first = threadIdx.x; first < vectors; first += kLoads * kTableThreads) {
    // Words, since the compiler takes narrow lanes apart before it issues the next load.
    Vector<unsigned, 4> words[kLoads]{};
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int at = first + i * kTableThreads;
      if (at < vectors) words[i] = load<4>(reinterpret_cast<const unsigned*>(values) + 4 * at);
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      Vector<T, kWidth> loaded;
      memcpy(&loaded, &words[i], sizeof(loaded));
      finding.take(convert_all<Compute<T>>(loaded), tensor);
    }
  }
#pragma unroll 1
  for (int at = vectors * kWidth + threadIdx.x; at < count; at += kTableThreads) {
    finding.take(convert_all<Compute<T>>(load<1>(values + at)), tensor);
  }
}

template <class Finding>
void survey(const Table<SurveyCommon, SurveyEntry>& table) {
  static_assert(sizeof(Finding) <= SurveyCommon::kBytesPerFinding);
  using Type = SurveyEntry::Type;
  const SurveyCommon& common = table.common;
  const int index = table.entry_of(blockIdx.x);
  const SurveyEntry entry = table.entries[index];
  const Index part = blockIdx.x - table.first_blocks[index];
  const Index tensor = common.earlier_tensors + index;
  Finding finding = Finding::none();
  if (entry.type == Type::Half) survey_part<Half>(entry, part, tensor, finding);
  if (entry.type == Type::BFloat) survey_part<BFloat>(entry, part, tensor, finding);
  if (entry.type == Type::Float) survey_part<float>(entry, part, tensor, finding);
  if (entry.type == Type::Double) survey_part<double>(entry, part, tensor, finding);

  const auto add = [](Finding a, Finding b) { return a + b; };
  finding = reduce_block(finding, add);
  const Index blocks = common.earlier_blocks + gridDim.x;
  if (blocks > 1) {
    auto* findings = static_cast<Finding*>(common.findings);
    if (threadIdx.x == 0) findings[common.earlier_blocks + blockIdx.x] = finding;
    if (common.counter == nullptr || !is_last_block(common.counter, gridDim.x)) return;
    finding = Finding::none();
#pragma unroll 4
    for (Index at = threadIdx.x; at < blocks; at += kTableThreads) finding = finding + findings[at];
    finding = reduce_block(finding, add);
  }
  if (threadIdx.x == 0) finding.answer(common);
}

}  // namespace sampan::cuda
