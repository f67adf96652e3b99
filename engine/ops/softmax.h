#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// The attributes of `softmax` and `softmax_grad`. The operands of a node all have one shape.
struct SoftmaxOptions {
  std::int64_t axis = 0;
  std::int64_t is_logarithm = 0;
};

/// Probabilities along an axis, or their logarithms. Integers give float32.
Tensor softmax(const Tensor& x, std::int64_t axis, bool is_logarithm);

}  // namespace sampan
