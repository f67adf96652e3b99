#pragma once

// Functions of single numbers that neither libm nor CUDA has, for the rows of elementwise.inc. The
// host and NVRTC both compile this file, so it includes nothing: on the host, <math.h> comes first.

namespace sampan::scalar {

// The ops of the same names would hide these.
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::ceil, ::copysign, ::cos, ::cosh,
    ::erf, ::erfc, ::exp, ::expm1, ::floor, ::hypot, ::lgamma, ::log, ::log10, ::log1p, ::log2,
    ::logb, ::nextafter, ::pow, ::sin, ::sinh, ::sqrt, ::tan, ::tanh;

using Whole = long;
using Bits = unsigned long;

inline constexpr double kPi = 3.141592653589793;

inline double infinite() { return -log(0.0); }
inline double undefined() { return sqrt(-1.0); }

/// These have Python's signs. An integer divisor of zero gives zero, and overflow wraps around.
inline Whole modulo(Whole a, Whole b) {
  if (b == 0 || b == -1) return 0;
  const Whole rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline Whole floor_quotient(Whole a, Whole b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<Whole>(0 - static_cast<Bits>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <class Real>
Real modulo(Real a, Real b) {
  const auto rest = static_cast<Real>(fmod(a, b));
  if (rest == 0) return static_cast<Real>(copysign(rest, b));
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class Real>
Real floor_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const auto rest = static_cast<Real>(fmod(a, b));
  const Real quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return static_cast<Real>(quotient == 0 ? copysign(quotient, a / b) : rint(quotient));
}

inline Whole common_divisor(Whole a, Whole b) {
  while (b != 0) {
    const Whole rest = b == -1 ? 0 : a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? floor_quotient(a, Whole{-1}) : a;
}

/// A count outside [0, 64) shifts every bit out.
inline Whole shifted_left(Whole a, Whole count) {
  return static_cast<Bits>(count) < 64 ? static_cast<Whole>(static_cast<Bits>(a) << count) : 0;
}

inline Whole shifted_right(Whole a, Whole count) {
  return a >> (static_cast<Bits>(count) < 64 ? count : 63);
}

/// Halley's method, from a guess that has three digits.
inline double inverse_error(double x) {
  const double size = fabs(x);
  if (size == 1) return x * infinite();
  const double logarithm = log1p(-size * size);
  const double middle = 4.33 + logarithm / 2;
  double y = sqrt(sqrt(middle * middle - logarithm / 0.147) - middle);
  for (int round = 0; round < 3; ++round) {
    const double excess = size < 0.5 ? erf(y) - size : (1 - size) - erfc(y);
    y -= excess / (2 / sqrt(kPi) * exp(-y * y) + y * excess);
  }
  return copysign(y, x);
}

/// The sum of (x + k)^-s over k >= 0 for a positive x, by Euler and Maclaurin's formula. For
/// s = 1 it leaves out the part that diverges, and so is -digamma(x).
inline double hurwitz_zeta(double s, double x) {
  const auto term = [s](double base) { return s == 1 ? 1 / base : pow(base, -s); };
  double sum = 0;
  for (int k = 0; k < 12; ++k) sum += term(x + k);
  x += 12;
  sum += (s == 1 ? -log(x) : pow(x, 1 - s) / (s - 1)) + term(x) / 2;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): device code has no std::array.
  const double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
  double factor = s * term(x) / (2 * x);
  double order = 2;
  for (const double number : bernoulli) {
    sum += number * factor;
    factor *= (s + order - 1) * (s + order) / ((order + 1) * (order + 2) * x * x);
    order += 2;
  }
  return sum;
}

/// The derivative of digamma of the order n, which is a whole number.
inline double digamma_derivative(double x, double n) {
  const double sign = fmod(n, 2.0) == 0 ? -1 : 1;
  const double scale = n == 0 ? sign : sign * tgamma(n + 1);
  if (!(x <= 0)) return scale * hurwitz_zeta(n + 1, x);
  if (x == floor(x)) {
    if (n > 0) return sign * infinite();
    return x == 0 ? -1 / x : undefined();
  }
  // The terms with negative bases are the difference of two sums over positive ones.
  const double negative = hurwitz_zeta(n + 1, ceil(x) - x) - hurwitz_zeta(n + 1, 1 - x);
  return scale * (hurwitz_zeta(n + 1, x - floor(x)) + sign * negative);
}

/// The modified Bessel function of the order 0 or 1, times exp(-|x|).
inline double scaled_bessel(double x, double order) {
  const double size = fabs(x);
  const bool is_small = size < 20;
  double term = order == 1 && is_small ? size / 2 : 1;
  double sum = term;
  for (int k = 1; k < 40 && fabs(term) > 1e-17 * sum; ++k) {
    term *= is_small ? size * size / (4 * k * (k + order))
                     : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    sum += term;
  }
  const double value = is_small ? sum * exp(-size) : sum / sqrt(2 * kPi * size);
  return order == 1 ? copysign(value, x) : value;
}

inline double bessel(double x, double order) {
  const double half = exp(fabs(x) / 2);
  if (half == infinite()) return order == 1 ? x * half : half;
  return scaled_bessel(x, order) * half * half;
}

/// The share of the gamma function's integral that lies below x, or else above it.
inline double gamma_share(double a, double x, bool is_upper) {
  const auto from_lower = [=](double lower) { return is_upper ? 1 - lower : lower; };
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == infinite()))) return undefined();
  if (a == 0 || x == infinite()) return from_lower(1);
  if (x == 0 || a == infinite()) return from_lower(0);
  if (a > 1e7) {
    // The sums would take sqrt(a) terms, and the cube root is normal to within 1 / a.
    const double score = (cbrt(x / a) - 1 + 1 / (9 * a)) * sqrt(4.5 * a);
    return erfc(is_upper ? score : -score) / 2;
  }
  const double front = exp(a * log(x) - x - lgamma(a));
  if (x < a + 1) {
    double term = 1 / a;
    double sum = term;
    for (int k = 1; term > 1e-17 * sum; ++k) {
      term *= x / (a + k);
      sum += term;
    }
    return from_lower(front * sum);
  }
  // Legendre's continued fraction, by Lentz's method.
  double denominator = x + 1 - a;
  double c = infinite();
  double d = 1 / denominator;
  double fraction = d;
  for (int k = 1; k < 100000 && fabs(c * d - 1) > 3e-16; ++k) {
    denominator += 2;
    d = 1 / (denominator - k * (k - a) * d);
    c = denominator - k * (k - a) / c;
    fraction *= c * d;
  }
  return is_upper ? front * fraction : 1 - front * fraction;
}

inline double lower_gamma(double a, double x) { return gamma_share(a, x, false); }
inline double upper_gamma(double a, double x) { return gamma_share(a, x, true); }

}  // namespace sampan::scalar

