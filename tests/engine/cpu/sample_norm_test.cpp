// Layer, RMS and group norm on every instruction set, at sizes that fill no vector evenly.

#include "engine/ops/sample_norm.h"

#include <hwy/targets.h>

#include "engine/autograd/backward.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

Tensor wave(const Shape& shape, DType dtype, double frequency) {
  Numbers numbers(element_count(shape));
  double angle = 0;
  for (double& number : numbers) number = std::sin(angle += frequency);
  return leaf(reshape(vector_of(numbers, dtype), shape).detach());
}

/// The result, then the gradients of the input, the weight and the bias.
std::vector<Numbers> outcome(const Shape& shape, Dim groups, DType dtype, bool composes) {
  const Tensor x = wave(shape, dtype, 0.7);
  const Tensor weight = wave({shape[1]}, dtype, 1.3);
  const Tensor bias = wave({shape[1]}, dtype, 2.1);
  const Tensor y = shape.size() == 2 ? layer_norm(x, {shape[1]}, weight, bias, 1e-5, groups == 1)
                                     : group_norm(x, groups, weight, bias, 1e-5);
  backward(y, wave(shape, dtype, 0.4).detach(), {.create_graph = composes});
  std::vector<Numbers> found{numbers_in(y)};
  for (const Tensor& operand : {x, weight, bias}) {
    found.push_back(numbers_in(gradient_of(operand)));
    clear_gradient(operand, false);
  }
  return found;
}

TEST(SampleNorm, FusedGradientsAreTheComposedOnes) {
  const std::vector<std::pair<Shape, Dim>> cases{
      {{67, 1103}, 1}, {{5, 37}, 0}, {{5, 21, 9, 43}, 3}, {{2, 19, 7}, 19}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    clear_caches();
    for (const auto& [shape, groups] : cases) {
      const std::vector<Numbers> exact = outcome(shape, groups, DType::Float64, true);
      for (const DType dtype : {DType::Float32, DType::Float64}) {
        const std::vector<Numbers> fused = outcome(shape, groups, dtype, false);
        for (std::size_t i = 0; i < exact.size(); ++i) {
          EXPECT_TRUE(are_close(fused[i], exact[i], dtype == DType::Float32 ? 1e-4 : 1e-11));
        }
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  clear_caches();
}

}  // namespace
}  // namespace sampan
