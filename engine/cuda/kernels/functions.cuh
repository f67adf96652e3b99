#pragma once

// What the expressions of engine/ops/elementwise.inc may use.

#include "engine/cuda/kernels/common.cuh"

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

  static Number root(Number a) { return sqrt(a); }
  static Number exponential(Number a) { return exp(a); }
  static Number logarithm(Number a) { return log(a); }
  static Number hyperbolic_tangent(Number a) { return tanh(a); }
  static Number sine(Number a) { return sin(a); }
  static Number cosine(Number a) { return cos(a); }
  static Number error_function(Number a) { return erf(a); }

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

  /// With integers, a negative exponent gives the power truncated to an integer.
  static Number power(Number base, Number exponent) {
    if constexpr (kIsFloat<T>) {
      if (exponent == 2) return base * base;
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
