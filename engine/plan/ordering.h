#pragma once

// What a device needs to run a plan's nodes side by side.

#include <vector>

#include "engine/plan/schedule.h"

namespace sampan {

/// Bytes from a buffer's base.
struct Extent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  bool is_written = false;

  [[nodiscard]] std::int64_t bytes() const { return end - begin; }
};

/// For each buffer, a stretch that holds all that the nodes touch. It begins aligned.
std::vector<Extent> extents_of(const Graph& graph);

/// For each node, the fewest earlier ones that it must wait for: because they share a buffer, a
/// part of the arena or the fault flag, and one of them writes it.
std::vector<std::vector<std::size_t>> predecessors_of(const Graph& graph, const ArenaLayout& arena,
                                                      std::span<const std::int64_t> scratch_bytes);

}  // namespace sampan
