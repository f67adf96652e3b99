// The host's version of engine/cuda/kernels/intrinsics.cuh.

namespace sampan::cuda {

inline float widen(Half value) { return __builtin_bit_cast(_Float16, value); }

inline Half round_to_half(float value) { return __builtin_bit_cast(Half, _Float16(value)); }
inline Half round_to_half(double value) { return __builtin_bit_cast(Half, _Float16(value)); }

inline BFloat round_to_bfloat(float value) {
  if (value != value) return {0x7FFF};
  const unsigned bits = __float_as_uint(value);
  return {static_cast<unsigned short>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
}

inline void store_words(unsigned* address, const unsigned (&words)[4]) {
  struct alignas(16) [[gnu::may_alias]] Words {
    unsigned words[4];
  };
  *reinterpret_cast<Words*>(address) = {words[0], words[1], words[2], words[3]};
}

template <bool IsBFloat, bool Rectifies>
unsigned round_pair(float first, float second) {
  const auto bits = [](float value) -> unsigned {
    if (Rectifies && value <= 0) value = 0;
    return IsBFloat ? round_to_bfloat(value).bits : round_to_half(value).bits;
  };
  return bits(first) | bits(second) << 16;
}

template <bool IsBFloat>
unsigned smaller_pair(unsigned a, unsigned b) {
  const auto smaller = [](unsigned short x, unsigned short y) -> unsigned {
    const auto value = [](unsigned short bits) {
      return IsBFloat ? __uint_as_float(unsigned{bits} << 16) : widen(Half{bits});
    };
    return value(x) != value(x) || value(x) < value(y) ? x : y;
  };
  return smaller(a, b) | smaller(a >> 16, b >> 16) << 16;
}

inline float pinned(float value) { return value; }

}  // namespace sampan::cuda
