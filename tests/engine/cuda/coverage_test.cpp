#include <gtest/gtest.h>

#include "engine/cuda/kernel.h"

namespace sampan {
namespace {

TEST(CudaKernels, ServeEveryOp) {
  for (const Op* op : all_ops()) EXPECT_TRUE(op->is(kView) || cuda::serves(*op)) << op->name;
}

}  // namespace
}  // namespace sampan
