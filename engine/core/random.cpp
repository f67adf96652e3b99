#include "engine/core/random.h"

#include <mutex>
#include <random>

namespace sampan {
namespace {

std::mutex mutex;

RandomState& shared_state() {
  static RandomState state{.seed = std::random_device{}()};
  return state;
}

}  // namespace

RandomState random_state() {
  const std::scoped_lock lock(mutex);
  return shared_state();
}

void set_random_state(RandomState state) {
  const std::scoped_lock lock(mutex);
  shared_state() = state;
}

RandomState next_random_state() {
  const std::scoped_lock lock(mutex);
  return {.seed = shared_state().seed, .counter = shared_state().counter++};
}

}  // namespace sampan
