// The functions that elementwise.inc may call, on packs. All follow IEEE for NaN and infinity.

#if defined(SAMPAN_VECTOR_FUNCTIONS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_FUNCTIONS_H
#undef SAMPAN_VECTOR_FUNCTIONS_H
#else
#define SAMPAN_VECTOR_FUNCTIONS_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// For what Highway lacks, and for float64, where the last digit matters more than speed.
template <class T, class Function>
HWY_INLINE Pack<T> lane_by_lane(Pack<T> a, const Function& function) {
  std::array<T, Pack<T>::kLanes> values;
  a.store(values.data());
  for (T& value : values) value = function(value);
  return Pack<T>::load(values.data());
}

template <class T>
HWY_INLINE Pack<T> magnitude(Pack<T> a) {
  return hn::Abs(a.lanes);
}

template <class T>
HWY_INLINE Pack<T> round_down(Pack<T> a) {
  return hn::Floor(a.lanes);
}

HWY_INLINE Pack<std::int64_t> round_down(Pack<std::int64_t> a) { return a; }

HWY_INLINE Pack<float> exponential(Pack<float> a) {
  const Pack<float> bounded = smaller(larger(a, Pack(-110.0F)), Pack(100.0F));
  return select(is_nan(a), a, hn::Exp(Pack<float>::Tag(), bounded.lanes));
}

HWY_INLINE Pack<float> logarithm(Pack<float> a) {
  using Limits = std::numeric_limits<float>;
  const Pack<float> regular =
      select(a < Limits::infinity(), hn::Log(Pack<float>::Tag(), a.lanes), a);
  return select(a > 0, regular, select(a == 0, -Limits::infinity(), Limits::quiet_NaN()));
}

HWY_INLINE Pack<float> hyperbolic_tangent(Pack<float> a) {
  const Pack<float> bounded = smaller(larger(a, Pack(-20.0F)), Pack(20.0F));
  return select(is_nan(a), a, hn::Tanh(Pack<float>::Tag(), bounded.lanes));
}

#define SAMPAN_FROM_LIBM(name, function)                          \
  template <class T>                                              \
  HWY_INLINE Pack<T> name(Pack<T> a) {                            \
    return lane_by_lane(a, [](T x) { return std::function(x); }); \
  }
SAMPAN_FROM_LIBM(exponential, exp)
SAMPAN_FROM_LIBM(logarithm, log)
SAMPAN_FROM_LIBM(hyperbolic_tangent, tanh)
SAMPAN_FROM_LIBM(sine, sin)
SAMPAN_FROM_LIBM(cosine, cos)
SAMPAN_FROM_LIBM(error_function, erf)
#undef SAMPAN_FROM_LIBM

/// Wraps around on overflow. A negative exponent gives the power truncated to an integer.
HWY_INLINE std::int64_t raise(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  auto factor = static_cast<std::uint64_t>(base);
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result *= factor;
    factor *= factor;
  }
  return static_cast<std::int64_t>(result);
}

template <class T>
HWY_INLINE T raise(T base, T exponent) {
  return exponent == 2 ? base * base : std::pow(base, exponent);
}

template <class T>
HWY_INLINE Pack<T> power(Pack<T> a, Pack<T> b) {
  // A square and its gradient are by far the most common.
  if (hn::AllTrue(typename Pack<T>::Tag(), (b == 2).mask)) return a * a;
  if (hn::AllTrue(typename Pack<T>::Tag(), (b == 1).mask)) return a;
  std::array<T, Pack<T>::kLanes> exponents;
  b.store(exponents.data());
  const T* exponent = exponents.data();
  return lane_by_lane(a, [&](T base) HWY_ATTR { return raise(base, *exponent++); });
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
