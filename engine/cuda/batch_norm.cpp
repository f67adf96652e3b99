#include "engine/ops/batch_norm.h"

#include <algorithm>

#include "engine/cuda/images.h"
#include "engine/cuda/kernels/batch_norm.h"

namespace sampan::cuda {
namespace {

/// Up to so many rows, one block sums a narrow band sooner than several can pool their sums.
constexpr Dim kFewRows = 1024;
/// An image this large comes from memory, which delivers long stretches faster. A smaller one gains
/// more from narrow bands, whose partial sums are few.
constexpr std::int64_t kUncachedBytes = 16 << 20;
/// The least that a thread sums, so that there are few parts to add up.
constexpr Dim kLeastSummedRows = 4;

/// The bands depend only on the image, so a fused form sums in the order of the plain one.
class Banded : public Kernel {
 protected:
  Banded(const Layout& image, bool sums) {
    const Dim channels = image.shape[1];
    const Dim rows = image.count() / channels;
    const Dim vectors = channels / channel_vector(image);
    const bool is_one_block = sums && rows <= kFewRows;
    Dim across = Bands::kWidest;
    if (channel_vector(image) > 1 && is_one_block) {
      across = 2;
    } else if (channel_vector(image) > 1) {
      const Dim best = !sums ? Bands::kWidest : image.bytes() > kUncachedBytes ? 16 : 8;
      for (across = best; across > 8 && vectors % across != 0;) across /= 2;
      if (vectors % across != 0 && vectors <= Bands::kWidest) across = vectors;
    }
    across = std::min(across, vectors);
    bands_ = {rows, channels, Divisor::of(across), static_cast<int>(Bands::kThreads / across)};

    grid_.x = ceil_divide(vectors, across);
    if (is_one_block) return;
    // One block for each multiprocessor, whose threads keep enough loads in flight.
    grid_.y = std::clamp<Dim>(context().properties.multiprocessors / grid_.x, 1,
                              ceil_divide(rows, bands_.down * (sums ? kLeastSummedRows : 1)));
    if (sums) reserve_scratch(2 * grid_.y * channels * size_of(compute_type(image.dtype)));
  }

  Bands bands_{};
  Grid grid_;
};

/// The source of the `Arithmetic` that runs a node's body for one channel.
std::string arithmetic_of(const Node& node) {
  std::string source =
      text("using A = ", type_name(node.outputs[0].layout.dtype),
           ";\nstruct Arithmetic : Functions<A> {\n"
           "static void run(const StatisticsParameters& parameters, Index channel) {\n"
           "[[maybe_unused]] const auto operand = [&](int i) -> A& {\n"
           "return static_cast<A*>(parameters.operands[i].data)"
           "[channel * parameters.operands[i].stride]; };\n");
  if (node.body) {
    const std::size_t inputs = node.inputs.size() - 1;
    std::size_t value = 0;
    for (; value < inputs; ++value)
      source += text("const A v", value, " = operand(", value, ");\n");
    for (const Node& inner : node.body->nodes) {
      source += text("A v", value, "; { ");
      for (char name = 'a'; const Operand& input : inner.inputs) {
        source += text("const A ", name++, " = v", input.buffer, "; ");
      }
      const std::string_view expression = inner.op->expression;
      source += text('v', value++, " = ", expression.empty() ? "a" : expression, "; }\n");
    }
    for (std::size_t i = 0; i < node.attributes.size(); ++i) {
      source += text("operand(", inputs + i, ") = v", node.attributes[i], ";\n");
    }
  }
  return source + "}\n};";
}

class BatchStatistics : public Banded {
 public:
  explicit BatchStatistics(const Node& node)
      : Banded(node.inputs[0].layout, true),
        program_("batch_norm.cuh",
                 for_image("batch_statistics", node.inputs[0].layout, "Arithmetic"),
                 Bands::kThreads, arithmetic_of(node)) {
    const auto add = [&](std::size_t index, const Operand& operand) {
      arithmetic_.emplace_back(index, operand.layout.broadcast_to({bands_.channels}).strides[0]);
    };
    const std::size_t inputs = node.inputs.size();
    for (std::size_t i = 1; i < inputs; ++i) add(i, node.inputs[i]);
    for (std::size_t i = 2; i < node.outputs.size(); ++i) add(inputs + i, node.outputs[i]);
  }

