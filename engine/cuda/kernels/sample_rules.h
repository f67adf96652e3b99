#pragma once

// The samplers of both back ends. The includer declares the maths functions.

#include "engine/cuda/kernels/random.h"
#include "engine/cuda/kernels/sample.h"

namespace sampan::cuda {

/// One element's own stream of numbers in (0, 1). The group's top 16 bits count its pairs.
class Draws {
 public:
  Draws(const unsigned long* state, Index position)
      : state_(state), group_(static_cast<unsigned long>(position)) {}

  double next() {
    is_half_used_ = !is_half_used_;
    if (is_half_used_) {
      UniformGroup<double>::draw(state_[0], state_[1], group_, pair_);
      group_ += 1UL << 48U;
    }
    const double value = is_half_used_ ? pair_[0] : pair_[1];
    return value > 0 ? value : 0x1p-54;
  }

  double normal() {
    const double radius = sqrt(-2 * log(next()));
    return radius * cos(6.283185307179586 * next());
  }

 private:
  const unsigned long* state_;
  unsigned long group_;
  double pair_[2]{};
  bool is_half_used_ = false;
};

inline bool is_probability(double value) { return value >= 0 && value <= 1; }
inline bool is_magnitude(double value) { return value >= 0 && value * 0 == 0; }

/// What Stirling's formula lacks of log(k!), for k of at least one.
inline double stirling_error(double k) {
  if (k >= 16) return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / (k * k)) / (k * k)) / k;
  double factorial = 1;
  for (int i = 2; i <= k; ++i) factorial *= i;
  return log(factorial) - (k + 0.5) * log(k) + k - 0.9189385332046727;
}

/// The log of Poisson's probability of k, in a form that loses no digits at a large rate.
inline double log_poisson(double k, double rate) {
  if (k == 0) return -rate;
  return k - rate - k * log1p((k - rate) / rate) - 0.5 * log(6.283185307179586 * k) -
         stirling_error(k);
}

struct Bernoulli {
  static bool accepts(double probability, double /*same*/) { return is_probability(probability); }
  static double draw(Draws& draws, double probability, double /*same*/) {
    return draws.next() < probability ? 1 : 0;
  }
};

struct MultinomialNoise {
  static bool accepts(double is_valid, double /*same*/) { return is_valid != 0; }
  static double draw(Draws& draws, double /*is_valid*/, double /*same*/) { return draws.next(); }
};

/// Counts arrivals at a low rate, and otherwise uses transformed rejection (Hoermann, 1993).
struct Poisson {
  static bool accepts(double rate, double /*same*/) { return is_magnitude(rate); }
  static double draw(Draws& draws, double rate, double /*same*/) {
    if (rate < 10) {
      const double limit = exp(-rate);
      double product = draws.next();
      int count = 0;
      for (; product > limit; ++count) product *= draws.next();
      return count;
    }
    const double b = 0.931 + 2.53 * sqrt(rate);
    const double a = -0.059 + 0.02483 * b;
    while (true) {
      const double u = draws.next() - 0.5;
      const double v = draws.next();
      const double edge = 0.5 - fabs(u);
      const double k = floor((2 * a / edge + b) * u + rate + 0.43);
      if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
      if (k < 0 || (edge < 0.013 && v > edge)) continue;
      const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
      if (log(v * hat) <= log_poisson(k, rate)) return k;
    }
  }
};

/// Adds up waiting times at a low mean, and otherwise uses transformed rejection (Hoermann, 1993).
struct Binomial {
  static bool accepts(double count, double probability) {
    return count >= 0 && count <= 0x1p53 && count == floor(count) && is_probability(probability);
  }
  static double draw(Draws& draws, double count, double probability) {
    const bool is_mirrored = probability > 0.5;
    const double p = is_mirrored ? 1 - probability : probability;
    const double drawn = count * p < 10 ? wait(draws, count, p) : reject(draws, count, p);
    return is_mirrored ? count - drawn : drawn;
  }

 private:
  static double wait(Draws& draws, double trials, double p) {
    if (p == 0) return 0;
    const double log_failure = log1p(-p);
    for (int successes = 0;; ++successes) {
      trials -= floor(log(draws.next()) / log_failure) + 1;
      if (trials < 0) return successes;
    }
  }

  static double reject(Draws& draws, double n, double p) {
    const double deviation = sqrt(n * p * (1 - p));
    const double b = 1.15 + 2.53 * deviation;
    const double a = -0.0873 + 0.0248 * b + 0.01 * p;
    // But for a constant factor, the probability is a product of two of Poisson's.
    const auto log_weight = [&](double k) {
      return log_poisson(k, n * p) + log_poisson(n - k, n * (1 - p));
    };
    while (true) {
      const double u = draws.next() - 0.5;
      const double v = draws.next();
      const double edge = 0.5 - fabs(u);
      const double k = floor((2 * a / edge + b) * u + n * p + 0.5);
      if (k < 0 || k > n) continue;
      if (edge >= 0.07 && v <= 0.92 - 4.2 / b) return k;
      const double hat = (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b);
      if (log(v * hat) <= log_weight(k) - log_weight(floor((n + 1) * p))) return k;
    }
  }
};

/// Marsaglia and Tsang (2000).
struct Gamma {
  static bool accepts(double concentration, double /*same*/) { return is_magnitude(concentration); }
  static double draw(Draws& draws, double concentration, double /*same*/) {
    if (concentration == 0) return 0;
    const bool is_boosted = concentration < 1;
    const double factor = is_boosted ? exp(log(draws.next()) / concentration) : 1;
    const double d = concentration + (is_boosted ? 1 : 0) - 1.0 / 3;
    while (true) {
      const double x = draws.normal();
      const double root = 1 + x / (3 * sqrt(d));
      const double v = root * root * root;
      if (v > 0 && log(draws.next()) < x * x / 2 + d * (1 - v + log(v))) return factor * d * v;
    }
  }
};

struct Integers {
  static bool accepts(Index /*first*/, Index /*last*/) { return true; }
  static Index draw(Draws& draws, Index first, Index last) {
    using Bits = unsigned long;
    const Bits most = static_cast<Bits>(last) - static_cast<Bits>(first);
    const auto below = [&](Bits count) {
      return static_cast<Bits>(static_cast<Index>(draws.next() * static_cast<double>(count)));
    };
    // A draw has 53 bits, so a wide range takes two.
    constexpr Bits kHalf = 1UL << 32U;
    Bits offset = 0;
    do {
      offset = most < kHalf ? 0 : below(most / kHalf + 1) * kHalf;
      offset += below(most < kHalf ? most + 1 : kHalf);
    } while (offset > most);
    return static_cast<Index>(static_cast<Bits>(first) + offset);
  }
};

/// Returns whether the element's parameters were valid. If not, it is zero.
template <class Rule, class T>
bool sample_element(const SampleParameters& sample, Index at) {
  const T first = static_cast<const T*>(sample.first)[at * sample.step];
  const T second = static_cast<const T*>(sample.second)[at * sample.step];
  const bool is_valid = Rule::accepts(first, second);
  Draws draws(sample.state, at);
  static_cast<T*>(sample.result)[at] =
      is_valid ? static_cast<T>(Rule::draw(draws, first, second)) : 0;
  return is_valid;
}

}  // namespace sampan::cuda
