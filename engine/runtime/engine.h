#pragma once

// State that the parts of the runtime share.

#include <mutex>

#include "engine/runtime/backend.h"
#include "engine/runtime/cache.h"
#include "engine/runtime/runtime.h"

namespace sampan {

class Plan;

struct Engine {
  std::mutex mutex;
  Cache<Kernel> kernels{4096};
  Cache<Plan> plans{256};
  std::shared_ptr<const Plan> last_plan;
  Counters counters;
};

Engine& engine();

/// Brackets slow work with the blocking hooks.
class Blocking {
 public:
  explicit Blocking(bool is_slow = true)
      : active_(is_slow && blocking_hooks().enter != nullptr),
        token_(active_ ? blocking_hooks().enter() : nullptr) {}
  ~Blocking() {
    if (active_) blocking_hooks().leave(token_);
  }
  Blocking(const Blocking&) = delete;
  Blocking& operator=(const Blocking&) = delete;

 private:
  bool active_;
  void* token_;
};

/// Threads take turns in the engine, since one op already uses every core.
std::unique_lock<std::mutex> lock_engine();

std::shared_ptr<const Kernel> kernel_for(const Node& node);

/// Gives the storage memory if it has none.
void materialize(Storage& storage);

[[noreturn]] void throw_fault(const Node& node, LayerName layer, const Fault& fault);

}  // namespace sampan
