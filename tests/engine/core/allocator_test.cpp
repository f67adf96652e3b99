#include "engine/core/allocator.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "engine/core/error.h"

namespace sampan {
namespace {

struct Ledger {
  int outstanding = 0;
  bool is_exhausted = false;
};

class CountedMemory : public MemorySource {
 public:
  explicit CountedMemory(Ledger& ledger) : ledger_(ledger) {}

  std::byte* acquire(std::int64_t bytes) override {
    if (ledger_.is_exhausted) return nullptr;
    ++ledger_.outstanding;
    return static_cast<std::byte*>(std::aligned_alloc(kAlignment, bytes));
  }
  void release(std::byte* data) override {
    --ledger_.outstanding;
    std::free(data);
  }
  [[nodiscard]] std::int64_t capacity() const override { return 4096; }

 private:
  Ledger& ledger_;
};

struct Allocation : testing::Test {
  Ledger ledger;
  Allocator allocator{std::make_unique<CountedMemory>(ledger)};
};

TEST_F(Allocation, AFreedBlockServesANearSize) {
  const std::byte* first = allocator.allocate(1000).get();
  EXPECT_EQ(allocator.statistics().cached, 1024);
  const Allocator::Block second = allocator.allocate(1020);
  EXPECT_EQ(second.get(), first);
  EXPECT_EQ(allocator.statistics().allocated, 1024);
  EXPECT_EQ(allocator.statistics().cached, 0);
}

TEST_F(Allocation, NoBytesStillHaveAnAddress) { EXPECT_NE(allocator.allocate(0), nullptr); }

TEST_F(Allocation, TheCacheAndTheIdleArenaMakeRoom) {
  allocator.allocate(1024);
  allocator.borrow_arena(2048);
  const Allocator::Block all = allocator.allocate(4096);
  EXPECT_EQ(ledger.outstanding, 1);
}

TEST_F(Allocation, ALentArenaIsNotTakenAway) {
  const Allocator::Block arena = allocator.borrow_arena(2048);
  allocator.release_unused();
  EXPECT_THROW(allocator.allocate(3000), MemoryError);
  EXPECT_EQ(allocator.statistics().arena, 2048);
}

TEST_F(Allocation, TheArenaGrowsAndIsThenReused) {
  allocator.borrow_arena(1024);
  const std::byte* grown = allocator.borrow_arena(4096).get();
  EXPECT_EQ(allocator.borrow_arena(64).get(), grown);
  allocator.release_unused();
  EXPECT_EQ(ledger.outstanding, 0);
}

TEST_F(Allocation, ARefusalLeavesItUsable) {
  ledger.is_exhausted = true;
  EXPECT_THROW(allocator.allocate(64), MemoryError);
  EXPECT_THROW(allocator.borrow_arena(64), MemoryError);
  ledger.is_exhausted = false;
  EXPECT_EQ(allocator.statistics().allocated + allocator.statistics().arena, 0);
  EXPECT_NE(allocator.borrow_arena(64), nullptr);
}

TEST_F(Allocation, TheLimitCanBeLoweredAndLifted) {
  allocator.set_limit(128);
  EXPECT_THROW(allocator.check_fits(129), MemoryError);
  EXPECT_THROW(allocator.allocate(129), MemoryError);
  allocator.set_limit(0);
  EXPECT_EQ(allocator.statistics().limit, 4096);
}

}  // namespace
}  // namespace sampan
