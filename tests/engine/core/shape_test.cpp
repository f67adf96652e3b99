#include "engine/core/shape.h"

#include <gtest/gtest.h>

namespace sampan {
namespace {

TEST(Shape, BroadcastsByNumPysRule) {
  EXPECT_EQ(broadcast({3, 1, 5}, {4, 1}), (Shape{3, 4, 5}));
  EXPECT_THROW(broadcast({3}, {4}), ValueError);
}

}  // namespace
}  // namespace sampan
