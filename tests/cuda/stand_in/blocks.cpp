// A thread runs until it ends or must wait for others, and a warp until the block's next barrier.
// So threads are as far apart as they may be, and a missing barrier gives a wrong result.

#include "tests/cuda/stand_in/blocks.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/driver.h"

namespace stand_in {
namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackBytes = (256 << 10) + 320;  // Odd, so that stacks share no cache sets.

/// Where a stack's code goes on. Unlike swapcontext, jumping there makes no system call.
using Resumption = std::array<void*, 5>;

[[gnu::noipa, gnu::no_sanitize("address", "undefined")]] void jump(void** to) {
  __builtin_longjmp(to, 1);
}

[[gnu::noipa, gnu::no_sanitize("address", "undefined")]] void switch_stacks(void** from, void** to,
                                                                            ucontext_t* start) {
  if (__builtin_setjmp(from) != 0) return;
  if (start != nullptr) setcontext(start);
  jump(to);
}

/// A stack, which a thread keeps only while it waits.
struct Fiber {
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  Resumption resumption{};
};

[[gnu::noinline]] ucontext_t* start_on(Fiber& fiber, void (*function)()) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = kStackBytes};
  makecontext(&context, function, 0);
  return &context;
}

enum class State : std::uint8_t { Unstarted, Ready, AtWarp, AtBarrier, Ended };

struct Thread {
  State state = State::Unstarted;
  Fiber* fiber = nullptr;
  /// The mask of the warp's lanes that it waits for, or the line of its barrier.
  unsigned meeting = 0;
  unsigned long value = 0;
};

class Runner {
 public:
  void run(const Module& module, Dimensions grid, unsigned threads, const void* parameters);

 private:
  void run_block();
  void run_warp(unsigned first);
  bool release_lanes(std::span<Thread> warp);
  void resume(unsigned index);
  [[noreturn]] void serve();
  void wait(State state, unsigned meeting, unsigned long value);
  [[noreturn]] void fail(const std::string& why);

  const Module* module_ = nullptr;
  const void* parameters_ = nullptr;
  std::vector<Thread> threads_;
  /// 1 or -1: the direction in which this block's threads take turns.
  int step_ = 1;
  std::array<unsigned long, kWarp> lane_values_{};
  int votes_ = 0;
  std::string failure_;

  Resumption scheduler_{};
  Fiber* running_ = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Fiber*> idle_;
};

Runner& runner = *new Runner;

[[gnu::no_sanitize("address")]] void poison(char* begin, const char* end) {
  // Not memset, which ASan would stop at the fences between the arrays.
  for (; begin + sizeof(long) <= end; begin += sizeof(long)) {
    __builtin_memset(begin, 0xFF, sizeof(long));
    asm volatile("" ::: "memory");
  }
}

void Runner::run(const Module& module, Dimensions grid, unsigned threads, const void* parameters) {
  module_ = &module;
  parameters_ = parameters;
  *module.machine = {.block_size = {threads, 1, 1},
                     .grid_size = grid,
                     .meet_block =
                         [](int line, bool vote) {
                           runner.wait(State::AtBarrier, line, vote);
                           return runner.votes_;
                         },
                     .meet_warp = [](unsigned mask, unsigned long value) -> const unsigned long* {
                       runner.wait(State::AtWarp, mask, value);
                       return runner.lane_values_.data();
                     },
                     .fail =
                         [](const char* why, const char* file, unsigned line) {
                           runner.failure_ = why + (" at " + (file + (':' + std::to_string(line))));
                           runner.wait(State::Ended, 0, 0);
                         }};
  std::vector<std::size_t> order(std::size_t{grid.x} * grid.y * grid.z);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, chance());
  for (const std::size_t block : order) {
    module.machine->block = {static_cast<unsigned>(block % grid.x),
                             static_cast<unsigned>(block / grid.x % grid.y),
                             static_cast<unsigned>(block / grid.x / grid.y)};
    threads_.assign(threads, {});
    step_ = chance()() % 2 == 0 ? 1 : -1;
    poison(module.shared_begin, module.shared_end);
    run_block();
  }
}

