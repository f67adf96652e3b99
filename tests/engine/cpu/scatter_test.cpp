// Scatters, padding and strided views stay inside their tensors, also with bad indices.

#include "engine/ops/scatter.h"

#include "engine/autograd/backward.h"
#include "engine/autograd/sparse_gradient.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/pad.h"
#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

Tensor index_of(const Numbers& numbers) { return vector_of(numbers, DType::Int32); }

TEST(Scatter, CombinesRepeatedIndicesInEveryType) {
  for (const DType dtype :
       {DType::Int8, DType::Int64, DType::Float16, DType::Float32, DType::Float64}) {
    const auto combined = [&](Combine combine) {
      return numbers_in(scatter(vector_of({1, 2, 3}, dtype), index_of({2, 0, -1}),
                                vector_of({5, 0, 4}, dtype), 0, combine));
    };
    EXPECT_EQ(combined(Combine::Assign), (Numbers{0, 2, 4}));
    EXPECT_EQ(combined(Combine::Add), (Numbers{1, 2, 12}));
    EXPECT_EQ(combined(Combine::Multiply), (Numbers{0, 2, 60}));
    EXPECT_EQ(combined(Combine::Max), (Numbers{1, 2, 5}));
    EXPECT_EQ(combined(Combine::Min), (Numbers{0, 2, 3}));
  }
}

TEST(Scatter, ThreadsShareLongRows) {
  const Tensor table = full({3, 20011}, 0, DType::Float32);
  scatter_into(table, unsqueeze(index_of({2, 0, 2, 2}), 1), 1, 0, Combine::Add);
  EXPECT_EQ(numbers_in(sum(table, {1})), (Numbers{20011, 0, 3 * 20011}));
}

TEST(Scatter, WritesNothingAfterABadIndex) {
  const Tensor table = vector_of({1, 2});
  EXPECT_THROW(scatter_into(table, index_of({0, -3}), 7, 0, Combine::Assign), IndexError);
  EXPECT_EQ(numbers_in(table), (Numbers{1, 2}));
}

TEST(Pad, WrapsMoreThanOnceAndCountsTheCopiesInItsGradient) {
  const Tensor x = leaf(vector_of({1, 2}));
  const Tensor padded = pad(x, {3}, {4}, PadMode::Circular, 0);
  backward(padded);
  EXPECT_EQ(numbers_in(padded), (Numbers{2, 1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_EQ(numbers_in(gradient_of(x)), (Numbers{4, 5}));
}

TEST(SparseGradient, StaysSparseUntilItIsRead) {
  const Tensor table = leaf(full({6, 1}, 0, DType::Float64));
  backward(take_rows_sparsely(table, index_of({4, 1})) +
           take_rows_sparsely(table, index_of({4, 4})));
  EXPECT_TRUE(is_sparse(table.state().gradient));
  EXPECT_EQ(numbers_in(sum_by_row(table.state().gradient).sums), (Numbers{1, 3, 0, 0}));
  EXPECT_EQ(numbers_in(gradient_of(table)), (Numbers{0, 1, 0, 0, 3, 0}));
}

}  // namespace
}  // namespace sampan
