#pragma once

#include "engine/graph/op.h"
#include "engine/ops/convolution.h"

namespace sampan {

/// Batch norm is three nodes, whose bracketed operands only fusion adds:
///
///     batch_statistics(input) -> mean, biased variance
///     batch_norm(input, centre, scale, shift, [residual]) -> output
///     batch_norm_grad(gradient, input, mean, scale, inverse deviation, [output or shift])
///         -> input's gradient, weight's, bias's, [the gradient before the activation]
///
/// The second is a map, as convolution.h has it. These are the attributes of the last two.
///
/// Where a target `has_norm_stages`, fusion may also add:
/// - to the first, the body, attributes and operands of a `fused_elementwise` node over the
///   channels, which runs afterwards;
/// - to the second, a map for the residual, and a result with a byte for each `kVectorBytes` of the
///   output, whose bits say where the activation was open;
/// - to the third, those bytes in the output's place, and a last input to add to the gradient. With
///   that input there is always a fourth result.
struct BatchNormOptions {
  Activation activation = Activation::None;
  /// The gradient finds where the activation was open by mapping its input again. It then takes
  /// the shift and not the output, and has no fourth result.
  std::int64_t maps_input = 0;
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
