// The decompositions and the kernels of detection, forward and backward.

#include "engine/ops/linalg.h"

#include "engine/autograd/backward.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/matmul.h"
#include "engine/ops/regions.h"
#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan::linalg {
namespace {

Tensor sample(const Shape& shape) {
  Numbers numbers(element_count(shape));
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = std::sin(static_cast<double>(i * i + 1));
  return from_host(DType::Float64, shape, numbers.data());
}

Tensor turned(const Tensor& x) { return swap_axes(x, -1, -2); }

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected) {
  return are_close(numbers_in(actual), numbers_in(expected), 1e-9);
}

TEST(Linalg, RectanglesComeBackFromTheirFactors) {
  for (const Shape& shape : {Shape{2, 37, 19}, Shape{2, 3, 5}, Shape{2, 0, 3}, Shape{2, 3, 0}}) {
    const Tensor x = leaf(sample(shape));
    const Results factors = qr(x, Basis::Full);
    const Results singular = svd(x, Basis::Thin);
    const Tensor by_qr = matmul(factors[0], factors[1]);
    const Tensor by_svd = matmul(singular[0] * unsqueeze(singular[1], 1), turned(singular[2]));
    const Tensor by_pinv = matmul(matmul(x, pinv(x, full({2, 1, 1}, 0, DType::Float64))), x);
    EXPECT_TRUE(agree(by_qr + by_svd + by_pinv, x * 3));
    backward(total(by_qr + by_svd + by_pinv) + total(lu(x)[0] * 0));
    EXPECT_TRUE(agree(gradient_of(x), full(shape, 3, DType::Float64)));
  }
}

TEST(Linalg, FunctionsOfSquaresAgree) {
  const Tensor root = sample({2, 35, 70}) / 8;
  const Tensor x = leaf(matmul(root, turned(root)));
  const Tensor lower = cholesky(x);
  const Tensor by_triangles =
      triangular_solve(turned(lower), triangular_solve(lower, root, false), true);
  EXPECT_TRUE(agree(solve(x, root), by_triangles));
  const Tensor values = eigh(x, Basis::None)[0];
  EXPECT_TRUE(agree(log(det(matrix_exp(x))), sum(values, {1})));
  backward(total(log(det(x))));
  EXPECT_TRUE(agree(gradient_of(x), inverse(x)));
}

TEST(Detection, ALaterBoxOfTheSameGroupIsSuppressed) {
  const Tensor boxes = reshape(vector_of({0, 0, 4, 4, 1, 0, 4, 4, 1, 0, 4, 4}), {3, 4});
  const Tensor kept = suppress(boxes, vector_of({0, 0, 1}, DType::Int64), vector_of({0.5, 1, 0}));
  EXPECT_EQ(numbers_in(kept), (Numbers{1, 0, 1}));
}

TEST(Detection, BinsWeighTheirOwnImage) {
  const Tensor images = leaf(reshape(vector_of({0, 0, 0, 0, 1, 5, 3, 4}), {2, 1, 2, 2}).detach());
  const Tensor owners = full({1, 1, 2}, 1, DType::Int64);
  const Tensor rows = reshape(vector_of({1, 2}), {1, 1, 2});
  const Tensor columns = reshape(vector_of({1, 1, 0, 0}), {1, 2, 2});
  const Tensor sums = region_sum(images, owners, rows, columns);
  EXPECT_EQ(numbers_in(sums), (Numbers{20, 0}));
  EXPECT_EQ(numbers_in(region_argmax(images, owners, rows, columns)), (Numbers{5, -1}));
  backward(total(sums));
  EXPECT_EQ(numbers_in(gradient_of(images)), (Numbers{0, 0, 0, 0, 1, 1, 2, 2}));
  EXPECT_THROW(region_sum(images, owners + 1, rows, columns), ValueError);
}

}  // namespace
}  // namespace sampan::linalg
