#pragma once

#include <utility>

#include "engine/graph/op.h"
#include "engine/ops/convolution.h"
#include "engine/ops/window.h"

namespace sampan {

struct PoolingOptions {
  Window window;
  /// The window's size or, when adaptive, the result's.
  Pair size{1, 1};
  std::int64_t adaptive = 0;
  /// An average leaves the padding out of its divisor.
  std::int64_t exclusive = 1;
  /// For the gradients: the height and width of their result.
  Pair extent{0, 0};
  /// From fusion, for max_pool2d: as for a convolution, with the map's three inputs after the
  /// image. Fusion also drops the second result when nobody reads it. Where a target
  /// `has_norm_stages`, it may make it uint8: `row * 16 + column` within the unpadded window.
  std::int64_t maps_input = 0;
  Activation input_activation = Activation::None;
};

/// The maxima, and where each was found as `row * width + column` in int32. NaN is the maximum.
std::pair<Tensor, Tensor> max_pool2d(const Tensor& input, const PoolingOptions& options);
Tensor avg_pool2d(const Tensor& input, const PoolingOptions& options);

}  // namespace sampan
