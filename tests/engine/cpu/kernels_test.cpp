// Every kernel, forward and backward, at sizes that fill no vector evenly, on every instruction
// set.

#include <hwy/targets.h>

#include <functional>
#include <random>

#include "engine/autograd/backward.h"
#include "engine/core/random.h"
#include "engine/ops/alignment.h"
#include "engine/ops/apply.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/convolution.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/labels.h"
#include "engine/ops/linalg.h"
#include "engine/ops/loss.h"
#include "engine/ops/matmul.h"
#include "engine/ops/optimizer.h"
#include "engine/ops/pooling.h"
#include "engine/ops/random.h"
#include "engine/ops/regions.h"
#include "engine/ops/resampling.h"
#include "engine/ops/sample.h"
#include "engine/ops/sample_norm.h"
#include "engine/ops/scan.h"
#include "engine/ops/scatter.h"
#include "engine/ops/softmax.h"
#include "engine/ops/sort.h"
#include "engine/ops/transposed_convolution.h"
#include "engine/ops/view.h"
#include "engine/runtime/step.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

using Inputs = const std::vector<Tensor>&;

struct Case {
  std::string name;
  std::vector<Shape> shapes;
  std::function<Tensor(Inputs)> compute;
  /// For what is undefined below zero.
  bool is_positive = false;
};
using Cases = std::vector<Case>;

/// Odd multiples of 1/128 in (-1, 1), which every float type holds exactly.
Tensor sample(const Shape& shape, DType dtype, std::minstd_rand& random) {
  Numbers numbers(element_count(shape));
  for (double& number : numbers) number = (static_cast<double>(random() % 128) * 2 - 127) / 128;
  return cast(from_host(DType::Float64, shape, numbers.data()), dtype);
}

/// Whole numbers in [0, count).
Tensor indices(const Shape& shape, Dim count) {
  std::minstd_rand random;
  return cast((sample(shape, DType::Float64, random) + 1) / 2 * count, DType::Int64);
}

void add_elementwise(Cases& cases) {
  for (const ElementwiseOp* op : elementwise_ops()) {
    const std::string name(op->op.name);
    const auto call = [op](std::vector<Value> operands) {
      if (op->kind == ElementwiseKind::Choice) operands[0] = greater_than(operands[0], 0);
      operands.resize(op->op.inputs.size());
      return (*op)(std::span<const Value>(operands));
    };
    const std::vector<Shape> shapes{{29, 37}, {37}, {29, 1}};
    const bool is_positive = name.starts_with("pow") || name == "box_muller" ||
                             (name.starts_with("log") && op->kind == ElementwiseKind::Real) ||
                             name.ends_with("sqrt") || name.find("gamma") != std::string::npos;
    // Operands lie between -1 and 1, and as integers they are odd and up to 7.
    const bool needs_fraction = name == "asin" || name == "acos" || name == "atanh" ||
                                name == "erfinv" || name == "box_muller";
    const auto within_domain = [=](const Tensor& x, const Tensor& y, const Tensor& z) {
      if (name == "polygamma") return call({x, 2});
      return call({name == "acosh" ? abs(x) + 2 : x, y, z});
    };
    if (op->kind != ElementwiseKind::Whole) {
      cases.push_back(
          {name, shapes, [=](Inputs x) { return within_domain(x[0], x[1], x[2]); }, is_positive});
    }
    if (needs_fraction) continue;
    cases.push_back({name + " of integers", shapes,
                     [=](Inputs x) {
                       const auto whole = [](const Tensor& y) {
                         return cast(floor(y * 4) * 2 + 1, DType::Int32);
                       };
                       return within_domain(whole(x[0]), whole(x[1]), whole(x[2]));
                     },
                     is_positive});
  }
  for (const std::int64_t axis : {0, 1}) {
    for (const bool is_logarithm : {false, true}) {
      cases.push_back(
          {"softmax", {{29, 37}}, [=](Inputs x) { return softmax(x[0] * 9, axis, is_logarithm); }});
    }
  }
}

