#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace sampan::data {

/// The random numbers of one transform on one sample (SplitMix64). They depend on nothing but the
/// epoch's seed, the sample's position, and how many random transforms it has been through.
class Draws {
 public:
  Draws(std::uint64_t seed, std::uint64_t position, std::uint64_t call)
      : state_(mix(mix(mix(seed) + position) + call)) {}

  std::uint64_t bits() { return mix(state_ += 0x9E3779B97F4A7C15); }

  /// In [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
  }

  /// From `low` to `high`, both included.
  int integer(int low, int high) {
    return static_cast<int>(low + std::floor(uniform() * (static_cast<double>(high) - low + 1)));
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
    return value ^ (value >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace sampan::data
