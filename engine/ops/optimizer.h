#pragma once

#include <cstdint>
#include <vector>

#include "engine/graph/op.h"

namespace sampan {

/// The scalar operand of an update node.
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
};

/// Updates all the parameters in one pass, or none of them while the fault flag is up.
///
/// The node's inputs are the hyperparameters, then each parameter's gradient, the parameter and
/// its state. Its outputs are each parameter and its state.
void update_parameters(UpdateRule rule, const Hyperparameters& hyperparameters,
                       const std::vector<Update>& updates);

}  // namespace sampan
