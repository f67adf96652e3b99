#pragma once

#include "engine/graph/op.h"
#include "engine/ops/window.h"

namespace sampan {

/// The attributes of conv2d(input, weight, bias?), conv2d_grad_input(gradient, weight) and
/// conv2d_grad_weight(gradient, input).
struct ConvolutionOptions {
  Window window;
  std::int64_t groups = 1;
  std::int64_t relu = 0;
  /// For the two gradients: the height and width of their result.
  Pair extent{0, 0};
};

/// Convolves [N, C, H, W] with a weight [out, C / groups, height, width]. The result is
/// channels-last in memory.
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Window& window,
              std::int64_t groups = 1);

}  // namespace sampan