  void run(const Arguments& arguments) const override {
    StatisticsParameters parameters{.bands = bands_,
                                    .input = arguments.input<void>(0),
                                    .mean = arguments.output<void>(0),
                                    .variance = arguments.output<void>(1),
                                    .partial_sums = arguments.scratch,
                                    .counters = grid_.y > 1 ? borrow_counters(grid_.x) : nullptr};
    for (std::size_t i = 0; const auto& [index, stride] : arithmetic_) {
      parameters.operands[i++] = {arguments.operands[index], stride};
    }
    program_.launch(grid_, parameters);
  }

 private:
  Program program_;
  /// The index and the stride of each of the body's operands.
  std::vector<std::pair<std::size_t, Index>> arithmetic_;
};

class BatchNorm : public Banded {
 public:
  explicit BatchNorm(const Node& node)
      : Banded(node.inputs[0].layout, false), stores_bits_(node.outputs.size() > 1) {
    const auto activation = static_cast<int>(unpack<BatchNormOptions>(node.attributes).activation);
    program_ = {"batch_norm.cuh",
                for_image("batch_norm", node.inputs[0].layout, activation, node.inputs.size() > 4,
                          node.inputs.size() > 5, stores_bits_),
                Bands::kThreads};
  }

  void run(const Arguments& arguments) const override {
    program_.launch(
        grid_,
        NormParameters{.bands = bands_,
                       .input = arguments.input<void>(0),
                       .map = map_at(arguments, 1),
                       .residual = arguments.input<void>(4),
                       .residual_map = map_at(arguments, 5),
                       .output = arguments.output<void>(0),
                       .open_bits = stores_bits_ ? arguments.output<unsigned char>(1) : nullptr});
  }

 private:
  bool stores_bits_;
  Program program_;
};

class BatchNormGradient : public Banded {
 public:
  explicit BatchNormGradient(const Node& node)
      : Banded(node.inputs[1].layout, true),
        options_(unpack<BatchNormOptions>(node.attributes)),
        addend_(options_.activation == Activation::None ? 5 : 6),
        stores_masked_(node.outputs.size() > 3) {
    const char* source = "MaskSource::None";
    if (options_.maps_input != 0) {
      source = "MaskSource::Input";
    } else if (options_.activation != Activation::None) {
      source = is_floating(node.inputs[5].layout.dtype) ? "MaskSource::Output" : "MaskSource::Bits";
    }
    program_ = {
        "batch_norm.cuh",
        for_image("batch_norm_grad", node.inputs[1].layout, static_cast<int>(options_.activation),
                  source, node.inputs.size() > addend_),
        Bands::kThreads};
  }

  void run(const Arguments& arguments) const override {
    NormGradientParameters parameters{
        .bands = bands_,
        .gradient = arguments.input<void>(0),
        .addend = arguments.input<void>(addend_),
        .input = arguments.input<void>(1),
        // Without a shift the map is not applied, and only its centre and scale are used.
        .map = {arguments.input<void>(2), arguments.input<void>(3),
                arguments.input<void>(options_.maps_input != 0 ? 5 : 3)},
        .inverse_deviation = arguments.input<void>(4),
        .mask = arguments.input<void>(5),
        .of_input = arguments.output<void>(0),
        .of_weight = arguments.output<void>(1),
        .of_bias = arguments.output<void>(2),
        .masked = stores_masked_ ? arguments.output<void>(3) : nullptr,
        .partial_sums = arguments.scratch,
        .makes_first_pass = true,
        .makes_second_pass = grid_.y == 1};
    program_.launch(grid_, parameters);
    if (parameters.makes_second_pass) return;
    parameters.makes_first_pass = false;
    parameters.makes_second_pass = true;
    program_.launch(grid_, parameters);
  }

 private:
  BatchNormOptions options_;
  /// Its index among the inputs, if there is one.
  std::size_t addend_;
  bool stores_masked_;
  Program program_;
};

const Registration statistics({"batch_statistics"}, [](const Node& node) {
  // The body's operands may be updated in place, and can have any form.
  Node wanted = node;
  wanted.inputs[0].layout = channels_last(node.inputs[0].layout);
  return stage(node, wanted, make<BatchStatistics>);
});

const Registration norm({"batch_norm"}, [](const Node& node) {
  return stage(node, with_form(node, channels_last), make<BatchNorm>);
});

const Registration gradient({"batch_norm_grad"}, [](const Node& node) {
  Node wanted = with_form(node, channels_last);
  wanted.inputs[0].layout.dtype = node.inputs[1].layout.dtype;
  return stage(node, wanted, make<BatchNormGradient>);
});

}  // namespace
}  // namespace sampan::cuda
