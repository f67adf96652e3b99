#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace sampan {

/// Every block, and every value in an arena, starts on a multiple of this.
inline constexpr std::int64_t kAlignment = 64;

/// A device's raw memory.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// Null when the memory is not to be had.
  virtual std::byte* acquire(std::int64_t bytes) = 0;
  virtual void release(std::byte* data) = 0;
  [[nodiscard]] virtual std::int64_t capacity() const = 0;
};

struct MemoryStatistics {
  std::int64_t allocated = 0;  ///< Held by tensors.
  std::int64_t peak_allocated = 0;
  std::int64_t cached = 0;  ///< Freed, and kept for the next tensor of that size.
  std::int64_t arena = 0;
  std::int64_t limit = 0;
};

/// Keeps freed blocks for reuse, since a fresh page costs far more than the arithmetic on it. It
/// also owns the device's arena, so that it can give that up too when memory runs short.
class Allocator {
 public:
  struct Return {
    Allocator* allocator;
    std::int64_t bytes;  ///< Zero for the arena.
    void operator()(std::byte* data) const { allocator->take_back(data, bytes); }
  };
  using Block = std::unique_ptr<std::byte, Return>;

  explicit Allocator(std::unique_ptr<MemorySource> source);
  ~Allocator();
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  /// Throws MemoryError.
  Block allocate(std::int64_t bytes);
  /// Lends the arena, grown to at least this size. There is one borrower at a time.
  Block borrow_arena(std::int64_t bytes);
  /// Throws MemoryError for a size that could never be allocated.
  void check_fits(std::int64_t bytes) const;

  /// Hands the cached blocks and the idle arena back to the source.
  void release_unused();
  /// Caps all memory held. Zero means the source's capacity.
  void set_limit(std::int64_t bytes);
  [[nodiscard]] MemoryStatistics statistics() const;
  void reset_peak();

 private:
  std::byte* acquire(std::int64_t bytes);
  void take_back(std::byte* data, std::int64_t bytes);
  void release_cache();
  void release_arena();
  [[noreturn]] void refuse(std::int64_t bytes) const;

  std::unique_ptr<MemorySource> source_;
  mutable std::mutex mutex_;
  std::unordered_map<std::int64_t, std::vector<std::byte*>> free_blocks_;
  std::byte* arena_ = nullptr;
  bool arena_is_lent_ = false;
  MemoryStatistics statistics_;
};

}  // namespace sampan
