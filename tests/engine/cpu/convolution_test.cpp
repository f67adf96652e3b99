// The float32 convolution kernels against plain loops in float64, with all that fusion may add to
// them, on every instruction set and with several numbers of threads.

#include "engine/ops/convolution.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>

#include "engine/cpu/threads.h"
#include "engine/runtime/backend.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

using Floats = std::vector<float>;

constexpr double kTolerance = 1e-4;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

struct Case {
  Shape input;
  Dim filters;
  Pair kernel;
  Window window;
  Dim groups = 1;
  /// Otherwise the input is channels-last.
  bool is_planar = false;
};

Window window(Dim padding, Dim stride = 1, Dim dilation = 1) {
  return {{stride, stride}, {dilation, dilation}, {padding, padding}, {padding, padding}};
}

Case depthwise(const Shape& input, Dim size, const Window& window) {
  return {input, input[1], {size, size}, window, input[1]};
}

std::vector<Case> cases() {
  const Window uneven{.stride = {2, 1}, .dilation = {1, 2}, .pad_before{1, 0}, .pad_after{2, 1}};
  const Window one_sided{.pad_before = {0, 2}, .pad_after = {1, 0}};
  const Window same_halved{.stride = {2, 2}, .pad_same = 1};
  return {
      // 3 x 3 at stride 1: from many tiles and few weights to the reverse.
      {{3, 16, 37, 41}, 16, {3, 3}, window(1)},
      {{2, 17, 23, 18}, 24, {3, 3}, window(0)},
      {{5, 24, 9, 14}, 17, {3, 3}, window(2)},
      {{2, 32, 13, 6}, 40, {3, 3}, one_sided},
      {{2, 64, 16, 12}, 64, {3, 3}, window(1)},
      {{33, 32, 4, 4}, 32, {3, 3}, window(1)},
      {{3, 72, 7, 7}, 130, {3, 3}, window(1)},
      {{1, 520, 5, 3}, 72, {3, 3}, window(1)},
      {{2, 130, 2, 2}, 264, {3, 3}, window(1)},
      {{7, 48, 1, 1}, 48, {3, 3}, window(1)},
      // 1 x 1.
      {{3, 16, 29, 31}, 96, {1, 1}, window(0)},
      {{2, 130, 13, 11}, 17, {1, 1}, window(0)},
      {{2, 520, 7, 5}, 130, {1, 1}, window(0)},
      {{1, 72, 3, 3}, 520, {1, 1}, window(0)},
      {{2, 1040, 5, 4}, 32, {1, 1}, window(0)},
      {{1, 128, 6, 5}, 384, {1, 1}, window(0)},
      {{5, 24, 1, 1}, 3, {1, 1}, window(0)},
      {{3, 64, 15, 14}, 72, {1, 1}, window(0, 2)},
      {{2, 17, 6, 7}, 24, {1, 1}, window(1)},
      // Strided, dilated, and other sizes of kernel.
      {{3, 64, 15, 14}, 72, {3, 3}, window(1, 2)},
      {{2, 17, 20, 23}, 130, {3, 3}, same_halved},
      {{2, 24, 17, 16}, 17, {2, 2}, window(0, 3)},
      {{2, 24, 13, 15}, 32, {3, 3}, window(2, 1, 2)},
      {{2, 16, 19, 17}, 24, {3, 3}, window(1, 2, 3)},
      {{2, 17, 11, 12}, 16, {5, 5}, window(2)},
      {{2, 32, 9, 10}, 24, {1, 7}, {.pad_same = 1}},
      {{3, 24, 12, 9}, 17, {4, 3}, uneven},
      {{4, 16, 5, 5}, 72, {5, 5}, window(0)},
      // Grouped.
      {{2, 64, 9, 11}, 48, {3, 3}, window(1), 2},
      {{2, 128, 10, 7}, 128, {3, 3}, window(1, 2), 32},
      {{3, 51, 8, 9}, 72, {1, 1}, window(0), 3},
      {{2, 17, 9, 8}, 34, {3, 3}, window(1), 17},
      // Depthwise.
      depthwise({3, 32, 37, 30}, 3, window(1)),
      depthwise({2, 17, 9, 11}, 3, window(0)),
      depthwise({1, 520, 7, 7}, 3, window(1)),
      depthwise({5, 24, 1, 2}, 3, window(1)),
      depthwise({3, 72, 28, 23}, 3, window(1, 2)),
      depthwise({2, 130, 8, 8}, 3, same_halved),
      depthwise({2, 72, 14, 17}, 5, window(2)),
      depthwise({3, 130, 15, 12}, 5, window(2, 2)),
      depthwise({2, 3, 3, 4}, 5, window(2, 2)),
      depthwise({2, 24, 12, 13}, 3, window(2, 1, 2)),
      depthwise({2, 24, 10, 19}, 7, uneven),
      // Few channels, as in a first layer.
      {{2, 3, 37, 34}, 64, {7, 7}, window(3, 2), 1, true},
      {{3, 3, 33, 40}, 32, {3, 3}, window(1, 2), 1, true},
      {{2, 3, 21, 19}, 72, {3, 3}, window(1)},
      {{2, 3, 16, 24}, 24, {4, 4}, window(0, 4)},
      {{19, 1, 28, 28}, 6, {3, 3}, window(1), 1, true},
      {{19, 6, 14, 14}, 16, {5, 5}, window(0)},
      {{45, 2, 9, 8}, 7, {4, 2}, uneven},
      {{2, 24, 11, 13}, 3, {3, 3}, window(1)},
  };
}

