#pragma once

#include <array>
#include <vector>

#include "engine/cpu/kernel.h"
#include "engine/ops/convolution.h"

namespace sampan::cpu {

/// Which pixels of one image make which of another, along one axis. Position `i` of `count` goes
/// to `target + i * target_step`, and its tap `t` reads `source + i * source_step + t * gap` with
/// the weight's tap `tap + t * tap_step`.
struct Gather {
  Dim count;
  Dim taps;
  Dim source, source_step, gap;
  Dim target, target_step;
  Dim tap, tap_step;

  /// Whether it takes each pixel of an axis of this size to the same place.
  [[nodiscard]] bool is_identity(Dim size) const {
    return taps == 1 && count == size && source == 0 && source_step == 1;
  }
};

/// Down, then across.
using Phase = std::array<Gather, 2>;

/// One of a convolution's three passes, in the terms of the forward one. Images are channels-last
/// and weights contiguous.
struct Convolution {
  enum class Pass : std::uint8_t { Forward, GradInput, GradWeight };

  explicit Convolution(const Node& node);

  /// The input's gradient has a phase for each remainder of the stride. The others have one.
  [[nodiscard]] std::vector<Phase> phases() const;
  [[nodiscard]] Dim taps() const { return sweeps[0].size * sweeps[1].size; }
  [[nodiscard]] Dim output_pixels() const { return batch * sweeps[0].output * sweeps[1].output; }
  /// The channels of the image that the pass reads windows of, and of the one that it pairs with.
  [[nodiscard]] Dim source_channels() const { return pass == Pass::GradInput ? filters : channels; }
  [[nodiscard]] Dim target_channels() const { return pass == Pass::GradInput ? channels : filters; }

  Pass pass;
  /// Which of the node's operands plays each part, or holds its gradient.
  std::size_t input_operand;
  std::size_t weight_operand;
  std::size_t output_operand;
  ConvolutionOptions options;
  bool has_bias;
  bool relu;

  Dim batch;
  Dim channels;
  Dim filters;
  Dim groups;
  std::array<Sweep, 2> sweeps{};
};

// These three do all that fusion adds. Each gives null for shapes at which it is not the fastest.
std::unique_ptr<Kernel> make_depthwise_convolution(const Node& node);
std::unique_ptr<Kernel> make_winograd_convolution(const Node& node);
std::unique_ptr<Kernel> make_gemm_convolution(const Node& node);

// These do only a bias and ReLU. `add_fusions` does the rest around them, in passes of its own.
bool suits_narrow_convolution(const Convolution& shape);
std::unique_ptr<Kernel> make_narrow_convolution(const Node& node);
std::unique_ptr<Kernel> make_onednn_convolution(const Node& node);
std::unique_ptr<Kernel> make_double_convolution(const Node& node);
std::unique_ptr<Kernel> add_fusions(const Node& node, KernelFactory factory);

}  // namespace sampan::cpu
