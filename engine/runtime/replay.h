#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/plan/ordering.h"
#include "engine/runtime/backend.h"

namespace sampan {

/// Runs a plan that repeats from a capture, which fixes every address. Weights stay where they
/// are, but batches and results do not. Those get a fixed place behind the plan's values in the
/// arena, and are copied in before the launch and out after it.
class Replay {
 public:
  /// Runs one node, with the buffers at these addresses.
  using Issue = std::function<void(std::size_t node, std::span<std::byte* const> bases)>;

  /// The arguments must outlive this.
  Replay(Queue& queue, const Graph& graph, const ArenaLayout& arena,
         std::span<const std::int64_t> scratch_bytes);

  /// Takes note of this run's addresses, those of temporaries aside. Returns how large an arena
  /// `run` needs, or nothing if the nodes are to be launched one by one this time.
  std::optional<std::int64_t> prepare(std::span<std::byte* const> bases);
  void run(std::span<std::byte* const> bases, std::byte* arena, const Issue& issue);
  /// Drops the capture, and waits longer than last time before the next.
  void give_up();

 private:
  struct Placement {
    /// For each buffer, where in the arena its base is. Nothing for one that is used where it is.
    std::vector<std::optional<std::int64_t>> offsets;
    std::int64_t copied_bytes = 0;
    std::int64_t arena_bytes = 0;
  };

  [[nodiscard]] Placement place() const;

  Queue& queue_;
  const Graph& graph_;
  const ArenaLayout& arena_;
  std::span<const std::int64_t> scratch_bytes_;
  std::vector<Extent> extents_;

  std::int64_t runs_ = 0;
  std::vector<std::byte*> last_bases_;
  /// For each buffer, the last run that found it at a new address, or zero.
  std::vector<std::int64_t> moved_in_;
  /// How many runs go by before a capture, and between two looks for a better one.
  std::int64_t patience_ = 2;
  std::int64_t next_look_ = 3;

  std::optional<Placement> placement_;
  std::unique_ptr<Capture> capture_;
  std::byte* captured_arena_ = nullptr;
};

}  // namespace sampan