enum class Pass : std::uint8_t { Forward, GradInput, GradWeight };

double activate(Activation activation, double value) {
  if (activation == Activation::None || std::isnan(value)) return value;
  return activation == Activation::Relu ? std::max(value, 0.0) : std::clamp(value, 0.0, 6.0);
}

Dim channel_at(const Layout& image, Dim index) { return index / image.strides[1] % image.shape[1]; }

/// A node with random inputs. Each array has an allocation of its exact size, for ASan's sake.
class Call {
 public:
  Call(const Case& test, Pass pass, ConvolutionOptions options) : pass_(pass), options_(options) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      sweeps_[axis] = sweep(test.window, axis, test.input[2 + axis], test.kernel[axis]);
    }
    const bool is_planar = test.is_planar && pass != Pass::GradInput;
    input_ = (is_planar ? Layout::contiguous : Layout::channels_last)(DType::Float32, test.input);
    weight_ = Layout::contiguous(DType::Float32, {test.filters, test.input[1] / test.groups,
                                                  test.kernel[0], test.kernel[1]});
    output_ = Layout::channels_last(
        DType::Float32, {test.input[0], test.filters, sweeps_[0].output, sweeps_[1].output});
    options_.window = test.window;
    options_.groups = test.groups;
    build_node();
  }

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] const Layout& result() const { return node_.outputs[0].layout; }

  /// The first result, in the order of its memory.
  [[nodiscard]] Numbers reference() const {
    std::array<Numbers, 2> factors{Numbers(inputs[0].begin(), inputs[0].end()),
                                   Numbers(inputs[1].begin(), inputs[1].end())};
    std::size_t next = options_.has_bias != 0 ? 3 : 2;
    const auto map = [&](Numbers& values, const Layout& image) {
      for (Dim i = 0; i < image.count(); ++i) {
        const Dim at = channel_at(image, i);
        values[i] = (values[i] - inputs[next][at]) * inputs[next + 1][at] + inputs[next + 2][at];
      }
      next += 3;
    };
    if (options_.maps_input != 0) {
      Numbers& image = factors[pass_ == Pass::Forward ? 0 : 1];
      map(image, input_);
      for (double& value : image) value = activate(options_.input_activation, value);
    }
    Numbers values = convolve(factors[0].data(), factors[1].data());
    for (Dim i = 0; options_.has_bias != 0 && i < std::ssize(values); ++i) {
      values[i] += inputs[2][channel_at(output_, i)];
    }
    if (options_.maps_result != 0) map(values, output_);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double addend = options_.has_addend != 0 ? inputs[next][i] : 0;
      values[i] = activate(options_.activation, values[i] + addend);
    }
    return values;
  }

  /// The results and the scratch space start as NaN.
  std::vector<Floats> run(const Kernel& kernel) {
    std::vector<Floats> results;
    results.reserve(node_.outputs.size());
    for (const Operand& output : node_.outputs) results.emplace_back(output.layout.count(), kNaN);
    std::vector<std::byte*> operands;
    for (std::vector<Floats>* arrays : {&inputs, &results}) {
      for (Floats& array : *arrays) operands.push_back(reinterpret_cast<std::byte*>(array.data()));
    }
    struct alignas(kAlignment) Line {
      std::array<float, kAlignment / sizeof(float)> values;
    } line{};
    line.values.fill(kNaN);
    std::vector<Line> scratch(kernel.scratch_bytes() / kAlignment, line);
    kernel.run({operands, inputs.size(), reinterpret_cast<std::byte*>(scratch.data()),
                cpu_backend().fault()});
    return results;
  }

  std::vector<Floats> inputs;

 private:
  void add_input(const Layout& layout, double bound) {
    node_.inputs.push_back({node_.inputs.size() + 1, layout});
    std::uniform_real_distribution uniform(-bound, bound);
    for (float& value : inputs.emplace_back(layout.count())) {
      value = static_cast<float>(uniform(random_));
    }
  }

  /// The bounds are such that values often pass both ends of a ReLU6.
  void build_node() {
    const auto per_channel = [](const Layout& image) {
      return Layout::contiguous(DType::Float32, {image.shape[1]});
    };
    const bool is_forward = pass_ == Pass::Forward;
    const bool makes_weight = pass_ == Pass::GradWeight;
    const Layout& made = is_forward ? output_ : (makes_weight ? weight_ : input_);
    node_.op = &find_op(is_forward ? "conv2d"
                                   : (makes_weight ? "conv2d_grad_weight" : "conv2d_grad_input"));
    add_input(is_forward ? input_ : output_, 4);
    add_input(makes_weight ? input_ : weight_,
              makes_weight ? 4 : 3 / std::sqrt(weight_.strides[0]));
    if (options_.has_bias != 0) add_input(per_channel(output_), 2);
    for (int i = 0; i < 3 * options_.maps_input; ++i) add_input(per_channel(input_), 2);
    for (int i = 0; i < 3 * options_.maps_result; ++i) add_input(per_channel(output_), 2);
    if (options_.has_addend != 0) add_input(made, 2);
    for (int i = 0; i <= 2 * options_.has_statistics; ++i) {
      node_.outputs.push_back({inputs.size() + 1 + i, i == 0 ? made : per_channel(made)});
    }
    if (!is_forward) options_.extent = {made.shape[2], made.shape[3]};
    node_.attributes = pack(options_);
  }

  /// Calls `visit(input, weight, output)` with the indices of each pair of pixels and their tap.
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    const auto& [down, across] = sweeps_;
    for (Dim pixel = 0; pixel < output_.count() / output_.shape[1]; ++pixel) {
      const Dim image = pixel / across.output / down.output;
      const Dim top = pixel / across.output % down.output * down.stride - down.pad_before;
      const Dim left = pixel % across.output * across.stride - across.pad_before;
      for (Dim tap = 0; tap < down.size * across.size; ++tap) {
        const Dim y = top + tap / across.size * down.dilation;
        const Dim x = left + tap % across.size * across.dilation;
        if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
        visit(image * input_.strides[0] + y * input_.strides[2] + x * input_.strides[3], tap,
              pixel * output_.shape[1]);
      }
    }
  }

  [[nodiscard]] Numbers convolve(const double* first, const double* second) const {
    Numbers values(result().count());
    double* sums = values.data();
    const Dim filters = weight_.shape[0];
    const Dim channels = weight_.shape[1];
    const Dim input_step = input_.strides[1];
    const Dim weight_step = weight_.strides[1];
    for_each_tap([&](Dim input, Dim tap, Dim output) {
      for (Dim filter = 0; filter < filters; ++filter) {
        Dim x = input + filter * options_.groups / filters * channels * input_step;
        Dim w = tap + filter * channels * weight_step;
        const Dim y = output + filter;
        for (Dim channel = 0; channel < channels; ++channel, x += input_step, w += weight_step) {
          if (pass_ == Pass::Forward) sums[y] += first[x] * second[w];
          if (pass_ == Pass::GradInput) sums[x] += first[y] * second[w];
          if (pass_ == Pass::GradWeight) sums[w] += first[y] * second[x];
        }
      }
    });
    return values;
  }

  Pass pass_;
  ConvolutionOptions options_;
  std::array<Sweep, 2> sweeps_{};
  Layout input_, weight_, output_;
  Node node_;
  std::minstd_rand random_;
};

