#pragma once

#include <functional>

#include "engine/graph/graph.h"

namespace sampan {

/// Tries to make `earlier` do the work of `later` too, and says whether it did.
using Absorb = std::function<bool(Node& earlier, const Node& later)>;

/// The walk behind every fusion. Each node may move up as far as the nearest node that it must
/// follow. It is offered to that node, and then to the one just before it.
void hoist_and_absorb(Graph& graph, const Absorb& absorb);

}  // namespace sampan
