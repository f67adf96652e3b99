#pragma once

// The order here is total: NaN lies above infinity, and the two zeros are equal.

#include "engine/graph/op.h"

namespace sampan {

struct SortOptions {
  std::int64_t axis = 0;
  std::int64_t count = 0;
  std::int64_t descending = 0;
};

/// The positions of the first `count` elements in order along an axis. Ties keep their order.
Tensor argsort(const Tensor& x, std::int64_t axis, Dim count, bool descending);

/// How many elements of `sorted` lie below each value, or with `right` not above it. `sorted` is
/// one row, or has a row for each row of the values.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right);

}  // namespace sampan