Numbers widen(const Floats& values) { return {values.begin(), values.end()}; }

/// Checks the second and third results against the first.
void expect_statistics(const std::vector<Floats>& results) {
  const std::size_t channels = results[1].size();
  const double share = static_cast<double>(channels) / static_cast<double>(results[0].size());
  Numbers mean(channels);
  Numbers variance(channels);
  for (std::size_t i = 0; i < results[0].size(); ++i) mean[i % channels] += results[0][i] * share;
  for (std::size_t i = 0; i < results[0].size(); ++i) {
    const double deviation = results[0][i] - mean[i % channels];
    variance[i % channels] += deviation * deviation * share;
  }
  EXPECT_TRUE(are_close(widen(results[1]), mean, kTolerance / 10)) << "the mean";
  EXPECT_TRUE(are_close(widen(results[2]), variance, kTolerance)) << "the variance";
}

bool same_bits(const Floats& left, const Floats& right) {
  return std::ranges::equal(std::as_bytes(std::span(left)), std::as_bytes(std::span(right)));
}

class Convolutions : public testing::TestWithParam<Case> {
 public:
  ~Convolutions() override {
    hwy::SetSupportedTargetsForTest(0);
    cpu::set_thread_count(threads_);
  }

 protected:
  /// Calls `check(kernel)` for each instruction set and each of the numbers of threads.
  template <class Check>
  void for_each_kernel(const Call& call, std::initializer_list<int> counts, const Check& check) {
    for (std::int64_t left = targets_; left != 0; left &= left - 1) {
      hwy::SetSupportedTargetsForTest(left & -left);
      for (const int threads : counts) {
        SCOPED_TRACE(text(call.node().op->name, ' ', call.node().attributes, " on ",
                          hwy::TargetName(left & -left), " with ", threads, " threads"));
        cpu::set_thread_count(threads);
        check(*cpu_backend().prepare(call.node()));
      }
    }
  }

