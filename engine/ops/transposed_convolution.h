#pragma once

#include "engine/graph/op.h"
#include "engine/ops/window.h"

namespace sampan {

/// The transpose of the `conv2d` that takes images of the size `extent` to the input's size. The
/// weight is that convolution's: [C, out / groups, height, width].
Tensor conv2d_transpose(const Tensor& input, const Tensor& weight, const Window& window,
                        std::int64_t groups, Pair extent);

}  // namespace sampan
