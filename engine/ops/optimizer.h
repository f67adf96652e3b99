#pragma once

#include <limits>
#include <vector>

#include "engine/graph/op.h"
#include "engine/ops/update_rule.h"

namespace sampan {

inline constexpr GradientLimits kNoLimits{0, -std::numeric_limits<double>::infinity(),
                                          std::numeric_limits<double>::infinity()};

/// The state of a parameter that has had no update yet. ASGD keeps `window` gradients.
std::vector<Tensor> initial_state(UpdateRule rule, const Tensor& parameter, Dim window = 1);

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
/// The node's inputs are the two parts of its `UpdateNumbers`, then each parameter's gradient, the
/// parameter and its state, then the norms, then `unscale`. Its outputs are each parameter and its
/// state. Its attributes are the rule, whether there are norms, and whether there is an `unscale`.
///
/// `unscale`, a 0-D float64, multiplies each gradient and norm before all else. Zero stands for an
/// overflow, and nothing is written.
void update_parameters(UpdateRule rule, const Hyperparameters& hyperparameters,
                       const std::vector<Update>& updates, const GradientLimits& limits = kNoLimits,
                       const Tensor& unscale = {});

}  // namespace sampan
