#pragma once

// Rewrites that keep a graph's results.

#include "engine/graph/graph.h"
#include "engine/plan/target.h"

namespace sampan {

/// Drops nodes whose results nobody can see. A node that can report a fault always runs.
void remove_dead_nodes(Graph& graph);

/// Lets elementwise nodes read a scalar in place of its 0-D copy, such as a gradient's seed.
void forward_scalars(Graph& graph);

/// Takes an activation's gradient before a max pool's and not after it. It then reads the maxima,
/// and the larger image need not be kept.
void mask_before_unpooling(Graph& graph);

/// Lets a max pool leave out the positions of its maxima when nobody reads them.
void drop_unread_positions(Graph& graph);

/// Folds into a convolution, matmul or batch norm the nodes that finish its result, and an
/// activation's gradient into batch norm's or into a sum, which gets the activation's output as a
/// second input and the masked gradient as a second result.
void fuse_patterns(Graph& graph, const Target& target);

/// Lets convolutions, max pools and batch norm's gradient compute a batch norm's activated output
/// as they read its input. The output goes if that leaves it no reader.
void inline_maps(Graph& graph, const Target& target);

/// Lowers the peak of a large graph by running some batch norms again, in the backward pass.
void recompute_large_maps(Graph& graph, const Target& target);

/// Lets batch norm map its residual and note its mask in bits, and its gradient add two gradients.
void add_norm_stages(Graph& graph);

/// Keeps in bytes the positions that only a max pool's gradient reads.
void narrow_positions(Graph& graph);

/// Gives `batch_statistics` the arithmetic for each channel that follows it, as a body. After a
/// convolution that gives statistics, it is only brought together, to become one run.
void fuse_into_statistics(Graph& graph);

/// In a recording that is cut short to read the buffer `wanted`: the batch norms and activations
/// whose outputs are held outside but need not be stored yet, since their inputs are held too.
/// They can be recorded again afterwards, in the order given.
std::vector<std::size_t> find_recipes(const Graph& graph, std::size_t wanted);

/// Turns runs of elementwise nodes over one shape into `fused_elementwise` nodes. Such a node's
/// body is the run, and its attributes give the value that each output takes.
void fuse_elementwise(Graph& graph);

/// Turns copies into `gathered_copies` nodes, which copy each input to the output of its number.
/// Those of untouched inputs move up, and those that only a step's end reads move down. The
/// copies that convolutions need of their filters are among them.
void gather_copies(Graph& graph, const Target& target);

/// The `fused_elementwise` form of a single node, so that a back end needs one generator.
Node as_fused_elementwise(const Node& node);

/// All the passes, in order.
void optimize(Graph& graph, const Target& target = {});

}  // namespace sampan
