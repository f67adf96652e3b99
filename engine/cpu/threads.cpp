#include "engine/cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "engine/cpu/limits.h"
#include "engine/runtime/engine.h"

namespace sampan::cpu {
namespace {

constexpr int kMostThreads = 1024;

int default_thread_count() {
  for (const char* name : {"SAMPAN_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* value = std::getenv(name);
    const long count = value != nullptr ? std::strtol(value, nullptr, 10) : 0;
    if (count > 0) return static_cast<int>(std::min<long>(count, kMostThreads));
  }
  return std::min(omp_get_num_procs(), cpu_quota("/").value_or(kMostThreads));
}

std::atomic<int>& budget() {
  static std::atomic<int> count{default_thread_count()};
  return count;
}

/// OpenMP's threads do not exist in a forked child, and waiting for them would hang it.
[[maybe_unused]] const int fork_guard =
    pthread_atfork([] { engine().mutex.lock(); }, [] { engine().mutex.unlock(); },
                   [] {
                     engine().mutex.unlock();
                     set_thread_count(1);
                   });

}  // namespace

int thread_count() { return budget().load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  if (count < 1 || count > kMostThreads) {
    fail("the number of threads must be from 1 to ", kMostThreads, ", not ", count);
  }
  const auto lock = lock_engine();
  budget() = count;
  engine().plans.clear();
  engine().kernels.clear();
}

void adopt_thread_count() { omp_set_num_threads(thread_count()); }

void run_in_parallel(std::int64_t count, int threads, RangeTask task, const void* body) {
  // The team always has the full size, since libgomp ends and restarts threads when it changes.
#pragma omp parallel num_threads(thread_count())
  {
    const int thread = omp_get_thread_num();
    const int parts = std::min(threads, omp_get_num_threads());
    if (thread < parts) task(body, count * thread / parts, count * (thread + 1) / parts, thread);
  }
}

}  // namespace sampan::cpu
