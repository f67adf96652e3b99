#pragma once

// What the host and the kernels both see. Nothing in this folder includes a standard header, which
// keeps compilation short.

namespace sampan::cuda {

/// The host's std::int64_t.
using Index = long;

/// A bool as it is stored. Any byte but zero is true.
struct Flag {
  unsigned char byte;
};
struct Half {
  unsigned short bits;
};
struct BFloat {
  unsigned short bits;
};

struct FaultSlot {
  /// The three fields of a `Fault`.
  Index* words;
  Index origin;
};

/// Divides numbers below 2^31 with a product and a shift.
struct Divisor {
  unsigned value = 1;
  unsigned multiplier = 1;
  unsigned shift = 0;

  /// For 1 to 2^31 - 1.
  static constexpr Divisor of(Index value) {
    unsigned shift = 0;
    while ((Index{1} << shift) < value) ++shift;
    const Index multiplier = (((Index{1} << shift) - value) << 32) / value + 1;
    return {static_cast<unsigned>(value), static_cast<unsigned>(multiplier), shift};
  }

  [[nodiscard]] constexpr unsigned divide(unsigned number) const {
    const auto high = static_cast<unsigned>(static_cast<unsigned long>(number) * multiplier >> 32U);
    return (high + number) >> shift;
  }
};

}  // namespace sampan::cuda
