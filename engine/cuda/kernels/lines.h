#pragma once

#include "engine/cuda/kernels/types.h"

namespace sampan::cuda {

/// A contiguous tensor as its lines along one axis. Both back ends use it.
struct Lines {
  Index count;
  Index length;
  /// Between the elements of a line. So many lines lie side by side.
  Index stride;

  /// Where a line starts in a tensor like this one whose axis has `size` elements.
  [[nodiscard]] constexpr Index start(Index line, Index size) const {
    return line / stride * stride * size + line % stride;
  }
  [[nodiscard]] constexpr Index start(Index line) const { return start(line, length); }
};

}  // namespace sampan::cuda
