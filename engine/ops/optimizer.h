#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "engine/graph/op.h"

namespace sampan {

/// The first scalar operand of an update node.
struct Hyperparameters {
  double learning_rate = 0;
  /// The gradient becomes gradient * rescale + l2_decay * weight.
  double rescale = 1;
  double l2_decay = 0;
  /// AdamW's decay, which shrinks the weight by learning_rate * decoupled_decay.
  double decoupled_decay = 0;
  /// The momentum, or Adam's decay of the first moment.
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  /// Adds l1_decay * sign(weight) to the gradient.
  double l1_decay = 0;
};

/// The second. Before all else, a gradient is scaled so that its update's norm is within `norm`,
/// and its elements are brought into [lowest, highest].
struct GradientLimits {
  double norm = 0;
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
};

enum class UpdateRule : std::uint8_t { Sgd, Momentum, Nesterov, Adam };

/// Tensors of state for each parameter: none, the velocity, or Adam's two moments and step count.
constexpr std::size_t state_count(UpdateRule rule) {
  if (rule == UpdateRule::Sgd) return 0;
  return rule == UpdateRule::Adam ? 3 : 1;
}

/// The state of a parameter that has had no update yet.
std::vector<Tensor> initial_state(UpdateRule rule, const Tensor& parameter);

struct Update {
  Tensor parameter;
  Tensor gradient;
  std::vector<Tensor> state;
  /// To clip by norm, a result of `joint_norm`. All the updates of a call have one, or none has.
  Tensor norm;
};

/// The Euclidean norm of all the tensors' elements, in float64. Their squares do not overflow it.
Tensor joint_norm(Tensors tensors);

/// Updates all the parameters in one pass, or none of them while the fault flag is up.
///
/// The node's inputs are the hyperparameters and limits, then each parameter's gradient, the
/// parameter and its state, then the norms, then `unscale`. Its outputs are each parameter and its
/// state. Its attributes are the rule, whether there are norms, and whether there is an `unscale`.
///
/// `unscale`, a 0-D float64, multiplies each gradient and norm before all else. Zero stands for an
/// overflow, and nothing is written.
void update_parameters(UpdateRule rule, const Hyperparameters& hyperparameters,
                       const std::vector<Update>& updates, const GradientLimits& limits = {},
                       const Tensor& unscale = {});

}  // namespace sampan
