// What NVRTC gives a kernel, for the host's compiler. One thread runs at a time.

namespace stand_in {

/// Not zero, to stay out of the zeroed data: all of that is shared memory.
static Machine machine{.thread = {1}};

template <class Function>
struct ParametersOf;
template <class Parameters>
struct ParametersOf<void (*)(const Parameters&)> {
  using Type = Parameters;
};

template <class T>
struct Same {
  using Type = T;
};

/// As in CUDA, not `long`. Floats are left out since their sums would not repeat.
template <class T>
concept Atomic = __is_same(T, int) || __is_same(T, unsigned) || __is_same(T, unsigned long long);

inline int lane() { return machine.thread.x % 32; }

template <class T>
T shuffle(unsigned mask, T value, int source) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  unsigned long word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  __builtin_memcpy(&value, machine.meet_warp(mask, word) + source, sizeof(T));
  return value;
}

template <class T>
T replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

struct Location {
  const char* file;
  unsigned line;
};

}  // namespace stand_in

extern "C" [[gnu::visibility("hidden")]] char __bss_start[], _end[];

#define STAND_IN_KERNEL(name, threads, blocks, ...)                                           \
  using KernelParameters = stand_in::ParametersOf<decltype(&__VA_ARGS__)>::Type;              \
  extern "C" [[gnu::externally_visible]] const stand_in::Module stand_in_module{              \
      #name,                                                                                  \
      threads,                                                                                \
      sizeof(KernelParameters),                                                               \
      [](const void* packed) { __VA_ARGS__(*static_cast<const KernelParameters*>(packed)); }, \
      &stand_in::machine,                                                                     \
      __bss_start,                                                                            \
      _end};

// What -fsanitize=alignment,bounds calls.
#define STAND_IN_HANDLER(name, why)                                                          \
  extern "C" [[gnu::used, gnu::visibility("hidden"), gnu::no_sanitize_undefined]] void name( \
      void* data, void*) {                                                                   \
    const auto* place = static_cast<const stand_in::Location*>(data);                        \
    stand_in::machine.fail(why, place->file, place->line);                                   \
    __builtin_trap();                                                                        \
  }
STAND_IN_HANDLER(__ubsan_handle_type_mismatch_v1_abort, "a misaligned address")
STAND_IN_HANDLER(__ubsan_handle_out_of_bounds_abort, "an index beyond its array")

#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline
#define __noinline__
#define threadIdx (stand_in::machine.thread)
#define blockIdx (stand_in::machine.block)
#define blockDim (stand_in::machine.block_size)
#define gridDim (stand_in::machine.grid_size)
#define memcpy __builtin_memcpy
#define memset __builtin_memset

using size_t = unsigned long;

inline void __threadfence() {}
inline void __threadfence_block() {}
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return stand_in::machine.meet_block(line, vote != 0);
}
inline void __syncthreads(int line = __builtin_LINE()) { __syncthreads_count(0, line); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) != 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return !__syncthreads_or(!vote, line);
}
inline void __syncwarp(unsigned mask = ~0U) { stand_in::machine.meet_warp(mask, 0); }

template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return stand_in::shuffle(mask, +value, (stand_in::lane() & -width) | (source & (width - 1)));
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, (lane ^ bits) / width > lane / width ? lane : lane ^ bits);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, int step, int width = 32) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, lane % width + step < width ? lane + step : lane);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, int step, int width = 32) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, lane % width >= step ? lane - step : lane);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  const unsigned long* votes = stand_in::machine.meet_warp(mask, vote != 0);
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= (votes[lane] & 1) << lane;
  return result & mask;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) == mask; }

#define STAND_IN_ATOMIC(name, result)                          \
  template <stand_in::Atomic T>                                \
  T name(T* address, typename stand_in::Same<T>::Type value) { \
    const T old = *address;                                    \
    return stand_in::replace<T>(address, result);              \
  }
