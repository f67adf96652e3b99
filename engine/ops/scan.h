#pragma once

// Running results along an axis. They are accumulated in 64 bits, and have the type of `x`.

#include "engine/graph/op.h"

namespace sampan {

struct ScanOptions {
  std::int64_t axis = 0;
  /// Runs from the last element to the first.
  std::int64_t reversed = 0;
};

Tensor cumsum(const Tensor& x, std::int64_t axis);
Tensor cumprod(const Tensor& x, std::int64_t axis);
Tensor logcumsumexp(const Tensor& x, std::int64_t axis);

/// The last position of the extreme so far. NaN counts as the extreme.
Tensor running_argmax(const Tensor& x, std::int64_t axis);
Tensor running_argmin(const Tensor& x, std::int64_t axis);

}  // namespace sampan
