#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// Layer, RMS, group and instance norm are one pair of nodes:
///
///     sample_norm(input, epsilon, [weight, [bias]]) -> output, statistics
///     sample_norm_grad(input, gradient, statistics, [weight])
///         -> input's gradient, [weight's and bias's for each slab]
///
/// Each group of each sample has three statistics: a centre near its mean, the rest of the mean,
/// and the inverse deviation. A mean in two parts loses no digits when it dwarfs the deviation.
struct SampleNormOptions {
  /// So many last axes are the channels. With none, the input is [N, C, ...].
  std::int64_t last_axes = 0;
  std::int64_t groups = 1;
  std::int64_t subtracts_mean = 1;
};

/// The input as kernels see it: [samples, positions, channels], dense in that order.
struct SampleNormSizes {
  SampleNormSizes(const Shape& shape, const Attributes& attributes);

  /// The dense layout of an operand with the input's shape.
  [[nodiscard]] Layout dense(DType dtype, const Shape& shape) const;

  SampleNormOptions options;
  Dim samples = 1;
  Dim positions = 1;
  Dim channels = 1;
  /// The channels in a group.
  Dim width = 1;
  /// Runs of samples, which sum their own parts of the parameters' gradients.
  Dim slabs = 1;
};

/// Normalises over the last axes, whose sizes are `shape`. Without `subtracts_mean` it is RMS norm.
/// The weight and the bias have that shape, are flat, or are undefined.
Tensor layer_norm(const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon, bool subtracts_mean = true);

/// Normalises each group of channels in each sample of [N, C, ...]. The result is channels-last.
Tensor group_norm(const Tensor& input, std::int64_t groups, const Tensor& weight,
                  const Tensor& bias, double epsilon);

}  // namespace sampan
