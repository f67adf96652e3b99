// The arithmetic of the optimizers, which each back end includes inside its own namespace.
//
// T is float or double, and V is T or a vector of it. The includer has `select`, `larger`,
// `smaller` and `root` for V, and `sqrt`, `pow` and `memcpy`, and defines SAMPAN_UPDATE_INLINE.

inline UpdateNumbers joined(const double* first, const double* rest) {
  constexpr int kFirst = UpdateNumbers::kFirstBytes;
  UpdateNumbers numbers{};
  memcpy(static_cast<void*>(&numbers), first, kFirst);
  memcpy(reinterpret_cast<char*>(&numbers) + kFirst, rest, sizeof(numbers) - kFirst);
  return numbers;
}

inline double whole_power(double base, long exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

inline double nadam_momentum(const Hyperparameters& hyper, long step) {
  return hyper.beta1 * (1 - 0.5 * pow(0.96, static_cast<double>(step) * hyper.own));
}

/// What a parameter's update depends on, beside its elements and the node's numbers.
struct UpdateSituation {
  /// The factor that undoes the loss scale.
  double unscale = 1;
  /// The norm to clip by, before that factor.
  double norm = 0;
  /// These two include this step.
  long step = 0;
  double momentum_product = 1;
  /// How many gradients ASGD keeps.
  long window = 1;
  /// For a layerwise rule: the sums of the squares of the weights, and of what `measured` gives.
  double weight_squares = 0;
  double measured_squares = 0;

  /// Which of ASGD's gradients this step replaces.
  [[nodiscard]] long oldest() const {
    return static_cast<long>((static_cast<unsigned long>(step) - 1) % window);
  }
};

/// A rule with its numbers worked out in float64, once for many elements.
template <class T, class V, UpdateRule Rule>
struct UpdateFactors {
  using enum UpdateRule;

  V unscale, coarse, fine, lowest, highest, rescale, l2_decay, l1_decay, kept, decay, rate;
  V beta1, beta2, share1, share2, epsilon;
  /// The factors of NAdam's mean and gradient, or Rprop's shortest and longest step.
  V first, second;
  /// Without clipping and L1 decay.
  bool is_plain;
  /// Whether RAdam has seen enough gradients to divide by their spread.
  bool is_rectified;

  static V number(double value) { return V(static_cast<T>(value)); }

  static UpdateFactors of(const UpdateNumbers& numbers, const UpdateSituation& now) {
    const Hyperparameters& hyper = numbers.hyper;
    const GradientLimits& limits = numbers.limits;
    const double norm = now.norm * now.unscale;
    const double share = norm <= limits.norm ? 1 : limits.norm / norm;
    // A share that float32 cannot hold is applied in two parts.
    const bool is_tiny = share < 0x1p-100;
    UpdateFactors factors{.unscale = number(now.unscale),
                          .coarse = number(is_tiny ? 0x1p-100 : 1),
                          .fine = number(is_tiny ? share * 0x1p100 : share),
                          .lowest = number(limits.lowest),
                          .highest = number(limits.highest),
                          .rescale = number(hyper.rescale),
                          .l2_decay = number(hyper.l2_decay),
                          .l1_decay = number(hyper.l1_decay),
                          .kept = number(1 - hyper.learning_rate * hyper.decoupled_decay),
                          .decay = number(hyper.decoupled_decay),
                          .rate = number(hyper.learning_rate),
                          .beta1 = number(hyper.beta1),
                          .beta2 = number(hyper.beta2),
                          .share1 = number(1 - hyper.beta1),
                          .share2 = number(1 - hyper.beta2),
                          .epsilon = number(hyper.epsilon),
                          .first = number(hyper.own),
                          .second = number(hyper.longest_step),
                          .is_plain = share == 1 && hyper.l1_decay == 0 && limits.lowest < -1e308 &&
                                      limits.highest > 1e308,
                          .is_rectified = false};
    if constexpr (is_adam_like(Rule)) factors.correct_for_bias(hyper, now);
    if constexpr (is_layerwise(Rule))
      factors.rate = number(hyper.learning_rate * trust(hyper, now));
    if constexpr (Rule == Asgd) {
      const long seen = now.step < now.window ? now.step : now.window;
      factors.rate = number(hyper.learning_rate / static_cast<double>(seen));
    }
    return factors;
  }

  void correct_for_bias(const Hyperparameters& hyper, const UpdateSituation& now) {
    const double filled1 = 1 - whole_power(hyper.beta1, now.step);
    const double power2 = whole_power(hyper.beta2, now.step);
    double correction = Rule == Adamax ? 1 : sqrt(1 - power2);
    if constexpr (Rule == RAdam) {
      const double most = 2 / (1 - hyper.beta2) - 1;
      const double length = most - 2 * static_cast<double>(now.step) * power2 / (1 - power2);
      is_rectified = length > 5;
      correction = is_rectified ? correction * sqrt((length - 4) * (length - 2) * most /
                                                    ((most - 4) * (most - 2) * length))
                                : 1;
    } else {
      epsilon = number(hyper.epsilon * correction);
    }
    rate = number(hyper.learning_rate * correction / (Rule == NAdam ? 1 : filled1));
    if constexpr (Rule == NAdam) {
      const double next = nadam_momentum(hyper, now.step + 1);
      first = number(next / (1 - now.momentum_product * next));
      second = number((1 - nadam_momentum(hyper, now.step)) / (1 - now.momentum_product));
    } else if constexpr (Rule == Lamb) {
      first = number(correction / filled1);
    }
  }

  static double trust(const Hyperparameters& hyper, const UpdateSituation& now) {
    const double weights = sqrt(now.weight_squares);
    const double measured = sqrt(now.measured_squares);
    const bool adapts = hyper.decoupled_decay > 0 || (Rule == Lamb && hyper.own != 0);
    if (!adapts || weights == 0 || measured == 0) return 1;
    if constexpr (Rule == Lamb) return weights / measured;
    return hyper.own * weights / (measured + hyper.decoupled_decay * weights + hyper.epsilon);
  }

  SAMPAN_UPDATE_INLINE static V sign(V value) { return V(value > V()) - V(value < V()); }

  /// The gradient after unscaling, clipping and coupled decay.
  [[nodiscard]] SAMPAN_UPDATE_INLINE V prepared(V gradient, V weight) const {
    gradient = gradient * unscale;
    if (!is_plain) gradient = smaller(larger(gradient * coarse * fine, lowest), highest);
    gradient = gradient * rescale + weight * l2_decay;
    return is_plain ? gradient : gradient + sign(weight) * l1_decay;
  }

  /// Advances the state, and returns what the weight moves against, before the rate.
  SAMPAN_UPDATE_INLINE V direction(V gradient, V weight, V* state) const {
    if constexpr (Rule == Momentum || Rule == Nesterov) {
      state[0] = state[0] * beta1 + gradient;
      return Rule == Nesterov ? gradient + state[0] * beta1 : state[0];
    } else if constexpr (is_adam_like(Rule)) {
      return adam_direction(gradient, weight, state);
    } else if constexpr (Rule == Adagrad) {
      state[0] = state[0] + gradient * gradient;
      return gradient / (root(state[0]) + epsilon);
    } else if constexpr (Rule == Adadelta) {
      state[0] = state[0] * beta2 + gradient * gradient * share2;
      const V change = root((state[1] + epsilon) / (state[0] + epsilon)) * gradient;
      state[1] = state[1] * beta2 + change * change * share2;
      return change;
    } else if constexpr (Rule == RmsProp || Rule == CentredRmsProp) {
      V spread = state[1] = state[1] * beta2 + gradient * gradient * share2;
      if constexpr (Rule == CentredRmsProp) {
        state[2] = state[2] * beta2 + gradient * share2;
        // Rounding can take the variance of a steady gradient below zero.
        spread = larger(spread - state[2] * state[2], V());
      }
      return gradient / root(spread + epsilon);
    } else if constexpr (Rule == Lars) {
      return gradient + weight * decay;
    } else if constexpr (Rule == Asgd) {
      state[0] = state[0] - state[1] + gradient;
      state[1] = gradient;
      return state[0];
    } else if constexpr (Rule == Rprop) {
      const V agreement = sign(gradient) * sign(state[0]);
      const V factor = select(agreement > V(), beta2, select(agreement < V(), beta1, V(T(1))));
      state[1] = smaller(larger(state[1] * factor, first), second);
      state[0] = select(agreement < V(), V(), gradient);
      // The product passes NaN on.
      return sign(state[0]) * state[1] + gradient * V();
    } else {
      return gradient;
    }
  }

  SAMPAN_UPDATE_INLINE V adam_direction(V gradient, V weight, V* state) const {
    V mean = state[0] = state[0] * beta1 + gradient * share1;
    if constexpr (Rule == Adamax) {
      state[1] = larger(larger(gradient, -gradient), state[1] * beta2 + epsilon);
      return mean / state[1];
    } else {
      V square = state[1] = state[1] * beta2 + gradient * gradient * share2;
      if constexpr (Rule == AmsGrad) square = state[2] = larger(state[2], square);
      if constexpr (Rule == NAdam) mean = mean * first + gradient * second;
      if (Rule == RAdam && !is_rectified) return mean;
      const V ratio = mean / (root(square) + epsilon);
      return Rule == Lamb ? ratio * first + weight * decay : ratio;
    }
  }

  /// What a layerwise rule compares the weights' norm with. It may change `state`, a copy.
  SAMPAN_UPDATE_INLINE V measured(V gradient, V weight, V* state) const {
    gradient = prepared(gradient, weight);
    return Rule == Lamb ? direction(gradient, weight, state) : gradient;
  }

  /// Advances the state, and returns the new weight.
  SAMPAN_UPDATE_INLINE V updated(V gradient, V weight, V* state) const {
    const V against = direction(prepared(gradient, weight), weight, state);
    if constexpr (Rule == Lars || Rule == RmsProp || Rule == CentredRmsProp) {
      state[0] = state[0] * beta1 + rate * against;
      return weight - state[0];
    } else if constexpr (Rule == Rprop) {
      return weight - against;
    } else {
      return (Rule == Lamb ? weight : weight * kept) - rate * against;
    }
  }
};
