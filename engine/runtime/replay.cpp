#include "engine/runtime/replay.h"

#include <algorithm>

namespace sampan {
namespace {

/// Copying this much costs next to nothing, so a result this small is not expected to stay put.
constexpr std::int64_t kSmallBytes = 256 << 10;
/// Copies may come to this, or to a quarter of the arena.
constexpr std::int64_t kAffordableBytes = 32 << 20;
constexpr std::int64_t kPlaceAlignment = 256;
constexpr std::int64_t kMostPatience = 256;

}  // namespace

Replay::Replay(Queue& queue, const Graph& graph, const ArenaLayout& arena,
               std::span<const std::int64_t> scratch_bytes)
    : queue_(queue),
      graph_(graph),
      arena_(arena),
      scratch_bytes_(scratch_bytes),
      extents_(extents_of(graph)),
      moved_in_(graph.buffers.size()) {}

Replay::Placement Replay::place() const {
  Placement placement{.arena_bytes = arena_.bytes};
  for (std::size_t buffer = 0; buffer < extents_.size(); ++buffer) {
    const Buffer::Role role = graph_.buffers[buffer].role;
    const Extent& extent = extents_[buffer];
    const bool has_moved = moved_in_[buffer] > std::max<std::int64_t>(runs_ - 4 * patience_, 0);
    const bool may_move = role != Buffer::Role::Input && extent.bytes() <= kSmallBytes;
    placement.offsets.emplace_back();
    if (role == Buffer::Role::Temporary || !(has_moved || may_move)) continue;
    placement.offsets.back() = placement.arena_bytes - extent.begin;
    placement.arena_bytes += round_up(extent.bytes(), kPlaceAlignment);
    placement.copied_bytes += extent.bytes();
  }
  return placement;
}

std::optional<std::int64_t> Replay::prepare(std::span<std::byte* const> bases) {
  bool fits = true;
  if (runs_++ == 0) last_bases_.assign(bases.begin(), bases.end());
  for (std::size_t buffer = 0; buffer < bases.size(); ++buffer) {
    if (std::exchange(last_bases_[buffer], bases[buffer]) == bases[buffer]) continue;
    moved_in_[buffer] = runs_;
    fits = fits && (!placement_ || placement_->offsets[buffer]);
  }
  if (!fits) give_up();
  if (runs_ >= next_look_) {
    // Weights that moved once, as when a second network uses this plan, need no copies for long.
    Placement found = place();
    const std::int64_t limit = placement_ ? placement_->copied_bytes / 2 - kSmallBytes
                                          : std::max(kAffordableBytes, arena_.bytes / 4);
    if (found.copied_bytes <= limit) {
      capture_.reset();
      placement_ = std::move(found);
    }
    next_look_ = runs_ + 4 * patience_;
  }
  return placement_ ? std::optional(placement_->arena_bytes) : std::nullopt;
}

void Replay::give_up() {
  capture_.reset();
  placement_.reset();
  next_look_ = runs_ + patience_;
  patience_ = std::min(2 * patience_, kMostPatience);
}

void Replay::run(std::span<std::byte* const> bases, std::byte* arena, const Issue& issue) {
  const auto& offsets = placement_->offsets;
  if (!capture_ || arena != captured_arena_) {
    std::vector<std::byte*> fixed(bases.begin(), bases.end());
    for (std::size_t buffer = 0; buffer < fixed.size(); ++buffer) {
      if (offsets[buffer]) fixed[buffer] = arena + *offsets[buffer];
    }
    const auto predecessors = predecessors_of(graph_, arena_, scratch_bytes_);
    capture_ = queue_.capture(predecessors, [&](std::size_t node) { issue(node, fixed); });
    captured_arena_ = arena;
  }
  std::vector<Move> before;
  std::vector<Move> after;
  for (std::size_t buffer = 0; buffer < offsets.size(); ++buffer) {
    const Extent& extent = extents_[buffer];
    if (!offsets[buffer] || extent.bytes() == 0) continue;
    std::byte* own = bases[buffer] + extent.begin;
    std::byte* fixed = arena + (*offsets[buffer] + extent.begin);
    if (graph_.buffers[buffer].role != Buffer::Role::Output)
      before.push_back({fixed, own, extent.bytes()});
    if (extent.is_written) after.push_back({own, fixed, extent.bytes()});
  }
  queue_.move(before);
  capture_->launch();
  queue_.move(after);
}

}  // namespace sampan
