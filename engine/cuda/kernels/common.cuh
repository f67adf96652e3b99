#pragma once

// What the kernels share.

#include "engine/cuda/kernels/intrinsics.cuh"

/// The entry point that `Program` adds.
#define SAMPAN_KERNEL(name, threads, blocks, ...)                                           \
  extern "C" __global__ void __launch_bounds__(threads, blocks)                             \
      name(const __grid_constant__ ParametersOf<decltype(&__VA_ARGS__)>::Type parameters) { \
    __VA_ARGS__(parameters);                                                                \
  }

namespace sampan::cuda {

template <class Function>
struct ParametersOf;
template <class Parameters>
struct ParametersOf<void (*)(const Parameters&)> {
  using Type = Parameters;
};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <bool Condition, class A, class B>
struct Either {
  using Type = B;
};
template <class A, class B>
struct Either<true, A, B> {
  using Type = A;
};

template <class T>
inline constexpr bool kIsNarrowFloat = kSame<T, Half> || kSame<T, BFloat>;
template <class T>
inline constexpr bool kIsFloat = kIsNarrowFloat<T> || kSame<T, float> || kSame<T, double>;

/// As the host's `compute_type`.
template <class T>
using Compute =
    typename Either<kIsNarrowFloat<T>, float, typename Either<kIsFloat<T>, T, Index>::Type>::Type;

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

template <class T>
T infinity() {
  return __uint_as_float(0x7F800000);
}

template <class T>
inline constexpr T kHighest = T(-1) > 0 ? T(-1) : T((1UL << (8 * sizeof(T) - 1)) - 1);
template <class T>
inline constexpr T kLowest = T(-1) > 0 ? T(0) : T(-kHighest<T> - 1);

/// Rounding a double to the odd float first keeps the second rounding from going the wrong way.
inline BFloat round_to_bfloat(double value) {
  const auto single = static_cast<float>(value);
  unsigned bits = __float_as_uint(single);
  if (single != value && value == value) bits = (fabs(single) > fabs(value) ? bits - 1 : bits) | 1;
  return round_to_bfloat(__uint_as_float(bits));
}

/// Casts as the CPU does: a float saturates as an integer, and NaN becomes zero.
template <class To, class From>
To convert(From value) {
  using Exact = typename Either<kSame<From, float>, float, double>::Type;
  if constexpr (kSame<To, From>) {
    return value;
  } else if constexpr (kSame<From, Flag>) {
    return convert<To>(static_cast<unsigned char>(value.byte != 0));
  } else if constexpr (kSame<From, Half>) {
    return convert<To>(widen(value));
  } else if constexpr (kSame<From, BFloat>) {
    return convert<To>(__uint_as_float(static_cast<unsigned>(value.bits) << 16));
  } else if constexpr (kSame<To, Flag>) {
    return {static_cast<unsigned char>(value != 0)};
  } else if constexpr (kSame<To, Half>) {
    return round_to_half(static_cast<Exact>(value));
  } else if constexpr (kSame<To, BFloat>) {
    return round_to_bfloat(static_cast<Exact>(value));
  } else if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    if (value >= static_cast<From>(kHighest<To>)) return kHighest<To>;
    if (value > static_cast<From>(kLowest<To>)) return static_cast<To>(value);
    return value < 0 ? kLowest<To> : 0;
  } else {
    return static_cast<To>(value);
  }
}

/// Neighbouring elements that move as one, from an address that is a multiple of the alignment.
template <class T, int Width>
struct alignas(sizeof(T) * Width < 16 ? sizeof(T) * Width : 16) Vector {
  T lanes[Width];

  T& operator[](int lane) { return lanes[lane]; }
  const T& operator[](int lane) const { return lanes[lane]; }
};

template <int Width, class T>
Vector<T, Width> load(const T* address) {
  return *reinterpret_cast<const Vector<T, Width>*>(address);
}

template <class T, int Width>
void store(T* address, const Vector<T, Width>& values) {
  if constexpr (sizeof(values) % 16 == 0) {
    unsigned words[sizeof(values) / 16][4];
    memcpy(words, &values, sizeof(values));
#pragma unroll
    for (unsigned i = 0; i < sizeof(values) / 16; ++i) {
      store_words(reinterpret_cast<unsigned*>(address) + 4 * i, words[i]);
    }
  } else {
    *reinterpret_cast<Vector<T, Width>*>(address) = values;
  }
}

template <class To, class From, int Width>
Vector<To, Width> convert_all(const Vector<From, Width>& values) {
  Vector<To, Width> result;
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) result[lane] = convert<To>(values[lane]);
  return result;
}

inline Index thread_in_grid() { return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; }
inline Index threads_in_grid() { return static_cast<Index>(gridDim.x) * blockDim.x; }

/// The value of the lane whose number differs by `mask`. The whole warp must call it.
template <class T>
T exchange(T value, int mask) {
  unsigned words[sizeof(T) / 4];
  static_assert(sizeof(words) == sizeof(T));
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) word = __shfl_xor_sync(kAllLanes, word, mask);
  memcpy(&value, words, sizeof(T));
  return value;
}

/// Every lane gets the result, if `combine` commutes.
template <class T, class Combine>
T reduce_warp(T value, const Combine& combine) {
#pragma unroll
  for (int mask = kWarp / 2; mask > 0; mask /= 2) value = combine(value, exchange(value, mask));
  return value;
}

/// Every thread gets the result. The block must be whole warps, and all of it must call this.
template <class T, class Combine>
T reduce_block(T value, const Combine& combine) {
  __shared__ T of_warps[kWarp];
  value = reduce_warp(value, combine);
  __syncthreads();
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

/// True in the last of `blocks` to get here, which then sees what the others wrote. That lets one
/// launch finish a sum in a fixed order. All of the block must call it.
inline bool is_last_block(unsigned* counter, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicInc(counter, blocks - 1) == blocks - 1;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}

/// Raises the fault flag, unless it is up already. Returns whether this call raised it.
inline bool report_fault(const FaultSlot& fault, Index value) {
  if (atomicExch(reinterpret_cast<unsigned long long*>(fault.words), 1ULL) != 0) return false;
  fault.words[1] = fault.origin;
  fault.words[2] = value;
  return true;
}

}  // namespace sampan::cuda
