#pragma once

// What the expressions of engine/ops/elementwise.inc may use.

#include "engine/cuda/kernels/common.cuh"
#include "engine/ops/scalar_functions.h"

namespace sampan::cuda {

/// An integer that wraps around on overflow.
struct Wrapping {
  using Bits = unsigned long;

  Wrapping(Index value) : value(value) {}
  operator Index() const { return value; }

  Wrapping operator-() const { return -Bits(value); }
  template <class T>
  Wrapping operator+(T other) const {
    return Bits(value) + Bits(Index(other));
  }
  template <class T>
  Wrapping operator-(T other) const {
    return Bits(value) - Bits(Index(other));
  }
  template <class T>
  Wrapping operator*(T other) const {
    return Bits(value) * Bits(Index(other));
  }

  Index value;
};

/// For one of the three compute types.
template <class T>
struct Functions {
  using Number = typename Either<kIsFloat<T>, T, Wrapping>::Type;

  static Number select(bool test, Number yes, Number no) { return test ? yes : no; }
  // These two pass NaN on.
  static Number larger(Number a, Number b) { return a != a || a > b ? a : b; }
  static Number smaller(Number a, Number b) { return a != a || a < b ? a : b; }

#define SAMPAN_SCALAR(name, function)                                     \
  template <class... Numbers>                                             \
  static Number name(Numbers... operands) {                               \
    return static_cast<T>(scalar::function(static_cast<T>(operands)...)); \
  }
  SAMPAN_SCALAR_FUNCTIONS(SAMPAN_SCALAR)
  SAMPAN_SCALAR(root, sqrt)
  SAMPAN_SCALAR(exponential, exp)
  SAMPAN_SCALAR(exponential_less_one, expm1)
  SAMPAN_SCALAR(logarithm, log)
  SAMPAN_SCALAR(logarithm_one_plus, log1p)
  SAMPAN_SCALAR(hyperbolic_tangent, tanh)
  SAMPAN_SCALAR(sine, sin)
  SAMPAN_SCALAR(cosine, cos)
  SAMPAN_SCALAR(error_function, erf)
  SAMPAN_SCALAR(error_complement, erfc)
  SAMPAN_SCALAR(with_sign_of, copysign)
#undef SAMPAN_SCALAR

  static Index bits_and(Index a, Index b) { return a & b; }
  static Index bits_or(Index a, Index b) { return a | b; }
  static Index bits_xor(Index a, Index b) { return a ^ b; }

  static Number magnitude(Number a) {
    if constexpr (kIsFloat<T>) {
      return fabs(a);
    } else {
      return a < 0 ? -a : a;
    }
  }

  static Number round_down(Number a) {
    if constexpr (kIsFloat<T>) {
      return floor(a);
    } else {
      return a;
    }
  }

  static Number round_nearest(Number a) {
    if constexpr (kIsFloat<T>) {
      return rint(a);
    } else {
      return a;
    }
  }

  /// With integers, a negative exponent gives the power truncated to an integer.
  static Number power(Number base, Number exponent) {
    if constexpr (kIsFloat<T>) {
      if (exponent == 2) return base * base;
      if (exponent == 3) return base * base * base;
      return exponent == 1 ? base : pow(base, exponent);
    } else {
      if (exponent < 0 && base != 1 && base != -1) return 0;
      Number result = 1;
      for (Wrapping::Bits bits = exponent.value; bits != 0; bits >>= 1) {
        if ((bits & 1) != 0) result = result * base;
        base = base * base;
      }
      return result;
    }
  }
};

}  // namespace sampan::cuda
