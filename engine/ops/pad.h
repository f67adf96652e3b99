#pragma once

#include "engine/graph/op.h"
#include "engine/ops/value.h"

namespace sampan {

enum class PadMode : std::uint8_t { Constant, Reflect, Replicate, Circular };

/// Adds elements before and after each axis. `value` is for the constant mode, and gets no
/// gradient.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, PadMode mode,
           const Value& value);

}  // namespace sampan
