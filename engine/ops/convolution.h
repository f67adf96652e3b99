#pragma once

#include "engine/graph/op.h"
#include "engine/ops/window.h"

namespace sampan {

/// What fusion may apply to an image on its way into or out of a kernel. Both pass NaN on.
enum class Activation : std::int64_t { None, Relu, Relu6 };  // NOLINT(performance-enum-size)

/// The attributes of conv2d(input, weight), conv2d_grad_input(gradient, weight) and
/// conv2d_grad_weight(gradient, input). The flags add inputs after those two, in the order below.
/// All but the bias and the activation come from fusion, and only in float32.
///
/// A map is three inputs with a value for each channel: (x - centre) * scale + shift.
struct ConvolutionOptions {
  Window window;
  std::int64_t groups = 1;
  /// For the two gradients: the height and width of their result.
  Pair extent{0, 0};

  std::int64_t has_bias = 0;
  /// For conv2d and conv2d_grad_weight: the input goes through a map and then `input_activation`,
  /// before it is padded. So a normalised image need never be stored.
  std::int64_t maps_input = 0;
  Activation input_activation = Activation::None;
  /// For conv2d: the result goes through a map, after the bias.
  std::int64_t maps_result = 0;
  /// For conv2d and conv2d_grad_input: an image like the result is then added to it.
  std::int64_t has_addend = 0;
  Activation activation = Activation::None;
  /// For conv2d: two more results, the mean and the biased variance of each channel of the first.
  std::int64_t has_statistics = 0;
};

/// Convolves [N, C, H, W] with a weight [out, C / groups, height, width]. The result is
/// channels-last in memory.
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Window& window,
              std::int64_t groups = 1);

}  // namespace sampan
