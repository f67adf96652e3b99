#pragma once

// The geometry that convolution and pooling share.

#include <array>
#include <cstdint>

#include "engine/core/shape.h"

namespace sampan {

/// Height, then width.
using Pair = std::array<std::int64_t, 2>;

struct Window {
  Pair stride{1, 1};
  Pair dilation{1, 1};
  Pair pad_before{0, 0};
  Pair pad_after{0, 0};
  /// Pad so that the output has ceil(input / stride) positions, whatever the input's size.
  std::int64_t pad_same = 0;
  /// Keep a last window that only partly fits.
  std::int64_t ceil_mode = 0;
};

/// A window laid over one axis of an input.
struct Sweep {
  Dim input;
  Dim output;
  Dim size;
  std::int64_t stride;
  std::int64_t dilation;
  Dim pad_before;
  Dim pad_after;
};

/// `axis` is 0 for the height and 1 for the width. Throws for a window that does not fit.
Sweep sweep(const Window& window, std::size_t axis, Dim input, Dim size);

}  // namespace sampan
