// The functions that elementwise.inc may call, on packs. All follow IEEE for NaN and infinity.

#if defined(SAMPAN_VECTOR_FUNCTIONS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_FUNCTIONS_H
#undef SAMPAN_VECTOR_FUNCTIONS_H
#else
#define SAMPAN_VECTOR_FUNCTIONS_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <math.h>  // NOLINT(modernize-deprecated-headers): it has the overloads for float.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "engine/cpu/vector/pack.h"
#include "engine/ops/scalar_functions.h"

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

template <class T, class Function>
HWY_INLINE Pack<T> lane_by_lane(Pack<T> a, Pack<T> b, const Function& function) {
  std::array<T, Pack<T>::kLanes> others;
  b.store(others.data());
  const T* other = others.data();
  return lane_by_lane(a, [&](T value) HWY_ATTR { return function(value, *other++); });
}

#define SAMPAN_BY_LANE(name, function)                                                     \
  template <class T, class... Rest>                                                        \
  HWY_INLINE Pack<T> name(Pack<T> a, Rest... rest) {                                       \
    return lane_by_lane(a, Pack<T>(rest)...,                                               \
                        [](auto... x) { return static_cast<T>(scalar::function(x...)); }); \
  }
SAMPAN_SCALAR_FUNCTIONS(SAMPAN_BY_LANE)
// Below, these have faster forms for float32.
SAMPAN_BY_LANE(exponential, exp)
SAMPAN_BY_LANE(exponential_less_one, expm1)
SAMPAN_BY_LANE(logarithm, log)
SAMPAN_BY_LANE(logarithm_one_plus, log1p)
SAMPAN_BY_LANE(hyperbolic_tangent, tanh)
SAMPAN_BY_LANE(sine, sin)
SAMPAN_BY_LANE(cosine, cos)
SAMPAN_BY_LANE(error_function, erf)
SAMPAN_BY_LANE(error_complement, erfc)
#undef SAMPAN_BY_LANE

#define SAMPAN_FROM_HIGHWAY(name, function)       \
  template <class T>                              \
  HWY_INLINE Pack<T> name(Pack<T> a, Pack<T> b) { \
    return hn::function(a.lanes, b.lanes);        \
  }
SAMPAN_FROM_HIGHWAY(with_sign_of, CopySign)
SAMPAN_FROM_HIGHWAY(bits_and, And)
SAMPAN_FROM_HIGHWAY(bits_or, Or)
SAMPAN_FROM_HIGHWAY(bits_xor, Xor)
#undef SAMPAN_FROM_HIGHWAY

template <class T>
HWY_INLINE Pack<T> magnitude(Pack<T> a) {
  return hn::Abs(a.lanes);
}

template <class T>
HWY_INLINE Pack<T> round_down(Pack<T> a) {
  return hn::Floor(a.lanes);
}

HWY_INLINE Pack<std::int64_t> round_down(Pack<std::int64_t> a) { return a; }

/// Halves go to the even neighbour.
template <class T>
HWY_INLINE Pack<T> round_nearest(Pack<T> a) {
  return hn::Round(a.lanes);
}

HWY_INLINE Pack<std::int64_t> round_nearest(Pack<std::int64_t> a) { return a; }

HWY_INLINE Pack<float> fused(Pack<float> a, Pack<float> b, Pack<float> c) {
  return hn::MulAdd(a.lanes, b.lanes, c.lanes);
}

/// Evaluates a polynomial, from its constant up, in pairs of terms that do not wait for each other.
template <std::size_t Count>
HWY_INLINE Pack<float> polynomial(Pack<float> x, const std::array<Pack<float>, Count>& terms) {
  if constexpr (Count == 1) {
    return terms[0];
  } else {
    std::array<Pack<float>, (Count + 1) / 2> pairs{};
    pairs.back() = terms.back();
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < Count / 2; ++i) pairs[i] = fused(terms[2 * i + 1], x, terms[2 * i]);
    return polynomial(x * x, pairs);
  }
}

