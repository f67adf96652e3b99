#pragma once

#include "tests/cuda/stand_in/kernel/module.h"

namespace stand_in {

/// Runs the blocks one by one, in a scrambled order. Throws if a thread does what a GPU forbids or
/// leaves undefined.
void run_blocks(const Module& module, Dimensions grid, unsigned threads, const void* parameters);

}  // namespace stand_in
