#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/copies.h"

namespace sampan::cuda {

/// Shared memory has the shorter axis innermost: its length is mostly odd, which spreads the long
/// side's accesses over the banks.
inline unsigned turned(const CopyEntry& entry, unsigned position) {
  const unsigned start = entry.matrix.divide(position) * entry.matrix.value;
  const unsigned line = entry.longer.divide(position - start);
  return start + (position - start - line * entry.longer.value) * entry.shorter + line;
}

template <class From, class To>
void gathered_copies(const Table<CopiesCommon, CopyEntry>& table) {
  constexpr int kWidth = CopiesCommon::kWidth;
  constexpr int kRounds = CopiesCommon::kRounds;
  using Kept = typename Either<(sizeof(To) < sizeof(From)), To, From>::Type;
  alignas(16) __shared__ Kept kept[CopiesCommon::kElementsPerBlock];

  const int index = table.entry_of(blockIdx.x);
  const CopyEntry entry = table.entries[index];
  const unsigned first = (blockIdx.x - table.first_blocks[index]) * entry.per_block;
  const unsigned left = entry.count - first;
  const unsigned count = left < entry.per_block ? left : entry.per_block;
  const From* source = static_cast<const From*>(entry.source) + first;
  To* target = static_cast<To*>(entry.target) + first;
  const bool turns_source = entry.long_side == CopyEntry::Long::Source;
  const bool turns_target = entry.long_side == CopyEntry::Long::Target;
  const auto position = [](int round) { return (round * kTableThreads + threadIdx.x) * kWidth; };
  const unsigned odd = count / kWidth * kWidth + threadIdx.x;

  Vector<From, kWidth> loaded[kRounds] = {};
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    if (position(round) + kWidth <= count) loaded[round] = load<kWidth>(source + position(round));
  }
  if (odd < count) kept[turns_source ? turned(entry, odd) : odd] = convert<Kept>(source[odd]);
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const unsigned at = position(round);
    if (at + kWidth > count) continue;
    const auto values = convert_all<Kept>(loaded[round]);
    if (turns_source) {
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) kept[turned(entry, at + lane)] = values[lane];
    } else {
      store(kept + at, values);
    }
  }
  __syncthreads();

#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const unsigned at = position(round);
    if (at + kWidth > count) continue;
    Vector<Kept, kWidth> values;
    if (turns_target) {
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) values[lane] = kept[turned(entry, at + lane)];
    } else {
      values = load<kWidth>(kept + at);
    }
    store(target + at, convert_all<To>(values));
  }
  if (odd < count) target[odd] = convert<To>(kept[turns_target ? turned(entry, odd) : odd]);
}

}  // namespace sampan::cuda
