#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/plan/schedule.h"
#include "engine/runtime/backend.h"

namespace sampan {

/// A recording made ready to run again and again: fused, with kernels and arena offsets.
class Plan {
 public:
  Plan(Device device, Graph recording);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] std::int64_t arena_bytes() const { return arena_.bytes; }

  /// `bases` has the address of each buffer. Those of temporaries are filled in here. If timed,
  /// the back end gets a mark before the first node and one after each.
  void run(std::span<std::byte*> bases, std::byte* arena, bool is_timed) const;

 private:
  Backend& backend_;
  Graph graph_;
  std::vector<std::shared_ptr<const Kernel>> kernels_;
  std::vector<Segment> segments_;
  ArenaLayout arena_;
};

}  // namespace sampan
