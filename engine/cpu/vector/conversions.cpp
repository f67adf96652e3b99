#include <cstring>
#include <limits>

#include "engine/cpu/vector/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/conversions.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// A bool as it is stored. Any byte but zero is true.
struct Flag {
  std::uint8_t byte;
};

template <class To, class From>
HWY_INLINE To convert(From value) {
  if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(static_cast<std::uint8_t>(value.byte != 0));
  } else if constexpr (hwy::IsSpecialFloat<From>()) {
    return convert<To>(hwy::ConvertScalarTo<float>(value));
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (hwy::IsSpecialFloat<To>()) {
    using Exact = std::conditional_t<std::is_same_v<From, float>, float, double>;
    return hwy::ConvertScalarTo<To>(static_cast<Exact>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value < 0 ? Limits::min() : 0;
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

/// Converts what the compiler does not vectorise, and returns how many elements that was.
template <class From, class To>
HWY_INLINE std::int64_t convert_packs(const From* from, To* to, std::int64_t count) {
  // Highway's emulation of float16 loses infinity and NaN.
  constexpr bool kHasFloat16 = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX2;
  constexpr bool kNarrows = std::is_same_v<From, float> && std::is_same_v<To, hwy::float16_t>;
  constexpr bool kWidens = std::is_same_v<From, hwy::float16_t> && std::is_same_v<To, float>;
  std::int64_t at = 0;
  if constexpr (kHasFloat16 && (kNarrows || kWidens)) {
    const hn::Rebind<From, Pack<float>::Tag> source;
    const hn::Rebind<To, Pack<float>::Tag> target;
    for (; at + Pack<float>::kLanes <= count; at += Pack<float>::kLanes) {
      if constexpr (kNarrows) {
        hn::StoreU(hn::DemoteTo(target, hn::LoadU(source, from + at)), target, to + at);
      } else {
        hn::StoreU(hn::PromoteTo(target, hn::LoadU(source, from + at)), target, to + at);
      }
    }
  }
  return at;
}

template <class From, class To>
void run_conversion(std::byte* result, const std::byte* a, const std::byte* /*b*/,
                    const std::byte* /*c*/, std::int64_t count) {
  if constexpr (std::is_same_v<From, To>) {
    std::memmove(result, a, count * sizeof(To));
  } else {
    const auto* from = reinterpret_cast<const From*>(a);
    auto* to = reinterpret_cast<To*>(result);
    for (std::int64_t i = convert_packs(from, to, count); i < count; ++i) {
      to[i] = convert<To>(from[i]);
    }
  }
}

template <class T>
constexpr bool kComputes = std::is_floating_point_v<T> || std::is_same_v<T, std::int64_t>;

/// `Types` are in the order of DType.
template <class... Types>
struct Conversions {
  template <class From, class To>
  static Loop between() {
    if constexpr (std::is_same_v<From, To> || kComputes<From> || kComputes<To>) {
      return run_conversion<From, To>;
    }
    return nullptr;
  }

  template <class From>
  static Loop starting_at(DType to) {
    return std::array{between<From, Types>()...}[static_cast<std::size_t>(to)];
  }

  static Loop find(DType from, DType to) {
    return std::array{starting_at<Types>(to)...}[static_cast<std::size_t>(from)];
  }
};

Loop find_conversion(DType from, DType to) {
  return Conversions<Flag, std::uint8_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                     hwy::float16_t, hwy::bfloat16_t, float, double>::find(from, to);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(find_conversion);

Loop conversion_loop(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(find_conversion)(from, to);
}

}  // namespace sampan::cpu
#endif