/// 2^n * exp(r), with a minimax fit for |r| <= log(2) / 2. It is within about one step of float32.
HWY_INLINE Pack<float> exponential(Pack<float> a) {
  const Pack<float>::Tag tag;
  const Pack<std::int32_t>::Tag whole;
  const Pack<float> x = hn::Min(hn::Max(a.lanes, Pack(-110.0F).lanes), Pack(100.0F).lanes);
  // The sum has no bits for a fraction, and n + 254 in its last ones.
  constexpr float kRounder = 0x1.8p23F + 254;
  const Pack<float> sum = fused(x, std::numbers::log2e_v<float>, kRounder);
  const Pack<float> n = sum - kRounder;
  const Pack<float> r = fused(n, 2.12194440e-4F, fused(n, -0.693359375F, x));
  const Pack<float> curve =
      polynomial<5>(r, {0.49999994F, 0.166665211F, 0.041668389F, 0.00836873613F, 0.00138145592F});
  // 2^n is two factors, since it may be out of range where the result is not.
  const auto both = hn::BitCast(whole, sum.lanes);
  const auto half = hn::ShiftRight<1>(both);
  const Pack<float> first = hn::BitCast(tag, hn::ShiftLeft<23>(half));
  const Pack<float> second = hn::BitCast(tag, hn::ShiftLeft<23>(hn::Sub(both, half)));
  return nan_if_either(a, a, fused(fused(r * r, curve, r), first, first) * second);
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

HWY_INLINE Pack<float> exponential_less_one(Pack<float> a) {
  const Pack<float> bounded = smaller(larger(a, Pack(-20.0F)), Pack(100.0F));
  return select(is_nan(a), a, hn::Expm1(Pack<float>::Tag(), bounded.lanes));
}

/// The quotient undoes the rounding of the sum.
HWY_INLINE Pack<float> logarithm_one_plus(Pack<float> a) {
  const Pack<float> sum = a + 1;
  return select(sum == 1, a, logarithm(sum) * select(sum == a, 1, a / (sum - 1)));
}

/// Highway reduces only moderate angles accurately, so libm gets the others.
template <class Exact>
HWY_INLINE Pack<float> periodic(Pack<float> a, Pack<float> fast, const Exact& exact) {
  const Test<float> is_moderate = magnitude(a) < 30000;
  if (hn::AllTrue(Pack<float>::Tag(), is_moderate.mask)) return fast;
  return select(is_moderate, fast, lane_by_lane(a, exact));
}

HWY_INLINE Pack<float> sine(Pack<float> a) {
  return periodic(a, hn::Sin(Pack<float>::Tag(), a.lanes), [](float x) { return std::sin(x); });
}

HWY_INLINE Pack<float> cosine(Pack<float> a) {
  return periodic(a, hn::Cos(Pack<float>::Tag(), a.lanes), [](float x) { return std::cos(x); });
}

/// log(erfc(|a|)), from a least-squares fit on [0, 4]. Beyond that, erfc is below float32's step.
HWY_INLINE Pack<float> log_error_complement(Pack<float> a) {
  const Pack<float> size = magnitude(a);
  const Pack<float> bounded = hn::Min(size.lanes, Pack(4.0F).lanes);
  const Pack<float> rest =
      polynomial<8>(bounded, {-0.102782092F, 0.0191670076F, 0.000146203905F, -0.00167570073F,
                              0.00066059405F, -0.000138584247F, 1.59611534e-05F, -7.89776191e-07F});
  const Pack<float> sum =
      fused(rest, bounded * bounded, fused(bounded, -0.63661897F, -1.12837918F));
  return sum * select(size > 4, size * size * 0.25F, size);
}

HWY_INLINE Pack<float> error_function(Pack<float> a) {
  return with_sign_of(exponential_less_one(log_error_complement(a)), a);
}

HWY_INLINE Pack<float> error_complement(Pack<float> a) {
  const Pack<float> tail = exponential(log_error_complement(a));
  return select(a < 0, Pack(2.0F) - tail, tail);
}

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
  if (exponent == 3) return base * base * base;
  return exponent == 2 ? base * base : std::pow(base, exponent);
}

/// For a positive base. exp(b * log(a)) needs float64 to give every digit of float32.
HWY_INLINE Pack<float> regular_power(Pack<float> a, Pack<float> b) {
  const Pack<float>::Tag tag;
  const Pack<double>::Tag wide;
  if (hn::AllTrue(tag, (b == 0.5F).mask)) return root(a);
  const auto in_float64 = [&](auto base, auto exponent) SAMPAN_INLINE {
    const auto product = hn::Mul(exponent, hn::Log(wide, base));
    const auto bounded = hn::Clamp(product, hn::Set(wide, -110), hn::Set(wide, 100));
    return hn::DemoteTo(hn::Half<Pack<float>::Tag>(), hn::Exp(wide, bounded));
  };
  const auto upper =
      in_float64(hn::PromoteUpperTo(wide, a.lanes), hn::PromoteUpperTo(wide, b.lanes));
  const auto lower =
      in_float64(hn::PromoteLowerTo(wide, a.lanes), hn::PromoteLowerTo(wide, b.lanes));
  return select(b == 0.5F, root(a), hn::Combine(tag, upper, lower));
}

/// No lane's result depends on the way that its neighbours make the pack take.
template <class T>
HWY_NOINLINE Pack<T> any_power(Pack<T> a, Pack<T> b) {
  const auto by_lane = [&]() SAMPAN_INLINE {
    return lane_by_lane(a, b, [](T base, T exponent) HWY_ATTR { return raise(base, exponent); });
  };
  if constexpr (std::is_same_v<T, float>) {
    const auto is_sound = hn::And(hn::IsFinite((a * b).lanes), (a > 0).mask);
    const Test<T> is_regular{hn::AndNot(hn::Or((b == 2).mask, (b == 3).mask), is_sound)};
    const Pack<T> regular = regular_power(a, b);
    if (hn::AllTrue(typename Pack<T>::Tag(), is_regular.mask)) return regular;
    return select(is_regular, regular, by_lane());
  } else {
    return by_lane();
  }
}

template <class T>
HWY_INLINE Pack<T> power(Pack<T> a, Pack<T> b) {
  // Squares, cubes and their gradients are by far the most common.
  if (hn::AllTrue(typename Pack<T>::Tag(), (b == 2).mask)) [[likely]]
    return a * a;
  if (hn::AllTrue(typename Pack<T>::Tag(), (b == 1).mask)) return a;
  if (hn::AllTrue(typename Pack<T>::Tag(), (b == 3).mask)) return a * a * a;
  return any_power(a, b);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
