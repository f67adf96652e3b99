// Small products in float32 against plain loops in float64, however their work is shared out.

#include "engine/ops/matmul.h"

#include <hwy/targets.h>

#include <random>

#include "engine/cpu/threads.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"
#include "engine/runtime/step.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

struct Sizes {
  Dim rows, depth, columns;
};

Tensor matrix(Dim height, Dim width, bool is_transposed, std::minstd_rand& random) {
  Numbers numbers(height * width);
  for (double& number : numbers) number = static_cast<double>(random() % 2049) / 1024 - 1;
  const Tensor values = vector_of(numbers, DType::Float32);
  return is_transposed ? swap_axes(reshape(values, {width, height}), 0, 1)
                       : reshape(values, {height, width});
}

Numbers product_of(const Numbers& left, const Numbers& right, const Sizes& sizes) {
  const auto [rows, depth, columns] = sizes;
  Numbers sums(rows * columns);
  for (Dim i = 0; i < rows * columns; ++i) {
    for (Dim k = 0; k < depth; ++k) {
      sums[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
    }
  }
  return sums;
}

class SmallProducts : public testing::TestWithParam<Sizes> {
 public:
  ~SmallProducts() override {
    hwy::SetSupportedTargetsForTest(0);
    cpu::set_thread_count(threads_);
  }

 protected:
  template <class Compute>
  void expect_everywhere(const Numbers& expected, const Compute& compute) {
    for (std::int64_t left = targets_; left != 0; left &= left - 1) {
      hwy::SetSupportedTargetsForTest(left & -left);
      for (const int threads : {1, 3, 16}) {
        cpu::set_thread_count(threads);
        EXPECT_TRUE(are_close(numbers_in(compute()), expected, 1e-5))
            << hwy::TargetName(left & -left) << " with " << threads << " threads";
      }
    }
  }

 private:
  std::int64_t targets_ = hwy::SupportedTargets() & HWY_TARGETS;
  int threads_ = cpu::thread_count();
};

TEST_P(SmallProducts, AreRightInEachOrderOfMemory) {
  const auto [rows, depth, columns] = GetParam();
  std::minstd_rand random;
  for (const int transposed : {0, 1, 2, 3}) {
    SCOPED_TRACE(transposed);
    const Tensor x = matrix(rows, depth, transposed % 2 == 1, random);
    const Tensor y = matrix(depth, columns, transposed >= 2, random);
    expect_everywhere(product_of(numbers_in(x), numbers_in(y), GetParam()),
                      [&] { return matmul(x, y); });
  }
}

TEST_P(SmallProducts, TakeABiasAndARelu) {
  const auto [rows, depth, columns] = GetParam();
  std::minstd_rand random;
  const Tensor x = matrix(rows, depth, false, random);
  const Tensor y = matrix(depth, columns, false, random);
  const Tensor bias = flatten(matrix(1, columns, false, random));
  const Numbers shifts = numbers_in(bias);
  Numbers expected = product_of(numbers_in(x), numbers_in(y), GetParam());
  for (Dim i = 0; i < rows * columns; ++i) {
    expected[i] = std::max(expected[i] + shifts[i % columns], 0.0);
  }
  expect_everywhere(expected, [&] {
    Step step(false, true);
    Tensor result = relu(linear(x, y, bias));
    step.finish(false);
    return result;
  });
}

// The threads share the rows, the depth or the columns, in whole packs or not.
INSTANTIATE_TEST_SUITE_P(, SmallProducts,
                         testing::Values(Sizes{8, 1, 8}, Sizes{301, 67, 96}, Sizes{157, 140, 75},
                                         Sizes{13, 1100, 144}, Sizes{23, 397, 263},
                                         Sizes{19, 90, 1101}, Sizes{37, 61, 784}));

}  // namespace
}  // namespace sampan
