#include "engine/core/allocator.h"

#include <algorithm>
#include <bit>
#include <iomanip>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/shape.h"

// Null unless AddressSanitizer is linked in or preloaded.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*,
                                                                           std::size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             std::size_t);
}

namespace sampan {
namespace {

constexpr std::int64_t kSmallestCacheLimit = std::int64_t{64} << 20;

/// Eight size classes per doubling waste at most an eighth, and let near sizes share blocks.
std::int64_t size_class(std::int64_t bytes) {
  const auto step =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(std::max<std::int64_t>(bytes, 1), std::max(step, kAlignment));
}

/// Lets AddressSanitizer see overruns and stale pointers inside blocks that we keep.
void mark_usable(std::byte* data, std::int64_t usable, std::int64_t bytes) {
  if (__asan_poison_memory_region == nullptr) return;
  __asan_poison_memory_region(data, bytes);
  __asan_unpoison_memory_region(data, usable);
}

std::string in_mebibytes(std::int64_t bytes) {
  return text(std::fixed, std::setprecision(1), static_cast<double>(bytes) / (1 << 20), " MiB");
}

}  // namespace

Allocator::Allocator(std::unique_ptr<MemorySource> source) : source_(std::move(source)) {
  statistics_.limit = source_->capacity();
}

Allocator::~Allocator() {
  release_cache();
  release_arena();
}

Allocator::Block Allocator::allocate(std::int64_t bytes) {
  const std::int64_t size = size_class(bytes);
  const std::scoped_lock lock(mutex_);
  std::byte* data = nullptr;
  if (const auto found = free_blocks_.find(size);
      found != free_blocks_.end() && !found->second.empty()) {
    data = found->second.back();
    found->second.pop_back();
    statistics_.cached -= size;
  } else {
    // Sizes that keep changing would otherwise fill the cache with blocks that never fit again.
    if (statistics_.cached > std::max(kSmallestCacheLimit, 2 * statistics_.peak_allocated)) {
      release_cache();
    }
    data = acquire(size);
  }
  statistics_.allocated += size;
  statistics_.peak_allocated = std::max(statistics_.peak_allocated, statistics_.allocated);
  mark_usable(data, bytes, size);
  return {data, Return{this, size}};
}

Allocator::Block Allocator::borrow_arena(std::int64_t bytes) {
  if (bytes == 0) return {};
  const std::scoped_lock lock(mutex_);
  if (bytes > statistics_.arena) {
    // What was freed before, such as a network's initial values, would add to the new peak.
    if (bytes > statistics_.arena + statistics_.cached) release_cache();
    release_arena();
    arena_ = acquire(size_class(bytes));
    statistics_.arena = size_class(bytes);
  }
  arena_is_lent_ = true;
  mark_usable(arena_, bytes, statistics_.arena);
  return {arena_, Return{this, 0}};
}

void Allocator::check_fits(std::int64_t bytes) const {
  const std::scoped_lock lock(mutex_);
  if (bytes > statistics_.limit) refuse(bytes);
}

void Allocator::release_unused() {
  const std::scoped_lock lock(mutex_);
  release_cache();
  release_arena();
}

void Allocator::set_limit(std::int64_t bytes) {
  if (bytes < 0) fail("the memory limit cannot be negative");
  const std::scoped_lock lock(mutex_);
  statistics_.limit = bytes > 0 ? bytes : source_->capacity();
  release_cache();
  release_arena();
}

MemoryStatistics Allocator::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

void Allocator::reset_peak() {
  const std::scoped_lock lock(mutex_);
  statistics_.peak_allocated = statistics_.allocated;
}

std::byte* Allocator::acquire(std::int64_t bytes) {
  const auto attempt = [&] {
    const std::int64_t held = statistics_.allocated + statistics_.cached + statistics_.arena;
    return bytes <= statistics_.limit - held ? source_->acquire(bytes) : nullptr;
  };
  std::byte* data = attempt();
  if (data == nullptr) {
    release_cache();
    release_arena();
    data = attempt();
  }
  if (data == nullptr) refuse(bytes);
  return data;
}

void Allocator::take_back(std::byte* data, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes == 0) {
    arena_is_lent_ = false;
    return;
  }
  mark_usable(data, 0, bytes);
  free_blocks_[bytes].push_back(data);
  statistics_.allocated -= bytes;
  statistics_.cached += bytes;
}

void Allocator::release_cache() {
  for (const auto& [size, blocks] : free_blocks_) {
    for (std::byte* data : blocks) source_->release(data);
  }
  free_blocks_.clear();
  statistics_.cached = 0;
}

void Allocator::release_arena() {
  if (arena_ == nullptr || arena_is_lent_) return;
  source_->release(std::exchange(arena_, nullptr));
  statistics_.arena = 0;
}

void Allocator::refuse(std::int64_t bytes) const {
  fail<MemoryError>("out of memory: ", in_mebibytes(bytes), " are needed, and tensors hold ",
                    in_mebibytes(statistics_.allocated), " of at most ",
                    in_mebibytes(statistics_.limit));
}

}  // namespace sampan
