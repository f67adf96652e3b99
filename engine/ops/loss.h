#pragma once

#include <utility>

#include "engine/graph/op.h"

namespace sampan {

/// Softmax cross-entropy over the last axis of `logits`, with one integer label for each row.
/// Gives each row's loss times its weight, and that weight: the label's entry in `class_weight`
/// (one if that is undefined), or zero for `ignore_index`. Any other label out of range raises.
///
/// Its nodes are:
///
///     cross_entropy(logits, labels, class weight?) -> losses, weights, log-sum-exp
///     cross_entropy_grad(gradient, logits, labels, weights, log-sum-exp) -> logits' gradient
std::pair<Tensor, Tensor> cross_entropy(const Tensor& logits, const Tensor& labels,
                                        const Tensor& class_weight, std::int64_t ignore_index);

/// The sum of the terms over that of the weights, or over one if that is zero; and that of the
/// weights. Both are at least float32.
std::pair<Tensor, Tensor> weighted_mean(const Tensor& terms, const Tensor& weights);

/// Raises FloatingPointError for an infinity or NaN. Inside a step, no optimizer writes after it.
void require_finite(const Tensor& loss);
void require_finite_gradients(Tensors gradients);
void require_finite_parameters(Tensors parameters);
/// Raises if any of the integers is zero.
void require_nonzero(const Tensor& divisor);

}  // namespace sampan
