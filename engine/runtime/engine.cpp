#include "engine/runtime/engine.h"

#include <cstdlib>

#include "engine/runtime/plan.h"

namespace sampan {

Engine& engine() {
  // Never destroyed: tensors and threads may outlive static destructors.
  static Engine& instance = *new Engine;
  return instance;
}

EngineLock::EngineLock() {
  if (engine_.mutex.try_lock()) return;
  void* token = blocking_hooks().enter();
  engine_.mutex.lock();
  engine_.blocking_token = token;
}

EngineLock::~EngineLock() {
  void* token = std::exchange(engine_.blocking_token, nullptr);
  engine_.mutex.unlock();
  if (token != nullptr) blocking_hooks().leave(token);
}

void begin_slow_work() {
  if (engine().blocking_token == nullptr) engine().blocking_token = blocking_hooks().enter();
}

std::shared_ptr<const Kernel> kernel_for(Device device, const Node& node) {
  engine().has_used_gpu |= device == Device::Gpu;
  Key key;
  key.add(static_cast<std::int64_t>(device));
  key.add_node(node, false);
  if (auto kernel = engine().kernels.find(key)) return kernel;
  return engine().kernels.insert(key, backend(device).prepare(node));
}

void materialize(Storage& storage) {
  if (storage.data() == nullptr)
    storage.block = backend(storage.device).allocator().allocate(storage.bytes);
}

void throw_fault(const Node& node, const Fault& fault) {
  const std::vector<Layout> inputs = layouts_of(node.inputs);
  try {
    node.op->raise_fault(inputs, node.attributes, fault.value);
    fail<RuntimeError>("its kernel reported a fault");
  } catch (Error& error) {
    locate(error, node.op->name, node.op->inputs, inputs);
    throw;
  }
}

Counters counters() {
  const auto lock = lock_engine();
  Counters result = engine().counters;
  result.cached_plans = engine().plans.size();
  result.cached_kernels = engine().kernels.size();
  return result;
}

void reset_counters() {
  const auto lock = lock_engine();
  engine().counters = {};
}

std::string last_plan() {
  const auto lock = lock_engine();
  return engine().last_plan ? text(engine().last_plan->graph()) : "";
}

void clear_caches() {
  const auto lock = lock_engine();
  engine().last_plan.reset();
  engine().plans.clear();
  engine().kernels.clear();
  cpu_backend().allocator().release_unused();
  if (engine().has_used_gpu) gpu_backend().allocator().release_unused();
}

bool& force_eager() {
  static const bool from_environment = [] {
    const char* value = std::getenv("SAMPAN_EAGER");
    return value != nullptr && std::string_view(value) == "1";
  }();
  thread_local bool forced = from_environment;
  return forced;
}

BlockingHooks& blocking_hooks() {
  static BlockingHooks hooks;
  return hooks;
}

}  // namespace sampan
