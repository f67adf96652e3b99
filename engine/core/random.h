#pragma once

#include <cstdint>

namespace sampan {

/// All the state behind random numbers. Each random op takes one value of the counter, and its
/// elements are a pure function (Philox 4x32-10) of the seed, that value and their position.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
};

/// Until it is set, the seed comes from the operating system.
RandomState random_state();
void set_random_state(RandomState state);

/// Returns the state for one op and advances the counter.
RandomState next_random_state();

}  // namespace sampan
