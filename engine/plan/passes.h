#pragma once

// Rewrites that keep a graph's results.

#include "engine/graph/graph.h"

namespace sampan {

/// Drops nodes whose results nobody can see. A node that can report a fault always runs.
void remove_dead_nodes(Graph& graph);

/// Folds a bias and a ReLU into a convolution or matmul, a residual and a ReLU into batch norm,
/// and a ReLU's gradient into batch norm's.
void fuse_patterns(Graph& graph);

/// Turns runs of elementwise nodes over one shape into `fused_elementwise` nodes. Such a node's
/// body is the run, and its attributes give the value that each output takes.
void fuse_elementwise(Graph& graph);

/// The `fused_elementwise` form of a single node, so that a back end needs one generator.
Node as_fused_elementwise(const Node& node);

/// All the passes, in order.
void optimize(Graph& graph);

}  // namespace sampan
