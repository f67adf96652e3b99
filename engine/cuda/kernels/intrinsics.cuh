#pragma once

// The instructions that C++ has no name for. The tests' stand-in for the GPU has its own version of
// this file, and of the CUDA built-ins that kernels use.

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

inline float widen(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

// These round to the nearest, and to even at a tie.

inline Half round_to_half(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

inline Half round_to_half(double value) {
  Half result;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(result.bits) : "d"(value));
  return result;
}

inline BFloat round_to_bfloat(float value) {
  BFloat result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

/// Stores 16 aligned bytes at once. In unrolled loops, NVRTC 13 breaks up a plain assignment.
inline void store_words(unsigned* address, const unsigned (&words)[4]) {
  asm volatile("st.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3])
               : "memory");
}

// A word holds a pair of narrow floats, the first in its low half. These two pass NaN on.

/// Rounds, and turns negative numbers into zero if asked to.
template <bool IsBFloat, bool Rectifies>
unsigned round_pair(float first, float second) {
  unsigned pair;
  if constexpr (IsBFloat && Rectifies) {
    asm("cvt.rn.relu.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else if constexpr (IsBFloat) {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else if constexpr (Rectifies) {
    asm("cvt.rn.relu.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

template <bool IsBFloat>
unsigned smaller_pair(unsigned a, unsigned b) {
  unsigned pair;
  if constexpr (IsBFloat) {
    asm("min.NaN.bf16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
  } else {
    asm("min.NaN.f16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
  }
  return pair;
}

/// Keeps a value in its register, where the compiler would work it out again inside a loop.
inline float pinned(float value) {
  asm volatile("" : "+f"(value));
  return value;
}

}  // namespace sampan::cuda