STAND_IN_ATOMIC(atomicAdd, old + value)
STAND_IN_ATOMIC(atomicExch, value)
STAND_IN_ATOMIC(atomicOr, old | value)
STAND_IN_ATOMIC(atomicAnd, old& value)
STAND_IN_ATOMIC(atomicMin, old < value ? old : value)
STAND_IN_ATOMIC(atomicMax, old > value ? old : value)
inline unsigned atomicInc(unsigned* address, unsigned limit) {
  return stand_in::replace(address, *address >= limit ? 0 : *address + 1);
}

/// CUDA has these for numbers, but not for structs of ours.
template <class T>
  requires requires(T value) { value * value; }
T __ldg(const T* address) {
  return *address;
}
#define __ldcg __ldg

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }

#define STAND_IN_MATH(name, parameters, arguments)                                 \
  inline float name parameters(float) { return __builtin_##name##f arguments; }    \
  inline float name##f parameters(float) { return __builtin_##name##f arguments; } \
  inline double name parameters(double) { return __builtin_##name arguments; }
#define STAND_IN_X(T) (T x)
#define STAND_IN_XY(T) (T x, T y)
#define STAND_IN_XYZ(T) (T x, T y, T z)
#define STAND_IN_UNARY(name) STAND_IN_MATH(name, STAND_IN_X, (x))
#define STAND_IN_BINARY(name) STAND_IN_MATH(name, STAND_IN_XY, (x, y))
STAND_IN_UNARY(fabs)
STAND_IN_UNARY(sqrt)
STAND_IN_UNARY(cbrt)
STAND_IN_UNARY(exp)
STAND_IN_UNARY(exp2)
STAND_IN_UNARY(expm1)
STAND_IN_UNARY(log)
STAND_IN_UNARY(log2)
STAND_IN_UNARY(log10)
STAND_IN_UNARY(log1p)
STAND_IN_UNARY(sin)
STAND_IN_UNARY(cos)
STAND_IN_UNARY(tan)
STAND_IN_UNARY(asin)
STAND_IN_UNARY(acos)
STAND_IN_UNARY(atan)
STAND_IN_UNARY(sinh)
STAND_IN_UNARY(cosh)
STAND_IN_UNARY(tanh)
STAND_IN_UNARY(asinh)
STAND_IN_UNARY(acosh)
STAND_IN_UNARY(atanh)
STAND_IN_UNARY(erf)
STAND_IN_UNARY(erfc)
STAND_IN_UNARY(lgamma)
STAND_IN_UNARY(tgamma)
STAND_IN_UNARY(logb)
STAND_IN_UNARY(floor)
STAND_IN_UNARY(ceil)
STAND_IN_UNARY(trunc)
STAND_IN_UNARY(round)
STAND_IN_UNARY(rint)
STAND_IN_UNARY(nearbyint)
STAND_IN_BINARY(pow)
STAND_IN_BINARY(fmod)
STAND_IN_BINARY(fmin)
STAND_IN_BINARY(fmax)
STAND_IN_BINARY(atan2)
STAND_IN_BINARY(copysign)
STAND_IN_BINARY(hypot)
STAND_IN_BINARY(nextafter)
STAND_IN_MATH(fma, STAND_IN_XYZ, (x, y, z))

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __expf(float x) { return exp(x); }
inline float __logf(float x) { return log(x); }
inline float __fdividef(float x, float y) { return x / y; }

template <class T>
bool isnan(T x) {
  return __builtin_isnan(x);
}
template <class T>
bool isinf(T x) {
  return __builtin_isinf(x);
}
template <class T>
bool isfinite(T x) {
  return __builtin_isfinite(x);
}
template <class T>
bool signbit(T x) {
  return __builtin_signbit(x);
}
template <class T>
auto abs(T x) {
  return x <= 0 ? 0 - x : +x;
}

/// As in CUDA, the operands are of one size, and a NaN loses.
template <class A, class B>
  requires(sizeof(+A()) == sizeof(+B()))
auto min(A a, B b) {
  return b < a || a != a ? +b : +a;
}
template <class A, class B>
  requires(sizeof(+A()) == sizeof(+B()))
auto max(A a, B b) {
  return b > a || a != a ? +b : +a;
}
