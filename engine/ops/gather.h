#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// Picks along `axis` the positions that `index` holds. It has the rank of `x`, and on the other
/// axes the two broadcast. A negative position counts from the end; one out of range raises.
Tensor take_along_axis(const Tensor& x, const Tensor& index, std::int64_t axis);

/// Replaces `axis` with the axes of `index`, as `x[:, index]` does for axis 1.
Tensor take(const Tensor& x, const Tensor& index, std::int64_t axis);

}  // namespace sampan