  void expect_right(Call call, std::initializer_list<int> thread_counts = {1, 3, 16}) {
    const Numbers expected = call.reference();
    const std::vector<Floats> inputs = call.inputs;
    for_each_kernel(call, thread_counts, [&](const Kernel& kernel) {
      const std::vector<Floats> results = call.run(kernel);
      EXPECT_TRUE(are_close(widen(results[0]), expected, kTolerance));
      if (results.size() > 1) expect_statistics(results);
      EXPECT_TRUE(std::ranges::equal(results, call.run(kernel), same_bits)) << "a second run";
      EXPECT_TRUE(std::ranges::equal(inputs, call.inputs, same_bits)) << "the inputs changed";
    });
  }

  /// A kernel may spread NaN further than the reference does, as Winograd's do within a tile.
  void expect_nan_kept(Call call, std::size_t input) {
    const Layout& layout = call.node().inputs[input].layout;
    for (Dim i = 0; i < layout.count(); ++i) {
      if (channel_at(layout, i) == layout.shape[1] - 1 && i % 5 != 0) call.inputs[input][i] = kNaN;
    }
    const Numbers expected = call.reference();
    ASSERT_TRUE(std::ranges::any_of(expected, [](double value) { return std::isnan(value); }));
    for_each_kernel(call, {3}, [&](const Kernel& kernel) {
      const auto keeps = [](double wanted, float got) {
        return !std::isnan(wanted) || std::isnan(got);
      };
      EXPECT_TRUE(std::ranges::equal(expected, call.run(kernel)[0], keeps));
    });
  }

