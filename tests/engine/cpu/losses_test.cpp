// The kernels that index by labels and lengths, also with ones that are out of range.

#include "engine/autograd/backward.h"
#include "engine/ops/alignment.h"
#include "engine/ops/labels.h"
#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

using lattice::Kind;

Tensor wholes(const Numbers& numbers) { return vector_of(numbers, DType::Int64); }

/// With scores of zero, the loss is minus the logarithm of the number of paths.
Tensor loss_of(Kind kind, const Tensor& scores, const Numbers& labels, double frames,
               double length) {
  return alignment_loss(kind, scores, reshape(wholes(labels), {1, std::ssize(labels)}),
                        wholes({frames}), wholes({length}), full({1, 2}, 1, DType::Float64), 0);
}

TEST(Alignment, CountsPathsAndSharesEachStepAmongThem) {
  struct Case {
    Kind kind;
    Shape shape;
    double paths;
    double steps;
  };
  for (const Case& test :
       {Case{Kind::Ctc, {4, 1, 3}, 5, 3}, Case{Kind::Transducer, {1, 4, 3, 3}, 6, 5}}) {
    const Tensor scores = leaf(full(test.shape, 0, DType::Float64));
    const Tensor loss = loss_of(test.kind, scores, {1, 2}, 3, 2);
    EXPECT_TRUE(are_close(numbers_in(loss), {-std::log(test.paths)}, 1e-12));
    backward(loss);
    EXPECT_TRUE(are_close(numbers_in(total(gradient_of(scores))), {-test.steps}, 1e-12));
  }
}

TEST(Alignment, RefusesLabelsAndLengthsOutOfRange) {
  const auto refusal = [](const Numbers& labels, double frames, double length) {
    return message_of<ValueError>([&] {
      numbers_in(
          loss_of(Kind::Transducer, full({1, 4, 2, 3}, 0, DType::Float32), labels, frames, length));
    });
  };
  EXPECT_TRUE(refusal({1, 2}, 4, 1).empty());
  EXPECT_FALSE(refusal({1, 2}, 5, 1).empty());
  EXPECT_FALSE(refusal({1, 2}, 4, 2).empty());
  EXPECT_FALSE(refusal({1, 2}, 4, -1).empty());
  EXPECT_FALSE(refusal({3, 2}, 4, 1).empty());
}

TEST(Labels, AreCheckedUnlessIgnored) {
  const LabelRange range{.lowest = 0, .highest = 2, .excluded = -1, .ignored = 9};
  EXPECT_EQ(numbers_in(check_labels(wholes({2, 9, 1}), range)), (Numbers{2, 0, 1}));
  EXPECT_FALSE(
      message_of<ValueError>([&] { numbers_in(check_labels(wholes({3}), range)); }).empty());
}

}  // namespace
}  // namespace sampan
