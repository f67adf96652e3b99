#pragma once

// The runtime as its users see it: values in and out, counters and switches.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "engine/core/tensor.h"

namespace sampan {

enum class FlushReason : std::uint8_t {
  StepBoundary,
  ValueRead,
  DataDependentShape,
  SizeLimit,
  /// An op outside the step, such as another thread's, needed one of its tensors.
  OutsideUse,
};
inline constexpr std::array<std::string_view, 5> kFlushReasonNames{
    "step_boundary", "value_read", "data_dependent_shape", "size_limit", "outside_use"};

/// Chooses where new tensors go. Until then that is what SAMPAN_DEVICE says, "cpu" or "gpu", or
/// else the GPU if there is a usable one.
void set_default_device(Device device);

/// A contiguous tensor on the default device, with a copy of the host's values.
Tensor from_host(DType dtype, const Shape& shape, const void* values);
/// Copies the elements out in row-major order, after running whatever they wait for.
void to_host(const Tensor& tensor, void* values, FlushReason reason = FlushReason::ValueRead);

struct Counters {
  std::int64_t plan_hits = 0;
  std::int64_t plan_misses = 0;
  /// Spent on misses: fusion, preparing kernels and laying out the arena.
  double planning_seconds = 0;
  std::array<std::int64_t, kFlushReasonNames.size()> flushes{};
  /// Runs of a plan that the device did from one launch.
  std::int64_t replays = 0;
  std::size_t cached_plans = 0;
  std::size_t cached_kernels = 0;
};

Counters counters();
void reset_counters();

/// The nodes of the plan that ran last, one to a line.
std::string last_plan();

/// Drops every plan and kernel, and returns unused memory to the system.
void clear_caches();

/// While true, this thread's ops run at once even inside a step. It starts out true if the
/// environment has SAMPAN_EAGER=1.
bool& force_eager();

/// Lets an embedding language give up its own lock while the engine works or waits. `leave` gets
/// what `enter` returned, unless that was null.
struct BlockingHooks {
  void* (*enter)() = []() -> void* { return nullptr; };
  void (*leave)(void*) = nullptr;
};
BlockingHooks& blocking_hooks();

}  // namespace sampan
