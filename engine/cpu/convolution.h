#pragma once

#include <array>

#include "engine/cpu/kernel.h"
#include "engine/ops/window.h"

namespace sampan::cpu {

/// One of a convolution's three passes, in the terms of the forward one. Images are channels-last
/// and weights contiguous.
struct Convolution {
  enum class Pass : std::uint8_t { Forward, GradInput, GradWeight };

  explicit Convolution(const Node& node);

  Pass pass;
  /// Which of the node's operands plays each part, or holds its gradient.
  std::size_t input_operand;
  std::size_t weight_operand;
  std::size_t output_operand;
  bool has_bias;
  bool relu;

  Dim batch;
  Dim channels;
  Dim filters;
  Dim groups;
  std::array<Sweep, 2> sweeps{};
};

/// Null for the shapes at which oneDNN is faster.
std::unique_ptr<Kernel> make_narrow_convolution(const Node& node);
std::unique_ptr<Kernel> make_onednn_convolution(const Node& node);
std::unique_ptr<Kernel> make_double_convolution(const Node& node);

}  // namespace sampan::cpu