/// The functions that every back end applies to one element at a time: the name in
/// elementwise.inc, and the function in `scalar`.
#define SAMPAN_SCALAR_FUNCTIONS(EACH)          \
  EACH(binary_logarithm, log2)                 \
  EACH(decimal_logarithm, log10)               \
  EACH(binary_exponent, logb)                  \
  EACH(tangent, tan)                           \
  EACH(arc_sine, asin)                         \
  EACH(arc_cosine, acos)                       \
  EACH(arc_tangent, atan)                      \
  EACH(angle_of, atan2)                        \
  EACH(hyperbolic_sine, sinh)                  \
  EACH(hyperbolic_cosine, cosh)                \
  EACH(area_sine, asinh)                       \
  EACH(area_cosine, acosh)                     \
  EACH(area_tangent, atanh)                    \
  EACH(hypotenuse, hypot)                      \
  EACH(next_towards, nextafter)                \
  EACH(log_gamma, lgamma)                      \
  EACH(modulo, modulo)                         \
  EACH(floor_quotient, floor_quotient)         \
  EACH(common_divisor, common_divisor)         \
  EACH(shifted_left, shifted_left)             \
  EACH(shifted_right, shifted_right)           \
  EACH(inverse_error, inverse_error)           \
  EACH(digamma_derivative, digamma_derivative) \
  EACH(scaled_bessel, scaled_bessel)           \
  EACH(bessel, bessel)                         \
  EACH(lower_gamma, lower_gamma)               \
  EACH(upper_gamma, upper_gamma)
