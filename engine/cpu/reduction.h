#pragma once

#include <vector>

#include "engine/graph/graph.h"

namespace sampan::cpu {

/// Dense elements seen as [outer, length, inner], to be reduced along the middle.
struct Fold {
  Dim outer = 1;
  Dim length = 1;
  Dim inner = 1;
};

/// The folds that, one after another, reduce a node's dense input. There is at least one.
std::vector<Fold> folds_of(const Node& node);

/// The node with a dense input in `dtype`.
Node with_dense_input(Node node, DType dtype);

}  // namespace sampan::cpu
