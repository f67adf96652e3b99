#pragma once

// History for a call whose gradient rule comes from outside the engine.

#include <functional>
#include <string>
#include <vector>

#include "engine/core/tensor.h"

namespace sampan {

/// A tensor that the rule needs. What it is decides its history, for a second derivative.
struct CustomSaved {
  Tensor tensor;
  /// Which of the results it is, or -1.
  std::int64_t result = -1;
  /// The call computed it from the inputs, but left no history of how.
  bool is_intermediate = false;
};

/// Gets the results' gradients and the saved tensors, and gives a gradient in the shape of each
/// input. An undefined gradient stands for zeros.
using CustomRule =
    std::function<std::vector<Tensor>(std::vector<Tensor> gradients, std::vector<Tensor> saved)>;

/// Makes one node the producer of the results. A second derivative that the rule's own ops cannot
/// give raises an error with the name.
void record_custom(const std::string& name, Tensors inputs, Tensors results,
                   std::span<const CustomSaved> saved, CustomRule rule);

}  // namespace sampan
