#include "engine/autograd/backward.h"

#include "engine/autograd/custom.h"
#include "engine/autograd/recompute.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/view.h"
#include "engine/runtime/step.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

struct Backward : testing::Test {
  Numbers gradient() { return numbers_in(gradient_of(x)); }

  Tensor x = leaf(vector_of({1, 2, 3, 4}));
};

TEST_F(Backward, SumsOverPathsAndPasses) {
  backward(x * x + x);
  EXPECT_EQ(gradient(), (Numbers{3, 5, 7, 9}));
  backward(x, vector_of({1, 0, 0, -1}));
  EXPECT_EQ(gradient(), (Numbers{4, 5, 7, 8}));
}

TEST_F(Backward, GivesEachLeafItsOwnStorageAndType) {
  const Tensor twin = leaf(vector_of({1, 2, 3, 4}));
  const Tensor single = leaf(vector_of({1}, DType::Float32));
  backward(x + twin + single);
  assign(gradient_of(twin), 7);
  EXPECT_EQ(gradient(), Numbers(4, 1));
  EXPECT_EQ(gradient_of(single).dtype(), DType::Float32);
  EXPECT_EQ(numbers_in(gradient_of(single)), Numbers{4});
}

TEST_F(Backward, AClearedGradientIsZerosOrNothing) {
  backward(x);
  clear_gradient(x, true);
  EXPECT_EQ(gradient(), Numbers(4, 0));
  clear_gradient(x, false);
  EXPECT_FALSE(gradient_of(x).defined());
}

TEST_F(Backward, ReleasesSavedTensorsUnlessAskedToRetainThem) {
  Tensor hidden = x * 2;
  const std::weak_ptr<Storage> saved = hidden.storage();
  const Tensor root = square(std::exchange(hidden, {}));
  backward(root, {}, {.retain_graph = true});
  EXPECT_FALSE(saved.expired());
  backward(root);
  EXPECT_TRUE(saved.expired());
  EXPECT_EQ(gradient(), (Numbers{16, 32, 48, 64}));
  EXPECT_THROW(backward(root), RuntimeError);
}

TEST_F(Backward, RefusesASavedTensorThatWasOverwritten) {
  const Tensor factor = vector_of({1, 1, 1, 1});
  const Tensor root = x * factor;
  assign(select(factor, 0, 1), 5);
  EXPECT_TRUE(message_of<RuntimeError>([&] { backward(root); }).starts_with("multiply: "));
}

TEST_F(Backward, RefusesARootWithoutHistoryOrAMisshapenSeed) {
  EXPECT_THROW(backward(x.detach()), RuntimeError);
  EXPECT_THROW(backward(x, vector_of({1})), ValueError);
}

TEST_F(Backward, FlowsThroughAWriteToAnEarlierView) {
  const Tensor base = x * 1;
  const Tensor tail = slice(base, 0, 1, 4);
  assign(slice(base, 0, 2, 4), slice(x, 0, 0, 2) * 10);
  backward(tail);
  EXPECT_EQ(gradient(), (Numbers{10, 11, 0, 0}));
}

TEST_F(Backward, ALongChainOverflowsNoStack) {
  Tensor value = x;
  for (int i = 0; i < 100000; ++i) value = neg(value);
  backward(value);
  value = {};
  EXPECT_EQ(gradient(), Numbers(4, 1));
}

TEST_F(Backward, ReturnsTheGradientsAskedForAndStoresNone) {
  const Tensor hidden = x * 2;
  const Tensor root = square(hidden);
  const std::vector<Tensor> found =
      gradients({&root, 1}, std::array{Tensor()}, std::array{hidden, x}, {}, {});
  EXPECT_EQ(numbers_in(found[0]), (Numbers{4, 8, 12, 16}));
  EXPECT_EQ(numbers_in(found[1]), (Numbers{8, 16, 24, 32}));
  EXPECT_FALSE(gradient_of(x).defined());
}

TEST_F(Backward, RunsACustomRuleOnWhatItSaved) {
  const Tensor result = square(x.detach());
  record_custom("square", {&x, 1}, {&result, 1}, std::array{CustomSaved{.tensor = x}},
                [](const auto& incoming, const auto& saved) {
                  return std::vector{incoming[0] * saved[0] * 2};
                });
  backward(result);
  EXPECT_EQ(gradient(), (Numbers{2, 4, 6, 8}));
}

TEST_F(Backward, ARecomputedFunctionKeepsNothingAndWritesOnce) {
  const Tensor count = vector_of({0});
  std::weak_ptr<Storage> saved;
  const auto function = [&] {
    assign(count, count + 1);
    const Tensor hidden = x * clone(count);
    saved = hidden.storage();
    return square(hidden);
  };
  Tensor root;
  recompute([&] { root = function(); }, function, true);
  EXPECT_TRUE(saved.expired());
  backward(root);
  EXPECT_EQ(gradient(), (Numbers{2, 4, 6, 8}));
  EXPECT_EQ(numbers_in(count), Numbers{1});
}

Tensor tangle(const Tensor& x) {
  const Tensor square_matrix = reshape(tanh(x * 0.3), {2, 2});
  const Tensor product = matmul(square_matrix, swap_axes(exp(square_matrix), 0, 1));
  assign(select(product, 1, 0), sin(slice(x, 0, 0, 4, 2)));
  return total(square(take(flatten(product), vector_of({0, 1, 1, 2}, DType::Int64), 0)) / x);
}

Tensor gradient_of_tangle(const Tensor& x, BackwardOptions options) {
  backward(tangle(x), {}, options);
  Tensor gradient = gradient_of(x);
  clear_gradient(x, false);
  return gradient;
}

TEST_F(Backward, SecondDerivativesMatchFiniteDifferences) {
  const Tensor direction = vector_of({1, -2, 0.5, 3});
  const auto slope_at = [&](double distance) {
    return gradient_of_tangle(leaf(x.detach() + direction * distance), {});
  };
  const Numbers expected = numbers_in((slope_at(1e-6) - slope_at(-1e-6)) / 2e-6);
  for (const bool eager : {true, false}) {
    const Scoped mode(force_eager(), eager);
    Step step;
    backward(gradient_of_tangle(x, {.create_graph = true}), direction);
    step.finish();
    EXPECT_TRUE(are_close(gradient(), expected, 1e-7));
    clear_gradient(x, false);
  }
}

}  // namespace
}  // namespace sampan
