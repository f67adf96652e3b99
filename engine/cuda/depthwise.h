#pragma once

#include <memory>

#include "engine/runtime/backend.h"

namespace sampan::cuda {

/// Whether a convolution, or one of its gradients, is a depthwise one that our own kernels serve.
/// They take an input map and any activation, and give statistics.
bool suits_depthwise(const Node& node);

/// Null if the node does not suit.
std::unique_ptr<Kernel> make_depthwise(const Node& node);

}  // namespace sampan::cuda