void Runner::run_block() {
  const unsigned warps = (threads_.size() + kWarp - 1) / kWarp;
  while (true) {
    for (unsigned i = 0; i < warps; ++i) run_warp(kWarp * (step_ > 0 ? i : warps - 1 - i));
    const Thread first = threads_.front();
    votes_ = 0;
    for (Thread& thread : threads_) {
      if (thread.state != first.state || thread.meeting != first.meeting) {
        fail("not all of the block reaches the barrier on line " +
             std::to_string(std::max(thread.meeting, first.meeting)));
      }
      votes_ += static_cast<int>(thread.value);
      thread.state = State::Ready;
    }
    if (first.state == State::Ended) return;
  }
}

void Runner::run_warp(unsigned first) {
  const auto size = std::min<unsigned>(kWarp, threads_.size() - first);
  const std::span warp(threads_.data() + first, size);
  do {
    for (unsigned i = 0; i < size; ++i) {
      const unsigned lane = step_ > 0 ? i : size - 1 - i;
      if (warp[lane].state <= State::Ready) resume(first + lane);
    }
  } while (release_lanes(warp));
}

/// Ends one meeting of lanes. False if none of them waits for one.
bool Runner::release_lanes(std::span<Thread> warp) {
  bool is_waiting = false;
  for (unsigned own = 0; own < warp.size(); ++own) {
    if (warp[own].state != State::AtWarp) continue;
    is_waiting = true;
    const unsigned mask = warp[own].meeting;
    unsigned present = 0;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].state == State::AtWarp && warp[lane].meeting == mask) present |= 1U << lane;
    }
    if (present != mask) continue;
    lane_values_.fill(~0UL);
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if ((mask >> lane & 1U) == 0) continue;
      lane_values_[lane] = warp[lane].value;
      warp[lane].state = State::Ready;
    }
    return true;
  }
  if (is_waiting) fail("the lanes that reach a shuffle or a vote are not those of its mask");
  return false;
}

void Runner::resume(unsigned index) {
  module_->machine->thread.x = index;
  ucontext_t* start = nullptr;
  if (threads_[index].state == State::Ready) {
    running_ = threads_[index].fiber;
  } else if (!idle_.empty()) {
    running_ = idle_.back();
    idle_.pop_back();
  } else {
    running_ = fibers_.emplace_back(std::make_unique<Fiber>()).get();
    start = start_on(*running_, [] { runner.serve(); });
  }
  switch_stacks(scheduler_.data(), running_->resumption.data(), start);
  if (!failure_.empty()) fail(std::exchange(failure_, {}));
}

/// The life of a fiber. Threads that never wait run one after another, with no switch between them.
void Runner::serve() {
  while (true) {
    module_->run(parameters_);
    unsigned& index = module_->machine->thread.x;
    threads_[index] = {State::Ended};
    const unsigned next = index + step_;
    if (next / kWarp == index / kWarp && next < threads_.size() &&
        threads_[next].state == State::Unstarted) {
      index = next;
      continue;
    }
    idle_.push_back(running_);
    switch_stacks(running_->resumption.data(), scheduler_.data(), nullptr);
  }
}

void Runner::wait(State state, unsigned meeting, unsigned long value) {
  threads_[module_->machine->thread.x] = {state, running_, meeting, value};
  switch_stacks(running_->resumption.data(), scheduler_.data(), nullptr);
}

void Runner::fail(const std::string& why) {
  idle_.clear();
  fibers_.clear();
  throw Error(CUDA_ERROR_LAUNCH_FAILED, module_->name + (": " + why));
}

}  // namespace

void run_blocks(const Module& module, Dimensions grid, unsigned threads, const void* parameters) {
  runner.run(module, grid, threads, parameters);
}

}  // namespace stand_in
