#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "engine/core/shape.h"

namespace sampan::cpu {

/// The cores that the engine uses: those that the process may run on, within its container's
/// quota, unless SAMPAN_NUM_THREADS or OMP_NUM_THREADS gives a number.
int thread_count();
/// Drops all plans and kernels, which were split for the old number.
void set_thread_count(int count);

/// Makes OpenMP regions that this thread starts, oneDNN's included, use `thread_count()` threads.
void adopt_thread_count();

/// Work on fewer elements than this is not worth waking another thread for.
inline constexpr std::int64_t kGrain = 16384;

using RangeTask = void (*)(const void* body, std::int64_t begin, std::int64_t end, int thread);
void run_in_parallel(std::int64_t count, int threads, RangeTask task, const void* body);

/// Splits [0, count) into even ranges and calls `body(begin, end, thread)` for each. `cost` is
/// about how many elements one item touches. The body must not throw.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t cost, const Body& body) {
  const std::int64_t useful = std::min(count, count * cost / kGrain);
  if (useful < 2 || thread_count() == 1) {
    if (count > 0) body(0, count, 0);
    return;
  }
  const RangeTask task = [](const void* erased, std::int64_t begin, std::int64_t end, int thread) {
    (*static_cast<const Body*>(erased))(begin, end, thread);
  };
  run_in_parallel(count, static_cast<int>(std::min<std::int64_t>(useful, thread_count())), task,
                  &body);
}

}  // namespace sampan::cpu
