#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/plan/schedule.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/replay.h"

namespace sampan {

/// A recording made ready to run again and again: fused, with kernels and arena offsets.
class Plan {
 public:
  Plan(Device device, Graph recording);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// Whether a kernel can raise the fault flag.
  [[nodiscard]] bool can_fault() const { return can_fault_; }

  /// Whether one raises it or heeds it.
  [[nodiscard]] bool uses_flag() const { return uses_flag_; }

  /// `bases` has the address of each buffer. Those of temporaries are filled in here. If timed,
  /// the back end gets a mark before the first node and one after each. A MemoryError comes before
  /// any kernel has run.
  void run(std::span<std::byte*> bases, bool is_timed, bool may_replay) const;

 private:
  Backend& backend_;
  Graph graph_;
  std::vector<std::shared_ptr<const Kernel>> kernels_;
  std::vector<std::int64_t> scratch_bytes_;
  std::vector<Segment> segments_;
  ArenaLayout arena_;
  bool can_fault_ = false;
  bool uses_flag_ = false;
  /// Null unless the device has a queue and the plan is one segment.
  std::unique_ptr<Replay> replay_;
};

}  // namespace sampan
