// A vector of the widest size that the instruction set has, with a number's operators. Highway
// compiles each includer once per instruction set, so the guard below toggles.

#if defined(SAMPAN_VECTOR_PACK_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_PACK_H
#undef SAMPAN_VECTOR_PACK_H
#else
#define SAMPAN_VECTOR_PACK_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The result of comparing packs. As a number, each lane is one or zero.
template <class T>
struct Test {
  hn::Mask<hn::ScalableTag<T>> mask;
};

template <class T>
struct Pack {
  using Tag = hn::ScalableTag<T>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

  HWY_INLINE Pack() : lanes(hn::Zero(Tag())) {}
  HWY_INLINE Pack(hn::Vec<Tag> lanes) : lanes(lanes) {}
  HWY_INLINE Pack(T number) : lanes(hn::Set(Tag(), number)) {}
  HWY_INLINE Pack(Test<T> test) : lanes(hn::IfThenElseZero(test.mask, hn::Set(Tag(), T{1}))) {}

  /// Reads at most `count` elements. The other lanes are zero.
  static HWY_INLINE Pack load(const T* from, std::int64_t count = kLanes) {
    return count >= kLanes ? hn::LoadU(Tag(), from) : hn::LoadN(Tag(), from, count);
  }
  HWY_INLINE void store(T* to, std::int64_t count = kLanes) const {
    count >= kLanes ? hn::StoreU(lanes, Tag(), to) : hn::StoreN(lanes, Tag(), to, count);
  }
  static HWY_INLINE Test<T> first(std::int64_t count) {
    return {hn::FirstN(Tag(), count < kLanes ? count : kLanes)};
  }

  HWY_INLINE Pack operator-() const { return hn::Neg(lanes); }
  HWY_INLINE Pack operator+(Pack other) const { return hn::Add(lanes, other.lanes); }
  HWY_INLINE Pack operator-(Pack other) const { return hn::Sub(lanes, other.lanes); }
  HWY_INLINE Pack operator*(Pack other) const { return hn::Mul(lanes, other.lanes); }
  HWY_INLINE Pack operator/(Pack other) const { return hn::Div(lanes, other.lanes); }
  HWY_INLINE Test<T> operator==(Pack other) const { return {hn::Eq(lanes, other.lanes)}; }
  HWY_INLINE Test<T> operator!=(Pack other) const { return {hn::Not((*this == other).mask)}; }
  HWY_INLINE Test<T> operator<(Pack other) const { return {hn::Lt(lanes, other.lanes)}; }
  HWY_INLINE Test<T> operator<=(Pack other) const { return {hn::Le(lanes, other.lanes)}; }
  HWY_INLINE Test<T> operator>(Pack other) const { return other < *this; }
  HWY_INLINE Test<T> operator>=(Pack other) const { return other <= *this; }

  hn::Vec<Tag> lanes;
};

template <class T>
HWY_INLINE Pack<T> operator+(std::type_identity_t<T> number, Pack<T> pack) {
  return Pack<T>(number) + pack;
}

template <class T>
HWY_INLINE Pack<T> operator/(std::type_identity_t<T> number, Pack<T> pack) {
  return Pack<T>(number) / pack;
}

template <class T, class Yes, class No>
HWY_INLINE Pack<T> select(Test<T> test, Yes yes, No no) {
  return hn::IfThenElse(test.mask, Pack<T>(yes).lanes, Pack<T>(no).lanes);
}

template <class T>
HWY_INLINE Test<T> is_nan(Pack<T> a) {
  const Pack<T> same = a;
  return a != same;
}

/// A lane with all its bits set is NaN.
template <class T>
HWY_INLINE Pack<T> nan_if_either(Pack<T> a, Pack<T> b, Pack<T> otherwise) {
  if constexpr (std::is_integral_v<T>) {
    return otherwise;
  } else {
    const auto spoilt = hn::VecFromMask(typename Pack<T>::Tag(), hn::IsEitherNaN(a.lanes, b.lanes));
    return hn::Or(otherwise.lanes, spoilt);
  }
}

/// These two pass NaN on.
template <class T>
HWY_INLINE Pack<T> larger(Pack<T> a, Pack<T> b) {
  return nan_if_either<T>(a, b, hn::Max(a.lanes, b.lanes));
}

template <class T>
HWY_INLINE Pack<T> smaller(Pack<T> a, Pack<T> b) {
  return nan_if_either<T>(a, b, hn::Min(a.lanes, b.lanes));
}

template <class T>
HWY_INLINE Pack<T> root(Pack<T> a) {
  return hn::Sqrt(a.lanes);
}

template <class T>
HWY_INLINE T sum_of_lanes(Pack<T> a) {
  return hn::ReduceSum(typename Pack<T>::Tag(), a.lanes);
}

/// Element j of row i becomes element i of row j.
template <class T>
HWY_INLINE void transpose(std::array<Pack<T>, Pack<T>::kLanes>& rows) {
  constexpr std::int64_t kLanes = Pack<T>::kLanes;
  const typename Pack<T>::Tag tag;
  HWY_UNROLL(4)
  for (std::int64_t round = 1; round < kLanes; round *= 2) {
    const auto old = rows;
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      rows[2 * i] = hn::InterleaveWholeLower(tag, old[i].lanes, old[i + kLanes / 2].lanes);
      rows[2 * i + 1] = hn::InterleaveWholeUpper(tag, old[i].lanes, old[i + kLanes / 2].lanes);
    }
  }
}

/// Calls `body(start, length)` for each pack of `count` elements. Only the last can be short.
template <class T, class Body>
HWY_INLINE void for_each_pack(std::int64_t count, const Body& body) {
  std::int64_t start = 0;
  for (; start + Pack<T>::kLanes <= count; start += Pack<T>::kLanes) body(start, Pack<T>::kLanes);
  if (start < count) body(start, count - start);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

/// Marks a lambda that works on packs.
#undef SAMPAN_INLINE
#define SAMPAN_INLINE HWY_ATTR __attribute__((always_inline))

#endif
