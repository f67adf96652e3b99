#include <gtest/gtest.h>

#include "engine/cuda/kernel.h"
#include "engine/ops/linalg.h"

namespace sampan {
namespace {

TEST(CudaKernels, ServeEveryOp) {
  for (const Op* op : all_ops())
    EXPECT_TRUE(op->is(kView) || linalg::is_host_only(*op) || cuda::serves(*op)) << op->name;
}

}  // namespace
}  // namespace sampan