  static Call call(Pass pass, const ConvolutionOptions& options = {}) {
    return {GetParam(), pass, options};
  }

 private:
  std::int64_t targets_ = hwy::SupportedTargets() & HWY_TARGETS;
  int threads_ = cpu::thread_count();
};

TEST_P(Convolutions, AreRightInEachPass) {
  for (const Pass pass : {Pass::Forward, Pass::GradInput, Pass::GradWeight}) {
    expect_right(call(pass));
  }
}

TEST_P(Convolutions, MapTheirInputBeforePaddingIt) {
  for (const Activation activation : {Activation::None, Activation::Relu, Activation::Relu6}) {
    for (const Pass pass : {Pass::Forward, Pass::GradWeight}) {
      const std::array threads{1, 3, 16};
      expect_right(call(pass, {.maps_input = 1, .input_activation = activation}),
                   {threads[static_cast<std::size_t>(activation)]});
    }
  }
}

TEST_P(Convolutions, FinishTheirResult) {
  expect_right(call(Pass::Forward, {.has_bias = 1, .activation = Activation::Relu}), {1});
  expect_right(call(Pass::Forward, {.maps_result = 1, .activation = Activation::Relu6}), {3});
  expect_right(call(Pass::Forward, {.has_addend = 1}), {3});
  expect_right(call(Pass::GradInput, {.has_addend = 1}));
}

TEST_P(Convolutions, TakeEveryOptionAtOnce) {
  expect_right(call(Pass::Forward, {.has_bias = 1,
                                    .maps_input = 1,
                                    .input_activation = Activation::Relu6,
                                    .maps_result = 1,
                                    .has_addend = 1,
                                    .activation = Activation::Relu,
                                    .has_statistics = 1}));
}

TEST_P(Convolutions, GiveStatisticsOfAMeanFarAboveTheDeviation) {
  // The result's deviation is at most about 4.
  Call biased = call(Pass::Forward, {.has_bias = 1, .has_statistics = 1});
  for (float& bias : biased.inputs[2]) bias += 4000;
  expect_right(biased, {3});

  // Here the mean comes from the products, so a kernel cannot know it beforehand.
  Call offset = call(Pass::Forward, {.has_statistics = 1});
  const Dim taps = offset.node().inputs[1].layout.strides[0];
  for (float& value : offset.inputs[0]) value += 2500;
  for (Dim i = taps / 2; i < std::ssize(offset.inputs[1]); i += taps) offset.inputs[1][i] += 30;
  expect_right(offset);
}

TEST_P(Convolutions, PassNaNThroughActivations) {
  for (const Activation activation : {Activation::Relu, Activation::Relu6}) {
    const ConvolutionOptions mapped{.maps_input = 1, .input_activation = activation};
    expect_nan_kept(call(Pass::Forward, mapped), 0);
    expect_nan_kept(call(Pass::GradWeight, mapped), 1);
    expect_nan_kept(call(Pass::Forward, {.has_bias = 1, .activation = activation}), 0);
  }
}

std::string name_of(const testing::TestParamInfo<Case>& info) {
  const auto& [input, filters, kernel, window, groups, is_planar] = info.param;
  return text(input[0], 'x', input[1], 'x', input[2], 'x', input[3], "_to_", filters, "_by_",
              kernel[0], 'x', kernel[1], "_stride_", window.stride[0], "_groups_", groups);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Convolutions, testing::ValuesIn(cases()), name_of);

}  // namespace
}  // namespace sampan
