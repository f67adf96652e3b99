// Measures what the engine's threads can do at most, and prints it as JSON: float32 operations a
// second in multiply-adds, and bytes a second to and from main memory.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

#include "engine/cpu/threads.h"
#include "engine/runtime/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/peaks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sampan::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

/// Returns the number of operations. The chains are enough to hide the instruction's latency.
std::int64_t multiply_and_add(float* values, std::int64_t turns) {
  constexpr std::size_t kChains = 12;
  const Floats tag;
  const auto factor = hn::Set(tag, values[0]);
  std::array<hn::Vec<Floats>, kChains> sums{};
  for (std::size_t i = 0; i < kChains; ++i) sums[i] = hn::Set(tag, values[i]);
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  HWY_UNROLL(12)
  for (std::size_t i = 0; i < kChains; ++i) values[i] = hn::ReduceMax(tag, sums[i]) / 4;
  return 2 * turns * static_cast<std::int64_t>(kChains * hn::Lanes(tag));
}

/// Reads and writes each value once.
void increase(float* values, std::int64_t count) {
  const Floats tag;
  for (const float* end = values + count; values < end; values += hn::Lanes(tag)) {
    hn::Store(hn::Add(hn::Load(tag, values), hn::Set(tag, 1)), tag, values);
  }
}

}  // namespace sampan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan {
namespace {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(increase);

/// The best rate at which all threads get through `work(thread)`, which returns its amount.
template <class Work>
double best_rate(int repeats, const Work& work) {
  const int threads = cpu::thread_count();
  double best = 0;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    std::int64_t amount = 0;
    const auto start = std::chrono::steady_clock::now();
    cpu::parallel_for(threads, cpu::kGrain, [&](Dim begin, Dim /*end*/, int /*thread*/) {
      const std::int64_t done = work(begin);
      if (begin == 0) amount = done * threads;
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(amount) / elapsed.count());
  }
  return best;
}

void print_peaks() {
  // In all, far more than any cache holds.
  const std::int64_t bytes = round_up((std::int64_t{512} << 20) / cpu::thread_count(), 4096);
  const Allocator::Block memory = cpu_backend().allocator().allocate(bytes * cpu::thread_count());
  const std::int64_t count = bytes / static_cast<std::int64_t>(sizeof(float));
  const auto part = [&](Dim thread) {
    return reinterpret_cast<float*>(memory.get()) + thread * count;
  };
  std::fill_n(part(0), count * cpu::thread_count(), 0.5F);
  const double operations = best_rate(40, [&](Dim thread) {
    return HWY_DYNAMIC_DISPATCH(multiply_and_add)(part(thread), 2'000'000);
  });
  const double traffic = best_rate(8, [&](Dim thread) {
    HWY_DYNAMIC_DISPATCH(increase)(part(thread), count);
    return 2 * bytes;
  });
  std::cout << R"({"operations": )" << operations << R"(, "bytes": )" << traffic << "}\n";
}

}  // namespace
}  // namespace sampan

int main() try { sampan::print_peaks(); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
#endif
