#pragma once

#include <vector>

#include "engine/graph/graph.h"

namespace sampan::cpu {

/// The part of an input axis that one window covers.
struct Span {
  Dim begin;
  Dim end;
  /// What an average divides by.
  Dim weight;
};

/// Windows over channels-last images.
struct Windows {
  Windows(const Node& node, bool is_gradient);

  [[nodiscard]] Dim image_size() const { return height * width * channels; }

  /// Whether the windows are 2 by 2, and cover each pixel exactly once.
  [[nodiscard]] bool halve() const;

  Dim batch, channels, height, width;
  std::vector<Span> rows, columns;
};

}  // namespace sampan::cpu
