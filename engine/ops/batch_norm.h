#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// The attributes of two nodes, whose bracketed operands only fusion adds:
///
///     batch_norm(input, weight, bias, epsilon, [residual]) -> output, mean, variance
///     batch_norm_grad(gradient, input, weight, mean, variance, epsilon, [relu output])
///         -> input's gradient, weight's, bias's, [the gradient before the ReLU]
struct BatchNormOptions {
  std::int64_t relu = 0;
};

struct BatchNormState {
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_variance;
};

/// Normalises [N, C, ...] per channel. In training it uses the batch's own statistics and moves
/// the running ones towards them: `momentum` weights the old value, and the variance is biased.
Tensor batch_norm(const Tensor& input, const BatchNormState& state, bool training, double momentum,
                  double epsilon);

}  // namespace sampan
