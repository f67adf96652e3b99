// A map and its activation, as engine/ops/convolution.h describes them. A kernel that computes a
// value again must get the same bits, so all of them use these expressions.

#if defined(SAMPAN_VECTOR_CHANNEL_MAP_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_CHANNEL_MAP_H
#undef SAMPAN_VECTOR_CHANNEL_MAP_H
#else
#define SAMPAN_VECTOR_CHANNEL_MAP_H
#endif

#include <limits>

#include "engine/cpu/vector/pack.h"
#include "engine/ops/convolution.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// The map of one pack of channels.
template <class T>
struct MapPack {
  [[nodiscard]] HWY_INLINE Pack<T> operator()(Pack<T> x) const {
    return hn::MulAdd((x - centre).lanes, scale.lanes, shift.lanes);
  }

  Pack<T> centre, scale, shift;
};

template <class T>
struct MapArrays {
  [[nodiscard]] HWY_INLINE MapPack<T> load(Dim channel, Dim count) const {
    return {Pack<T>::load(centre + channel, count), Pack<T>::load(scale + channel, count),
            Pack<T>::load(shift + channel, count)};
  }

  const T* centre;
  const T* scale;
  const T* shift;
};

/// Any activation without a branch: a bound that it lacks is NaN, which no value reaches.
template <class T>
class Bounds {
 public:
  explicit HWY_INLINE Bounds(Activation activation)
      : low_(activation == Activation::None ? kNever : 0),
        high_(activation == Activation::Relu6 ? 6 : kNever) {}

  [[nodiscard]] HWY_INLINE Pack<T> activate(Pack<T> x) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
    // Here these give their second operand if either is NaN.
    return hn::Max(low_.lanes, hn::Min(high_.lanes, x.lanes));
#else
    return hn::IfThenZeroElse((x <= low_).mask, select(x >= high_, high_, x).lanes);
#endif
  }

  /// The gradient before a ReLU or ReLU6, given either its input or its output.
  [[nodiscard]] HWY_INLINE Pack<T> mask(Pack<T> gradient, Pack<T> x) const {
    return hn::IfThenElseZero(hn::AndNot((x >= high_).mask, (x > low_).mask), gradient.lanes);
  }

 private:
  static constexpr T kNever = std::numeric_limits<T>::quiet_NaN();
  Pack<T> low_, high_;
};

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
