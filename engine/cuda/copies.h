#pragma once

#include "engine/graph/graph.h"

namespace sampan::cuda {

/// Whether the kernel of `gathered_copies` takes this copy.
bool can_gather(const Node& copy);

}  // namespace sampan::cuda
