#pragma once

#include "engine/cuda/kernels/lines.h"

namespace sampan::cuda {

// Keys are unsigned numbers in the order of the values, with NaN last. Both back ends use them.

template <class Key, class Float>
Key float_key(Float value) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  // Adding zero clears the sign of minus zero.
  const auto bits = __builtin_bit_cast(Key, value + 0);
  // NOLINTNEXTLINE(misc-redundant-expression): NaN differs from itself, and needs no header.
  return value != value ? ~Key{0} : bits ^ ((Key{0} - bits / kSign) | kSign);
}

inline unsigned order_key(float value) { return float_key<unsigned>(value); }
inline unsigned long order_key(double value) { return float_key<unsigned long>(value); }
inline unsigned long order_key(Index value) {
  return static_cast<unsigned long>(value) ^ (1UL << 63U);
}

/// No two entries of a line are equal.
struct alignas(16) SortEntry {
  unsigned long key;
  Index position;
};

/// Merges each `fan` sorted runs of a line into one. A run keeps only its first `count` entries.
struct MergeParameters {
  const void* x;
  /// Null in the first pass, which makes the entries.
  const SortEntry* from;
  /// Null in the last pass, which writes the result.
  SortEntry* to;
  Index* result;
  Lines lines;
  Index count;
  /// All ones for a descending order.
  unsigned long flip;
  Index run;  ///< A power of two, as is `fan`.
  Index fan;
};

struct SearchParameters {
  const void* sorted;
  const void* values;
  Index* result;
  Index count;
  Index length;
  /// How many values search each row.
  Index per_row;
  bool right;

  template <class T>
  void search(Index at) const {
    const T* row = static_cast<const T*>(sorted) + at / per_row * length;
    const auto key = order_key(static_cast<const T*>(values)[at]);
    Index begin = 0;
    for (Index left = length; left > 0; left /= 2) {
      const auto other = order_key(row[begin + left / 2]);
      const bool is_before = right ? other <= key : other < key;
      begin += (left - left / 2) * is_before;
    }
    result[at] = begin;
  }
};

}  // namespace sampan::cuda
