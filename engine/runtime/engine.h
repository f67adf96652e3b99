#pragma once

// State that the parts of the runtime share.

#include <mutex>

#include "engine/runtime/backend.h"
#include "engine/runtime/cache.h"
#include "engine/runtime/runtime.h"

namespace sampan {

class Plan;
class Profile;
struct Launch;

struct Engine {
  std::mutex mutex;
  /// From `BlockingHooks::enter`, if the holder of the mutex has called it.
  void* blocking_token = nullptr;
  Cache<Kernel> kernels{4096};
  Cache<Plan> plans{256};
  std::shared_ptr<const Plan> last_plan;
  std::shared_ptr<Launch> unchecked_launch;
  /// Whether anything has run on the GPU.
  bool has_used_gpu = false;
  Counters counters;
  std::vector<Profile*> profiles;
};

Engine& engine();

/// Threads take turns in the engine, since one op already uses every core. The embedding
/// language's lock is taken back only after this one is given up, so that nobody holds up the
/// engine while waiting for it.
class EngineLock {
 public:
  EngineLock();
  ~EngineLock();
  EngineLock(const EngineLock&) = delete;
  EngineLock& operator=(const EngineLock&) = delete;

 private:
  Engine& engine_ = engine();
};

inline EngineLock lock_engine() { return {}; }

/// Gives up the embedding language's lock for as long as the caller holds the engine's.
void begin_slow_work();

std::shared_ptr<const Kernel> kernel_for(Device device, const Node& node);

/// Gives the storage memory if it has none.
void materialize(Storage& storage);

/// Runs whatever the tensor waits for, and gives its element at index zero, on its device. Takes
/// the engine lock.
std::byte* address_of_values(const Tensor& tensor);

[[noreturn]] void throw_fault(const Node& node, const Fault& fault);

}  // namespace sampan
