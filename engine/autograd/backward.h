#pragma once

#include <vector>

#include "engine/core/tensor.h"

namespace sampan {

struct BackwardOptions {
  /// Keep the saved tensors, so that the same history can be differentiated again.
  bool retain_graph = false;
  /// Record history for the gradients themselves. It implies `retain_graph`.
  bool create_graph = false;
};

/// Adds the gradient of `root` to each leaf behind it. An undefined seed stands for ones.
void backward(const Tensor& root, const Tensor& seed = {}, BackwardOptions options = {});
/// The same for the sum of several roots, with a seed for each.
void backward(Tensors roots, Tensors seeds, BackwardOptions options);

/// Returns the gradient of each input, undefined if none reaches it, and stores nothing. It
/// computes only what the inputs need, and nothing passes through the `constants`.
std::vector<Tensor> gradients(Tensors roots, Tensors seeds, Tensors inputs, Tensors constants,
                              BackwardOptions options);

/// The gradient, or a copy if a write to it could reach another tensor.
Tensor writable(Tensor gradient);

/// Undefined until the first backward pass; zeros after `clear_gradient`.
Tensor gradient_of(const Tensor& leaf);
/// An undefined tensor removes the gradient.
void set_gradient(const Tensor& leaf, const Tensor& gradient);
/// With `to_zero`, a gradient that exists becomes zeros, and otherwise it is removed.
void clear_gradient(const Tensor& leaf, bool to_zero);

}  // namespace sampan
