#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/plan/target.h"

namespace sampan {

/// Nodes [begin, end) that run back to back, which a back end may capture as one unit. An
/// asynchronous node is always alone in its segment.
struct Segment {
  std::size_t begin = 0;
  std::size_t end = 0;
  /// Asynchronous nodes that must have finished before this segment starts.
  std::vector<std::size_t> awaits;
};

/// An asynchronous node is awaited by the first node that must follow it, or else by a last, empty
/// segment.
std::vector<Segment> split_into_segments(const Graph& graph);

/// Byte offsets in the arena.
struct ArenaLayout {
  std::int64_t bytes = 0;
  std::vector<std::int64_t> buffers;  ///< Meaningful for temporaries.
  std::vector<std::int64_t> scratch;  ///< For each node.
};

/// Places the temporaries and each node's scratch space so that no two live ones overlap. The
/// result of an elementwise node or of batch norm may take the place of an input that dies there.
ArenaLayout assign_arena(const Graph& graph, const std::vector<Segment>& segments,
                         std::span<const std::int64_t> scratch_bytes, const Target& target = {});

}  // namespace sampan
