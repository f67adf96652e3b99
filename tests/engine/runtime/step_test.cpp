#include "engine/runtime/step.h"

#include <thread>

#include "engine/autograd/backward.h"
#include "engine/core/random.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/convolution.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/loss.h"
#include "engine/ops/matmul.h"
#include "engine/ops/optimizer.h"
#include "engine/ops/pooling.h"
#include "engine/ops/random.h"
#include "engine/ops/view.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/profile.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

constexpr DType kFloat = DType::Float32;

/// Convolution, batch norm, ReLU, pooling and a linear layer, trained by Adam on one batch.
class Network {
 public:
  Network() {
    set_random_state({.seed = 1});
    images_ = standard_normal({8, 1, 6, 6}, kFloat);
    norm_ = {full({5}, 1, kFloat), full({5}, 0, kFloat), full({5}, 0, kFloat),
             full({5}, 1, kFloat)};
    filters_ = standard_normal({5, 1, 3, 3}, kFloat);
    weight_ = standard_normal({20, 3}, kFloat) * 0.1;
    for (const Tensor& parameter : {filters_, weight_, norm_.weight, norm_.bias}) {
      updates_.push_back({leaf(parameter), {}, initial_state(UpdateRule::Adam, parameter)});
    }
  }

  double train(double last_label = 1, double loss_scale = 1) {
    Step step(/*atomic=*/true);
    const Tensor normalized = batch_norm(conv2d(images_, filters_, {}, {}), norm_, true, 0.9, 1e-5);
    const Tensor pooled =
        max_pool2d(relu(normalized), {.window = {.stride = {2, 2}}, .size = {2, 2}}).first;
    const Tensor features = dropout(flatten(pooled, 1), {8, 20}, 0.05, 1);
    const Tensor labels = vector_of({0, 1, 2, 0, 1, 2, 0, last_label}, DType::Int64);
    const Tensor loss =
        mean(cross_entropy(linear(features, weight_), labels, {}, -100).first, {0}) * loss_scale;
    require_finite(loss);
    backward(loss);
    std::vector<Update> updates = updates_;
    for (Update& update : updates) update.gradient = gradient_of(update.parameter);
    update_parameters(UpdateRule::Adam,
                      {.learning_rate = 0.05, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8},
                      updates);
    for (const Update& update : updates) clear_gradient(update.parameter, false);
    step.finish();
    return numbers_in(loss)[0];
  }

  [[nodiscard]] Numbers state() const {
    std::vector<Tensor> parts{norm_.running_mean, norm_.running_variance};
    for (const Update& update : updates_) {
      parts.push_back(flatten(update.parameter));
      for (const Tensor& slot : update.state) parts.push_back(flatten(slot));
    }
    return numbers_in(concat(parts, 0));
  }

 private:
  Tensor images_, filters_, weight_;
  BatchNormState norm_;
  std::vector<Update> updates_;
};

struct Steps : testing::Test {
  Steps() {
    clear_caches();
    reset_counters();
  }
  ~Steps() override { cpu_backend().allocator().set_limit(0); }

  Scoped<bool> recording{force_eager(), false};
  Tensor x = vector_of({1, 2});
};

TEST_F(Steps, AFailedStepNamesItsFirstBadOp) {
  const Tensor weight = leaf(vector_of({0, 4}));
  for (const bool is_eager : {false, true}) {
    const Scoped mode(force_eager(), is_eager);
    Step step(/*atomic=*/true);
    const std::string message = message_of<FloatingPointError>([&] {
      const Scoped layer(current_layer(), intern_layer_name("head"));
      assign(x, x * 2);
      const Tensor loss = total(sqrt(weight) * x);
      EXPECT_EQ(numbers_in(loss), Numbers{8});
      backward(loss);
      require_finite_gradients(std::array{gradient_of(weight)});
      step.finish();
    });
    step.abandon();
    EXPECT_NE(message, "");
    EXPECT_EQ(step.diagnose([](const Storage&) { return ""; }),
              "The first bad op gave an infinity: divide (x [2], y [2]) in the backward pass of "
              "sqrt, in layer head");
    EXPECT_EQ(numbers_in(x), (Numbers{1, 2}));
  }
}

TEST_F(Steps, AProfileNamesFusedNodesByTheirOpsAndKeepsFewEvents) {
  Network network;
  Profile profile;
  profile.take(3);
  network.train();
  network.train();
  const Profile::Findings findings = profile.take(0);
  EXPECT_EQ(findings.events.size(), 3);
  EXPECT_GE(findings.totals.at({"planning"}).calls, 1);
  EXPECT_EQ(findings.totals.at({"conv2d+batch_statistics", nullptr, Pass::Forward}).calls, 2);
  EXPECT_EQ(findings.totals.at({"relu_grad+batch_norm_grad", nullptr, Pass::Backward}).calls, 2);
  EXPECT_EQ(findings.totals.at({"update_parameters", nullptr, Pass::Update}).calls, 2);
}

