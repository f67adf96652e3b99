#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// 0, 1, ..., count - 1 in int64.
Tensor iota(Dim count);

/// Picks along `axis` the positions that `index` holds. It has the rank of `x`, and on the other
/// axes the two broadcast. A position out of range raises. If `wraps`, a negative one counts from
/// the end.
Tensor take_along_axis(const Tensor& x, const Tensor& index, std::int64_t axis, bool wraps = true);

/// Replaces `axis` with the axes of `index`, as `x[:, index]` does for axis 1.
Tensor take(const Tensor& x, const Tensor& index, std::int64_t axis, bool wraps = true);

/// The gradient of `take_along_axis`: adds floats into zeros whose `axis` has `size` places.
Tensor scatter_add(const Tensor& values, const Tensor& index, std::size_t axis, Dim size);

[[noreturn]] void refuse_index(std::int64_t index, std::size_t axis, Dim size);

}  // namespace sampan
