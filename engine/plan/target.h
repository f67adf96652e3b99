#pragma once

#include <cstdint>

#include "engine/core/allocator.h"

namespace sampan {

/// What a plan has to know about the device that will run it.
struct Target {
  /// Convolutions take maps and an addend and give statistics, and max pools take a map.
  bool has_image_stages = true;
  /// Every value in the arena starts on a multiple of this.
  std::int64_t alignment = kAlignment;
  /// Values up to this size share their place with no other, so that the nodes that use them need
  /// not wait for unrelated ones.
  std::int64_t unshared_bytes = 0;
};

}  // namespace sampan