TEST_F(Steps, ANetworkLearnsThroughOnePlan) {
  Network network;
  EXPECT_GT(network.train(), 0.5);
  double loss = 0;
  for (int i = 0; i < 80; ++i) loss = network.train();
  EXPECT_LT(loss, 0.1);
  EXPECT_EQ(counters().plan_misses, 1);
}

TEST_F(Steps, FailedStepsChangeNothingInTraining) {
  const auto trained = [](bool with_failures) {
    Network network;
    for (int i = 0; i < 3; ++i) {
      if (with_failures) {
        EXPECT_THROW(network.train(3), ValueError);
        EXPECT_THROW(network.train(1, INFINITY), FloatingPointError);
      }
      network.train();
    }
    return network.state();
  };
  for (const bool eager : {false, true}) {
    const Scoped mode(force_eager(), eager);
    EXPECT_EQ(trained(true), trained(false));
  }
}

TEST_F(Steps, ADestroyedStepStillRunsAndAnAtomicOneIsUndone) {
  for (const bool atomic : {false, true}) {
    const Step step(atomic);
    assign(x, x * 10);
  }
  EXPECT_FALSE(Step::is_open());
  EXPECT_EQ(numbers_in(x), (Numbers{10, 20}));
}

TEST_F(Steps, MustFinishInOrder) {
  Step outer;
  Step inner;
  EXPECT_THROW(outer.finish(), RuntimeError);
  inner.finish();
  EXPECT_THROW(inner.finish(), RuntimeError);
  outer.finish();
  EXPECT_FALSE(Step::is_open());
}

TEST_F(Steps, ABadIndexIsHarmlessUntilItIsRaisedWithItsOwnLayer) {
  Step step;
  {
    const Scoped layer(current_layer(), intern_layer_name("lookup"));
    backward(take(leaf(x), vector_of({0, 1e9, -1e9}, DType::Int64), 0));
  }
  const std::string message = message_of<IndexError>([&] { step.finish(); });
  EXPECT_NE(message.find("index 1000000000 is out of range"), std::string::npos) << message;
  EXPECT_TRUE(message.ends_with("in layer lookup")) << message;
}

TEST_F(Steps, AFaultMetByAnotherThreadStopsTheOwnersNextOp) {
  Step step;
  const Tensor picked = take(x, vector_of({1, 5}, DType::Int64), 0);
  std::thread([&] { EXPECT_EQ(numbers_in(picked)[0], 2); }).join();
  EXPECT_THROW(assign(x, 0), IndexError);
  step.finish();
  EXPECT_EQ(numbers_in(x), (Numbers{1, 2}));
}

TEST_F(Steps, RunningOutOfMemoryLosesOnlyTheStepsOwnResults) {
  cpu_backend().allocator().set_limit(3 << 20);
  Step step;
  assign(x, 0);
  const std::array large{full({1 << 19}, 1, kFloat), full({1 << 19}, 2, kFloat)};
  EXPECT_THROW(step.finish(), MemoryError);
  EXPECT_THROW(neg(large[0]), RuntimeError);
  EXPECT_EQ(numbers_in(x), (Numbers{1, 2}));
}

TEST_F(Steps, MayBeDestroyedOnAnotherThread) {
  auto step = std::make_unique<Step>();
  const Tensor doubled = x * 2;
  std::thread([&] { step.reset(); }).join();
  EXPECT_FALSE(Step::is_open());
  EXPECT_EQ(numbers_in(doubled), (Numbers{2, 4}));
}

TEST_F(Steps, MayOutliveTheirThread) {
  std::unique_ptr<Step> step;
  Tensor doubled;
  std::thread([&] {
    step = std::make_unique<Step>();
    doubled = x * 2;
  }).join();
  step.reset();
  EXPECT_THROW(numbers_in(doubled), RuntimeError);
  EXPECT_EQ(numbers_in(x), (Numbers{1, 2}));
}

TEST_F(Steps, OfSeveralThreadsShareATensor) {
  std::array<Numbers, 4> sums;
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (Numbers& result : sums) {
      threads.emplace_back([&] {
        Step step;
        Tensor running = x;
        for (int i = 1; i < 500; ++i) running = running + x;
        step.finish();
        result = numbers_in(running);
      });
    }
  }
  for (const Numbers& result : sums) EXPECT_EQ(result, (Numbers{500, 1000}));
}

}  // namespace
}  // namespace sampan
