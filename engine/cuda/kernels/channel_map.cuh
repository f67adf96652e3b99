#pragma once

// A map and its activation, as engine/ops/convolution.h describes them. A kernel that computes a
// value again must get the same bits, so all of them use these expressions.

#include "engine/cuda/kernels/channel_map.h"
#include "engine/cuda/kernels/common.cuh"

namespace sampan::cuda {

/// Elements as they were loaded. Narrow ones stay two to a register, and nothing waits for the
/// load, until `widened`.
template <class T, int Width>
struct Loaded {
  static constexpr int kPerWord = kIsNarrowFloat<T> && Width > 1 ? 2 : 1;
  using Word = typename Either<kPerWord == 2, unsigned, T>::Type;

  static Loaded from(const void* array, Index at) {
    return {
        load<Width / kPerWord>(reinterpret_cast<const Word*>(static_cast<const T*>(array) + at))};
  }

  Vector<Compute<T>, Width> widened() const {
    Vector<Compute<T>, Width> values;
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const Word word = words[lane / kPerWord];
      if constexpr (kPerWord == 1) {
        values[lane] = convert<Compute<T>>(word);
      } else if constexpr (kSame<T, BFloat>) {
        values[lane] = __uint_as_float(lane % 2 == 0 ? word << 16 : word & 0xFFFF0000);
      } else {
        values[lane] = widen(Half{static_cast<unsigned short>(word >> lane % 2 * 16)});
      }
    }
    return values;
  }

  Vector<Word, Width / kPerWord> words;
};

template <class T, class A, int Width>
void store_as(void* array, Index at, const Vector<A, Width>& values) {
  store(static_cast<T*>(array) + at, convert_all<T>(values));
}

/// What a store as T and a load would leave of a value.
template <class T>
Compute<T> as_stored(Compute<T> value) {
  return convert<Compute<T>>(convert<T>(value));
}

template <class A, int Width>
Vector<A, Width> of_channels(const void* array, Index channel) {
  return load<Width>(static_cast<const A*>(array) + channel);
}

/// The map of some neighbouring channels.
template <class A, int Width>
struct ChannelMap {
  static ChannelMap from(const ChannelArrays& arrays, Index channel) {
    return {of_channels<A, Width>(arrays.centre, channel),
            of_channels<A, Width>(arrays.scale, channel),
            of_channels<A, Width>(arrays.shift, channel)};
  }

  A operator()(A x, int lane) const { return fma(x - centre[lane], scale[lane], shift[lane]); }

  Vector<A, Width> centre, scale, shift;
};

/// The activation with this number, on values that have yet to be rounded to T. Its bounds are the
/// last numbers that round to 0 and 6, so it acts as if they had been.
template <class T, int Number>
struct Gate {
  using A = Compute<T>;
  static constexpr A kLow = kSame<T, Half> ? 0x1p-25 : kSame<T, BFloat> ? 0x1p-134 : 0;
  static constexpr A kHigh = 6 - (kSame<T, Half> ? 0x1p-9 : kSame<T, BFloat> ? 0x1p-6 : 0);

  static A activate(A x) {
    if constexpr (Number == 2) x = x >= kHigh ? 6 : x;
    return Number != 0 && x <= kLow ? 0 : x;
  }

  /// Whether a gradient passes, given either the input or the output.
  static bool is_open(A x) { return Number == 0 || (x > kLow && (Number == 1 || x < kHigh)); }
};

}  // namespace sampan::cuda
