// Sorts, scans and samplers, at lengths around their kernels' limits.

#include <algorithm>
#include <numeric>

#include "engine/autograd/backward.h"
#include "engine/core/random.h"
#include "engine/ops/sample.h"
#include "engine/ops/scan.h"
#include "engine/ops/sort.h"
#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

Numbers with_ties(Dim count) {
  Numbers numbers(count);
  for (Dim i = 0; i < count; ++i) numbers[i] = static_cast<double>(i * 37 % 101 - 50);
  return numbers;
}

TEST(Ordering, APartialSortIsTheStartOfAStableOne) {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Int16}) {
    for (const Dim length : {1, 32, 33, 1000}) {
      const Numbers values = with_ties(length);
      Numbers order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(),
                               [&](double at) { return values[static_cast<Dim>(at)]; });
      for (const Dim count : {Dim{1}, ceil_divide(length, 9), length}) {
        EXPECT_EQ(numbers_in(argsort(vector_of(values, dtype), 0, count, true)),
                  Numbers(order.begin(), order.begin() + count));
      }
    }
  }
}

TEST(Ordering, ASearchLandsOnEitherSideOfEqualValues) {
  const Tensor values = vector_of({0, 2, 9});
  EXPECT_EQ(numbers_in(searchsorted(vector_of({1, 2, 2, 3}), values, false)), (Numbers{0, 1, 4}));
  EXPECT_EQ(numbers_in(searchsorted(vector_of({1, 2, 2, 3}), values, true)), (Numbers{0, 3, 4}));
  EXPECT_EQ(numbers_in(searchsorted(vector_of({}), values, true)), (Numbers{0, 0, 0}));
}

TEST(Ordering, ScansAgreeWhicheverAxisTheLinesLieOn) {
  for (const auto scan : {cumsum, cumprod, logcumsumexp, running_argmax, running_argmin}) {
    for (const Dim length : {1, 5}) {
      std::vector<Numbers> results;
      for (const std::int64_t axis : {0, 1}) {
        const Tensor x = leaf(vector_of(with_ties(length * 1030)));
        const Tensor y = scan(swap_axes(reshape(x, {length, 1030}), 0, axis), axis);
        results.push_back(numbers_in(swap_axes(y, 0, axis)));
        if (!requires_gradient(y)) continue;
        backward(total(y));
        const Numbers gradient = numbers_in(gradient_of(x));
        results.back().insert(results.back().end(), gradient.begin(), gradient.end());
      }
      EXPECT_TRUE(are_close(results[0], results[1], 1e-14));
    }
  }
}

TEST(Ordering, SamplersHaveTheirMeans) {
  set_random_state({});
  const auto mean_of = [](const Tensor& draws) { return numbers_in(mean(draws, {0}))[0]; };
  const auto all = [](double value) { return full({4000}, value, DType::Float32); };
  EXPECT_NEAR(mean_of(bernoulli(all(0.3))), 0.3, 0.03);
  EXPECT_NEAR(mean_of(multinomial_noise(all(1))), 0.5, 0.03);
  for (const double size : {0.5, 40.0}) {
    EXPECT_NEAR(mean_of(poisson(all(size))), size, 0.1 * size);
    EXPECT_NEAR(mean_of(standard_gamma(all(size))), size, 0.1 * size);
    EXPECT_NEAR(mean_of(binomial(all(50), all(size / 50))), size, 0.1 * size);
  }
  EXPECT_NEAR(mean_of(randint({4000}, INT64_MIN, INT64_MAX)), 0, 0x1p59);
}

}  // namespace
}  // namespace sampan
