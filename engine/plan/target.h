#pragma once

#include <cstdint>

#include "engine/core/allocator.h"

namespace sampan {

struct Node;

/// What a plan has to know about the device that will run it.
struct Target {
  /// Convolutions take maps and an addend and give statistics, and max pools take a map.
  bool has_image_stages = true;
  /// Batch norms, max pools and sums round narrow types between their stages as separate nodes
  /// would, and take the further operands that ops/batch_norm.h and ops/pooling.h list.
  bool has_norm_stages = false;
  /// Without image stages: whether this conv2d or conv2d_grad_weight takes a map on its input all
  /// the same, and as conv2d gives statistics.
  bool (*has_stages_for)(const Node& convolution) = [](const Node&) { return false; };
  /// Whether this copy can be one of a `gathered_copies` node.
  bool (*can_gather)(const Node& copy) = [](const Node&) { return false; };
  /// A plan with a lower peak spends no time to save memory.
  std::int64_t recomputes_from_bytes = 64 << 20;
  /// Every value in the arena starts on a multiple of this.
  std::int64_t alignment = kAlignment;
  /// Values up to this size share their place with no other, so that the nodes that use them need
  /// not wait for unrelated ones.
  std::int64_t unshared_bytes = 0;
  /// No values share a place if the arena is then at most this large. Each line of it stays with
  /// the core that writes it, and taking a line from another core costs more than the room saved.
  std::int64_t unshared_arena_bytes = 0;
};

}  // namespace sampan
