#pragma once

// Which source pixels make each resized one, along one axis, by Pillow's definitions.

#include <vector>

#include "engine/data/resample.h"

namespace sampan::data {

struct Weights {
  static constexpr int kFractionBits = 22;

  struct Span {
    int start;  ///< From the start of `reach`.
    int count;
    std::size_t index;  ///< Of its first weight.
  };

  /// For the positions `wanted` of an axis that goes from `input` to `output` pixels. If those are
  /// equal, there is only a reach.
  Weights(int input, int output, Filter filter, const cv::Range& wanted);

  /// The source pixels that matter.
  cv::Range reach;
  std::vector<Span> spans;
  std::vector<double> exact;
  std::vector<std::int32_t> fixed;
};

std::vector<int> nearest_positions(int input, int output);

}  // namespace sampan::data