void add_movement(Cases& cases) {
  for (std::size_t type = 0; type < kDTypeCount; ++type) {
    const auto dtype = static_cast<DType>(type);
    cases.push_back({text("cast, take and concat in ", dtype), {{7, 19}}, [=](Inputs x) {
                       const Tensor y = cast(x[0] * 64 + 64, dtype);
                       const Tensor joined = concat(std::array{y, slice(y, 1, -1, 0, -2)}, 1);
                       return take(swap_axes(joined, 0, 1), indices({11}, 28), 0);
                     }});
  }
  cases.push_back({"take_along_axis", {{5, 7, 3}}, [](Inputs x) {
                     return take_along_axis(x[0], indices({5, 9, 1}, 7), 1);
                   }});
  cases.push_back({"assign", {{131, 257}, {129}}, [](Inputs x) {
                     Tensor y = clone(x[0]);
                     assign(slice(y, 1, 0, 257, 2), x[1]);
                     return y;
                   }});
  cases.push_back({"dropout", {{33, 1001}}, [](Inputs x) {
                     return dropout(x[0], x[0].shape(), 0.3, 2) + uniform({1001}, DType::Float64);
                   }});
}

void add_reductions(Cases& cases) {
  for (const Shape& shape : {Shape{3, 5, 7}, {67, 3, 199}}) {
    for (const Axes& axes : {Axes{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
      cases.push_back({text("reductions of ", shape, " over ", axes), {shape}, [=](Inputs x) {
                         const Tensor whole = cast(x[0] * 128, DType::Int16);
                         return sum(x[0], axes) + mean(x[0], axes) + max(x[0], axes) -
                                min(x[0], axes) * 2 + (sum(whole, axes) + max(whole, axes)) / 128;
                       }});
      if (axes.size() > 1) continue;
      cases.push_back({text("positions in ", shape, " along ", axes), {shape}, [=](Inputs x) {
                         return argmax(x[0], axes[0]) * 2 - argmin(x[0], axes[0]);
                       }});
    }
  }
}

void add_products(Cases& cases) {
  cases.push_back({"linear", {{3, 35, 19}, {19, 13}, {13}}, [](Inputs x) {
                     return relu(matmul(x[0], x[1]) + x[2]);
                   }});
  cases.push_back({"batched matmul", {{3, 1, 7, 5}, {2, 7, 9}}, [](Inputs x) {
                     return matmul(swap_axes(x[0], -1, -2), x[1]);
                   }});
  cases.push_back({"empty matmul", {{3, 0}, {0, 5}}, [](Inputs x) { return matmul(x[0], x[1]); }});
  const Window strided{
      .stride = {2, 1}, .dilation = {1, 2}, .pad_before = {1, 0}, .pad_after{2, 1}};
  cases.push_back({"narrow conv2d", {{61, 3, 7, 6}, {7, 3, 3, 2}, {7}}, [=](Inputs x) {
                     return conv2d(x[0], x[1], x[2], strided);
                   }});
  for (const Dim groups : {1, 3, 9}) {
    for (const Window& window : {Window{.pad_same = 1}, strided}) {
      cases.push_back({text("conv2d in ", groups, " groups at stride ", window.stride[0]),
                       {{3, 9, 11, 7}, {9, 9 / groups, 3, 3}, {9}},
                       [=](Inputs x) { return relu(conv2d(x[0], x[1], x[2], window, groups)); }});
    }
  }
}

void add_layers(Cases& cases) {
  const Window padded{.stride = {2, 2}, .pad_before = {1, 1}, .pad_after = {1, 1}, .ceil_mode = 1};
  for (const Dim size : {3, 19, 67}) {
    const Shape images{3, size, 13, 11};
    for (const PoolingOptions& options : {PoolingOptions{.window = padded, .size = {3, 3}},
                                          PoolingOptions{.size = {5, 3}, .adaptive = 1}}) {
      cases.push_back(
          {text("pooling of ", images, " by ", options.size[0]), {images}, [=](Inputs x) {
             const auto [maxima, places] = max_pool2d(x[0], options);
             return maxima + avg_pool2d(x[0], options) + places / 128;
           }});
    }
    cases.push_back(
        {text("resampling of ", size), {{3, size, 6, 14}}, [](Inputs x) {
           const auto table = [&](Dim outputs, Dim places) {
             // Some places lie outside the input, and some weights are zero.
             const Shape taps{outputs, 3, 1};
             const std::array halves{indices(taps, places + 2) - 1, indices(taps, 9) - 4};
             return cast(concat(halves, 2), x[0].dtype());
           };
           return resample2d(x[0], {table(9, 6), table(6, 9)}, {table(5, 14), table(14, 5)});
         }});
    cases.push_back(
        {text("conv2d_transpose of ", size), {{2, size, 3, 5}, {size, 5, 2, 2}}, [](Inputs x) {
           return conv2d_transpose(x[0], x[1], {.stride{2, 2}}, 1, {7, 11});
         }});
    cases.push_back({text("pooling of tiles of ", size), {{3, size, 6, 14}}, [](Inputs x) {
                       const auto [maxima, places] =
                           max_pool2d(x[0], {.window{.stride{2, 2}}, .size{2, 2}});
                       return maxima + places / 128;
                     }});
    cases.push_back(
        {text("batch_norm of ", images), {images, {size}, {size}, images}, [](Inputs x) {
           const BatchNormState state{x[1], x[2], zeros_like(x[1]), zeros_like(x[1])};
           const Tensor normalized = batch_norm(x[0], state, true, 0.9, 1e-5);
           return relu(normalized + copy(x[3], x[3].dtype(), {0, 2, 3, 1}));
         }});
    const Shape even{3, size, 12, 10};
    cases.push_back({text("halving of ", even), {even, {size}, {size}}, [](Inputs x) {
                       const PoolingOptions halves{.window = {.stride = {2, 2}}, .size = {2, 2}};
                       const BatchNormState state{x[1], x[2], zeros_like(x[1]), zeros_like(x[1])};
                       const Tensor image = copy(x[0], x[0].dtype(), {0, 2, 3, 1});
                       const Tensor normalized = relu6(batch_norm(image, state, true, 0.9, 1e-5));
                       return max_pool2d(normalized, halves).first +
                              max_pool2d(relu(image), halves).first;
                     }});
    cases.push_back({text("cross_entropy of ", size), {{101, size}, {size}}, [=](Inputs x) {
                       Tensor losses = cross_entropy(x[0] * 5, indices({101}, size), x[1], 1).first;
                       require_finite(losses);
                       return losses;
                     }});
  }
}

void add_scatters(Cases& cases) {
  for (const Combine combine :
       {Combine::Assign, Combine::Add, Combine::Multiply, Combine::Max, Combine::Min}) {
    cases.push_back(
        {text("scatter ", static_cast<int>(combine)), {{5, 7, 3}, {5, 9, 3}}, [=](Inputs x) {
           return scatter(x[0], indices({5, 9, 1}, 7), x[1], 1, combine);
         }});
  }
  cases.push_back({"scatter_update", {{7, 19}, {3, 19}}, [](Inputs x) {
                     Tensor table = clone(x[0].detach());
                     scatter_update(table, unsqueeze(iota(3) * 3, 1), x[1]);
                     return table;
                   }});
}

void add_ordering(Cases& cases) {
  for (const std::int64_t axis : {0, 1}) {
    cases.push_back({text("sort along ", axis), {{67, 131}}, [=](Inputs x) {
                       return take_along_axis(x[0], argsort(x[0], axis, 13, true), axis);
                     }});
    cases.push_back({text("scans along ", axis), {{11, 37}}, [=](Inputs x) {
                       return cumsum(x[0], axis) + cumprod(x[0] + 1, axis) +
                              logcumsumexp(x[0], axis) + running_argmax(x[0], axis) -
                              running_argmin(x[0], axis) * 2;
                     }});
  }
  cases.push_back({"searchsorted", {{3, 29}, {3, 37}}, [](Inputs x) {
                     return searchsorted(cumsum(abs(x[0]), 1), x[1] * 16, true);
                   }});
  cases.push_back({"samplers",
                   {{1001}},
                   [](Inputs x) {
                     const Tensor share = cast(x[0], DType::Float64);
                     const Tensor count = poisson(share * 40);
                     const std::array draws{binomial(count, share), bernoulli(share),
                                            standard_gamma(share * 3), multinomial_noise(share)};
                     return concat(draws, 0) + randint({4004}, -3, 9);
                   },
                   true});
}

void add_sequences(Cases& cases) {
  for (const lattice::Kind kind : {lattice::Kind::Ctc, lattice::Kind::Transducer}) {
    const Shape scores = kind == lattice::Kind::Ctc ? Shape{9, 3, 5} : Shape{3, 9, 4, 5};
    cases.push_back({text("alignment of ", scores), {scores}, [=](Inputs x) {
                       const Tensor labels = check_labels(indices({3, 3}, 5), {1, 4, -1, 0});
                       return alignment_loss(kind, softmax(x[0], -1, true), labels, iota(3) + 7,
                                             iota(3) + 1, full({3, 2}, 1, x[0].dtype()), 0);
                     }});
  }
  cases.push_back({"layer_norm", {{3, 7, 67}, {67}, {67}}, [](Inputs x) {
                     return layer_norm(x[0], {67}, x[1], x[2], 1e-5);
                   }});
  cases.push_back({"group_norm", {{3, 21, 9, 11}, {21}, {21}}, [](Inputs x) {
                     return group_norm(x[0], 3, x[1], x[2], 1e-5);
                   }});
}

void add_detection(Cases& cases) {
  cases.push_back({"regions", {{2, 19, 7, 9}, {5, 3, 7}, {5, 2, 9}}, [](Inputs x) {
                     const Tensor owners = indices({5, 3, 2}, 2);
                     return region_sum(x[0], owners, relu(x[1]), relu(x[2])) +
                            region_argmax(x[0], owners, relu(x[1]), relu(x[2])) / 128;
                   }});
  cases.push_back({"suppress", {{67, 4}}, [](Inputs x) {
                     const Tensor boxes = cast(x[0].detach(), DType::Float64) + iota(4) * 2;
                     return linalg::suppress(boxes, indices({67}, 3), vector_of({0.6, 0.9, 0}));
                   }});
}

/// These kernels know only float64.
void add_decompositions(Cases& cases) {
  using namespace linalg;
  const auto add = [&](const char* name, Tensor (*compute)(const Tensor&)) {
    cases.push_back({name, {{2, 7, 7}}, [=](Inputs x) {
                       const Tensor root = cast(x[0], DType::Float64);
                       const Tensor unit = band(full(root.shape(), 1, root.dtype()), 0, 0);
                       return compute(matmul(root, swap_axes(root, 1, 2)) / 4 + unit);
                     }});
  };
  add("solve", [](const Tensor& x) { return solve(x, sin(x)); });
  add("inverse", inverse);
  add("det", det);
  add("matrix_exp", matrix_exp);
  add("pinv", [](const Tensor& x) { return pinv(x, full({2, 1, 1}, 0, x.dtype())); });
  add("lu", [](const Tensor& x) { return lu(sin(x * 9))[0]; });
  add("qr", [](const Tensor& x) { return qr(x, Basis::Full)[1]; });
  add("svd", [](const Tensor& x) { return svd(x, Basis::Thin)[1]; });
  add("cholesky", cholesky);
  add("eigh", [](const Tensor& x) { return eigh(x, Basis::Thin)[0]; });
}

void add_updates(Cases& cases) {
  for (int number = 0; number < kUpdateRules; ++number) {
    const auto rule = static_cast<UpdateRule>(number);
    cases.push_back({text("update rule ", number), {{9001}, {3}}, [=](Inputs x) {
                       const NoGradients no_gradients;
                       std::vector<Update> updates;
                       updates.reserve(x.size());
                       for (const Tensor& y : x) {
                         updates.push_back({clone(y), sin(y * 9), initial_state(rule, y, 2)});
                       }
                       for (int i = 0; i < 2; ++i) {
                         update_parameters(
                             rule, {0.1, 0.5, 0.01, 0.02, 0.9, 0.99, 1e-3, 0, 0.01, 1}, updates);
                       }
                       return concat(std::array{updates[0].parameter, updates[1].parameter}, 0);
                     }});
  }
  cases.push_back({"clipped update", {{70001}, {3}}, [](Inputs x) {
                     const NoGradients no_gradients;
                     const Tensor norm = joint_norm(x);
                     const std::vector<Update> updates{{clone(x[0]), x[0], {}, norm}};
                     update_parameters(UpdateRule::Sgd, {.learning_rate = 100, .l1_decay = 0.01},
                                       updates, {.norm = 1, .lowest = -0.002, .highest = 0.004});
                     return updates[0].parameter;
                   }});
}

/// The result, and then the gradient of each input that has one.
std::vector<Numbers> evaluate(const Case& test, DType dtype, bool eager) {
  std::minstd_rand random;
  set_random_state({});
  std::vector<Tensor> inputs;
  for (const Shape& shape : test.shapes) {
    const Tensor values = sample(shape, dtype, random);
    inputs.push_back(leaf(test.is_positive ? abs(values) : values));
  }
  const Scoped mode(force_eager(), eager);
  Step step;
  const Tensor result = test.compute(inputs);
  if (requires_gradient(result)) backward(result, sample(result.shape(), dtype, random));
  step.finish();
  std::vector<Numbers> numbers{numbers_in(result)};
  for (const Tensor& input : inputs) {
    if (gradient_of(input).defined()) numbers.push_back(numbers_in(gradient_of(input)));
  }
  return numbers;
}

void expect_close(const std::vector<Numbers>& actual, const std::vector<Numbers>& expected,
                  double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_TRUE(are_close(actual[i], expected[i], tolerance)) << "result " << i;
  }
}

struct Kernels : testing::Test {
  Kernels() {
    for (const auto add_cases :
         {add_elementwise, add_movement, add_reductions, add_products, add_layers, add_scatters,
          add_ordering, add_sequences, add_detection, add_decompositions, add_updates}) {
      add_cases(cases);
    }
  }
  ~Kernels() override { use_target(0); }

  /// Zero gives the choice back to Highway.
  static void use_target(std::int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
    clear_caches();
  }

  Cases cases;
};

TEST_F(Kernels, AgreeAcrossPrecisionsInstructionSetsAndFusion) {
  std::vector<std::vector<Numbers>> references;
  references.reserve(cases.size());
  for (const Case& test : cases) references.push_back(evaluate(test, DType::Float64, true));

  const std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  ASSERT_NE(targets, 0);
  for (std::int64_t left = targets; left != 0; left &= left - 1) {
    const std::int64_t target = left & -left;
    use_target(target);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      for (const bool eager : {true, false}) {
        SCOPED_TRACE(text(cases[i].name, " on ", hwy::TargetName(target), eager ? ", eager" : ""));
        // Cases on integers compute in float32 whatever their inputs' type.
        const bool is_single = cases[i].name.ends_with("integers");
        expect_close(evaluate(cases[i], DType::Float64, eager), references[i],
                     is_single ? 1e-6 : 1e-12);
        expect_close(evaluate(cases[i], DType::Float32, eager), references[i], 1e-5);
      }
    }
  }
}

TEST_F(Kernels, AllHaveACase) {
  for (const Op* op : all_ops()) calls_of(*op) = 0;
  for (const Case& test : cases) evaluate(test, DType::Float32, true);
  for (const Op* op : all_ops()) {
    if (op->is(kView) || op->name == "fused_elementwise" || op->name == "gathered_copies") continue;
    EXPECT_GT(calls_of(*op), 0) << op->name;
  }
}

}  // namespace
}  // namespace sampan
