#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// The attributes of a `check_labels` node. Labels lie in [lowest, highest] and are not `excluded`,
/// or else they are `ignored`.
struct LabelRange {
  std::int64_t lowest;
  std::int64_t highest;
  std::int64_t excluded;
  std::int64_t ignored;
};

/// The labels as int64, with `lowest` for those that are ignored. One out of range raises.
Tensor check_labels(const Tensor& labels, const LabelRange& range);

}  // namespace sampan
