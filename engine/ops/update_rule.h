#pragma once

// The optimizers' rules and their numbers. GPU kernels read this too, so it includes nothing.

namespace sampan {

enum class UpdateRule : unsigned char {
  Sgd,
  Momentum,
  Nesterov,
  Adam,
  AmsGrad,
  Adamax,
  NAdam,
  RAdam,
  Lamb,
  Lars,
  Adagrad,
  Adadelta,
  RmsProp,
  CentredRmsProp,
  Asgd,
  Rprop,
};
inline constexpr int kUpdateRules = static_cast<int>(UpdateRule::Rprop) + 1;

/// A parameter's state is this many arrays in its layout, then an int64 count of steps if the rule
/// has one, and for NAdam the float64 product of its momenta. ASGD's second array has one more
/// axis, in front, for its last gradients.
constexpr int array_count(UpdateRule rule) {
  using enum UpdateRule;
  if (rule == Sgd) return 0;
  if (rule == Momentum || rule == Nesterov || rule == Lars || rule == Adagrad) return 1;
  return rule == AmsGrad || rule == RmsProp || rule == CentredRmsProp ? 3 : 2;
}

/// Plain RMSProp leaves its last array, the mean gradient, alone.
constexpr int arrays_used(UpdateRule rule) {
  return rule == UpdateRule::RmsProp ? 2 : array_count(rule);
}

constexpr bool is_adam_like(UpdateRule rule) {
  return rule >= UpdateRule::Adam && rule <= UpdateRule::Lamb;
}

constexpr bool counts_steps(UpdateRule rule) {
  return is_adam_like(rule) || rule == UpdateRule::Asgd;
}

constexpr unsigned long state_count(UpdateRule rule) {
  return array_count(rule) + (counts_steps(rule) ? 1 : 0) + (rule == UpdateRule::NAdam ? 1 : 0);
}

/// Whether a parameter's rate depends on two norms, which a pass before the update measures.
constexpr bool is_layerwise(UpdateRule rule) {
  return rule == UpdateRule::Lamb || rule == UpdateRule::Lars;
}

struct Hyperparameters {
  double learning_rate = 0;
  /// The gradient becomes gradient * rescale + l2_decay * weight.
  double rescale = 1;
  double l2_decay = 0;
  /// AdamW's decay, which shrinks the weight by learning_rate * decoupled_decay, or Lamb's or
  /// LARS's.
  double decoupled_decay = 0;
  /// The momentum, the decay of the first moment, or Rprop's factor after a change of sign.
  double beta1 = 0;
  /// The decay of the mean squares, or Rprop's factor while a sign lasts.
  double beta2 = 0;
  double epsilon = 0;
  /// Adds l1_decay * sign(weight) to the gradient.
  double l1_decay = 0;
  /// NAdam's momentum decay, LARS's trust coefficient, whether Lamb adapts a rate without decay, or
  /// Rprop's shortest step.
  double own = 0;
  /// Rprop's.
  double longest_step = 0;
};

/// Before all else, a gradient is scaled so that its update's norm is within `norm`, and its
/// elements are brought into [lowest, highest].
struct GradientLimits {
  double norm;
  double lowest;
  double highest;
};

/// An update node has these as its first two inputs, since one scalar operand is too small.
struct UpdateNumbers {
  static constexpr int kFirstBytes = 64;

  Hyperparameters hyper;
  GradientLimits limits;
};

}  // namespace sampan
