#include "engine/cuda/kernels/sample_norm.h"

#include <algorithm>
#include <bit>

#include "engine/core/error.h"
#include "engine/cuda/kernel.h"
#include "engine/ops/sample_norm.h"

namespace sampan::cuda {
namespace {

/// A program in which a team of threads takes each group of each sample.
class GroupProgram {
 public:
  GroupProgram(std::string_view function, const Node& node)
      : sizes_(node.inputs[0].layout.shape, node.attributes) {
    const Index width = sizes_.width % 4 == 0 ? 4 : 1;
    const Index vectors = sizes_.positions * sizes_.width / width;
    const Index wanted = std::bit_ceil<std::uint64_t>(vectors);
    const Index team = vectors > 256 ? kSampleNormThreads : std::min<Index>(wanted, 32);
    team_bits_ = std::countr_zero<std::uint64_t>(team);
    blocks_ = ceil_divide(sizes_.samples * sizes_.options.groups * team, kSampleNormThreads);
    const std::string_view type = type_name(node.inputs[0].layout.dtype);
    program_ =
        Program("sample_norm.cuh", text(function, '<', type, ", ", width, '>'), kSampleNormThreads);
  }

  [[nodiscard]] const SampleNormSizes& sizes() const { return sizes_; }

  [[nodiscard]] SampleGroups groups(const Arguments& arguments, std::size_t weight) const {
    return {.input = arguments.operands[0],
            .weight = arguments.input<std::byte>(weight),
            .samples = sizes_.samples,
            .positions = sizes_.positions,
            .groups = sizes_.options.groups,
            .width = sizes_.width,
            .subtracts_mean = sizes_.options.subtracts_mean != 0,
            .team_bits = team_bits_};
  }

  template <class Parameters>
  void launch(const Parameters& parameters) const {
    program_.launch({blocks_}, parameters);
  }

 private:
  SampleNormSizes sizes_;
  int team_bits_ = 0;
  Index blocks_ = 0;
  Program program_;
};

class SampleNorm : public Kernel {
 public:
  explicit SampleNorm(const Node& node) : program_("sample_norm", node) {}

  void run(const Arguments& arguments) const override {
    program_.launch(SampleNormParameters{.groups = program_.groups(arguments, 2),
                                         .epsilon = arguments.operands[1],
                                         .bias = arguments.input<std::byte>(3),
                                         .result = arguments.output<std::byte>(0),
                                         .statistics = arguments.output<std::byte>(1)});
  }

 private:
  GroupProgram program_;
};

class SampleNormGradient : public Kernel {
 public:
  explicit SampleNormGradient(const Node& node) : of_input_("sample_norm_gradient", node) {
    if (node.outputs.size() == 1) return;
    const std::string_view type = type_name(node.inputs[0].layout.dtype);
    of_parameters_ = Program("sample_norm.cuh", text("sample_norm_parameter_gradients<", type, '>'),
                             kSampleNormThreads);
  }

  void run(const Arguments& arguments) const override {
    SampleNormGradientParameters parameters{.groups = of_input_.groups(arguments, 3),
                                            .gradient = arguments.operands[1],
                                            .statistics = arguments.operands[2],
                                            .result = arguments.output<std::byte>(0)};
    of_input_.launch(parameters);
    if (parameters.groups.weight == nullptr) return;
    parameters.of_weight = arguments.output<std::byte>(1);
    parameters.of_bias = arguments.output<std::byte>(2);
    const SampleNormSizes& sizes = of_input_.sizes();
    of_parameters_.launch({ceil_divide(sizes.channels, 32), sizes.slabs}, parameters);
  }

 private:
  GroupProgram of_input_;
  Program of_parameters_;
};

const Registration sample_norms({"sample_norm", "sample_norm_grad"}, [](const Node& node) {
  const bool is_forward = node.op->name == "sample_norm";
  Node wanted = with_form(node, contiguous);
  const Layout& input = node.inputs[0].layout;
  const Layout dense =
      SampleNormSizes(input.shape, node.attributes).dense(input.dtype, input.shape);
  wanted.inputs[0].layout = wanted.outputs[0].layout = dense;
  if (!is_forward) wanted.inputs[1].layout = dense;
  return stage(node, wanted, is_forward ? make<SampleNorm> : make<SampleNormGradient>);
});

}  // namespace
}  // namespace sampan::cuda
