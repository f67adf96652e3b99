#pragma once

// Loops that only move elements, for this processor's instruction set.

#include <cstddef>

#include "engine/core/dtype.h"
#include "engine/core/shape.h"

namespace sampan::cpu {

/// Steps count elements. The two sides are the same elements, or share none.
struct Moves {
  /// to[i * to_step] = from[i * from_step]
  void (*run)(const void* from, Dim from_step, void* to, Dim to_step, Dim length);
  /// to[row * to_step + column] = from[column * from_step + row]
  void (*turn)(const void* from, Dim from_step, void* to, Dim to_step, Dim rows, Dim columns);
};

Moves moves_of(DType dtype);

}  // namespace sampan::cpu
