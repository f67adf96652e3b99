#pragma once

#include <array>

#include "engine/cuda/kernel.h"
#include "engine/ops/convolution.h"

namespace sampan::cuda {

/// One of a convolution's three passes, without a bias, in the terms of the forward one.
struct ConvolutionPass {
  enum Kind : std::uint8_t { Forward, GradInput, GradWeight };

  explicit ConvolutionPass(const Node& node);

  Kind kind;
  /// Which of the node's three operands plays each part, or holds its gradient.
  std::size_t input;
  std::size_t weight;
  std::size_t output;
  std::array<Layout, 3> layouts;
  std::array<Sweep, 2> sweeps{};
};

/// For operands with any strides. Both ends of an axis get the padding of its start.
std::unique_ptr<Kernel> make_cudnn_convolution(const Node& node);

/// Whether float32 convolutions may round their inputs to TF32, for the tensor cores.
bool allows_tf32();

}  // namespace sampan::cuda
