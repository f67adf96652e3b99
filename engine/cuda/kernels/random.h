#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

struct UniformParameters {
  /// The seed and the counter.
  const unsigned long* state;
  void* result;
  Index count;
};

/// Sixteen bytes of uniform numbers in [0, 1). Both back ends draw them here.
template <class T>
struct UniformGroup {
  static constexpr int kSize = 16 / sizeof(T);

  /// Philox 4x32-10 (Salmon et al., 2011), keyed by the seed. Its counter is the group's position
  /// and then the op's counter. Inlined, so that the CPU's loops over groups become vector code.
  __attribute__((always_inline)) static void draw(unsigned long seed, unsigned long counter,
                                                  unsigned long group, T* values) {
    unsigned words[]{low(group), high(group), low(counter), high(counter)};
    rounds<0>(seed, words);
    for (int i = 0; i < kSize; ++i) {
      if constexpr (kSize == 4) {
        values[i] = static_cast<T>(static_cast<int>(words[i] >> 8U)) * 0x1p-24F;
      } else {
        const auto bits = static_cast<unsigned long>(words[2 * i]) << 32U | words[2 * i + 1];
        values[i] = static_cast<T>(bits >> 11U) * 0x1p-53;
      }
    }
  }

 private:
  static unsigned low(unsigned long bits) { return static_cast<unsigned>(bits); }
  static unsigned high(unsigned long bits) { return low(bits >> 32U); }

  /// Unrolled by recursion, which needs no compiler's own pragma.
  template <unsigned Round>
  __attribute__((always_inline)) static void rounds(unsigned long seed, unsigned* words) {
    const unsigned long first = 0xD2511F53UL * words[0];
    const unsigned long second = 0xCD9E8D57UL * words[2];
    words[0] = high(second) ^ words[1] ^ (low(seed) + Round * 0x9E3779B9U);
    words[1] = low(second);
    words[2] = high(first) ^ words[3] ^ (high(seed) + Round * 0xBB67AE85U);
    words[3] = low(first);
    if constexpr (Round < 9) rounds<Round + 1>(seed, words);
  }
};

}  // namespace sampan::cuda
