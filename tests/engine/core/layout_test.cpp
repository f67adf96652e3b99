#include "engine/core/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace sampan {
namespace {

Layout floats(const Shape& shape) { return Layout::contiguous(DType::Float32, shape); }

/// Where each element is, in row-major order.
std::vector<std::int64_t> places(const Layout& layout) {
  std::vector<std::int64_t> result(layout.count(), layout.offset);
  for (Dim element = 0; element < layout.count(); ++element) {
    Dim rest = element;
    for (std::size_t axis = layout.rank(); axis-- > 0; rest /= layout.shape[axis]) {
      result[element] += rest % layout.shape[axis] * layout.strides[axis];
    }
  }
  return result;
}

TEST(Shape, BroadcastsByNumPysRule) {
  EXPECT_EQ(broadcast({3, 1, 5}, {4, 1}), (Shape{3, 4, 5}));
  EXPECT_EQ(broadcast({1}, {0}), Shape{0});
  EXPECT_THROW(broadcast({3}, {4}), ValueError);
}

TEST(Shape, RefusesWhatCannotExist) {
  EXPECT_THROW(floats({2, -1}), ValueError);
  EXPECT_THROW(floats({Dim{1} << 40, 0, Dim{1} << 40}), MemoryError);
  EXPECT_THROW(Shape(kMaxRank + 1, 1), ValueError);
}

TEST(Shape, AxesCountFromEitherEndAndAppearOnce) {
  EXPECT_EQ(axis_mask({0, -1}, 3), 0b101U);
  EXPECT_THROW(axis_mask({2, -1}, 3), ValueError);
  EXPECT_THROW(axis_mask({3}, 3), ValueError);
}

TEST(DType, PromotionHoldsBothOperands) {
  EXPECT_EQ(promote(DType::UInt8, DType::Int8), DType::Int16);
  EXPECT_EQ(promote(DType::BFloat16, DType::Float16), DType::Float32);
  EXPECT_EQ(promote(DType::Int64, DType::Float16), DType::Float16);
}

TEST(Layout, ChannelsLastIsDenseButNotContiguous) {
  const Layout layout = Layout::channels_last(DType::Float32, {2, 3, 4, 5});
  EXPECT_EQ(layout.strides, (Strides{60, 1, 15, 3}));
  EXPECT_EQ(layout.order(), (Axes{0, 2, 3, 1}));
  EXPECT_TRUE(layout.is_dense());
  EXPECT_FALSE(layout.is_contiguous());
}

TEST(Layout, AxesOfSizeOneHaveNoSay) {
  EXPECT_TRUE(Layout::channels_last(DType::Float32, {2, 1, 4, 5}).is_contiguous());
  EXPECT_FALSE(floats({3}).broadcast_to({1, 3}).is_broadcast());
  EXPECT_TRUE(floats({3}).broadcast_to({2, 3}).is_broadcast());
}

TEST(Layout, AReshapeNamesTheSameElementsOrIsRefused) {
  const Layout reversed{.shape = {2, 3, 4}, .strides = {-24, -8, -2}, .offset = 47};
  int views = 0;
  for (const Layout& base : {floats({2, 3, 4}), floats({4}).broadcast_to({2, 3, 4}), reversed}) {
    Axes order = all_axes(3);
    do {
      const Layout source = base.permuted(order);
      for (const Shape& shape : {Shape{24}, {6, 4}, {4, 6}, {2, 1, 12}, {2, 2, 3, 2}}) {
        const std::optional<Layout> view = source.reshaped(shape);
        if (!view) continue;
        ++views;
        EXPECT_EQ(places(*view), places(source));
      }
    } while (std::next_permutation(order.begin(), order.end()));
  }
  EXPECT_GT(views, 15);
  EXPECT_TRUE(reversed.reshaped({24}));
  EXPECT_FALSE(floats({2, 3}).permuted({1, 0}).reshaped({6}));
}

}  // namespace
}  // namespace sampan
