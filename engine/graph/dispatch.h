#pragma once

// What ops need from the runtime, which defines it. This keeps ops free of back ends and plans.

#include "engine/graph/op.h"

namespace sampan {

/// Runs a checked call, or records it when a step is open.
void submit(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes);

/// Called before a leaf's gradient is replaced, so that a failed step can put it back.
void before_gradient_change(const Tensor& leaf);

/// Whether this tensor is the only way to reach its storage.
bool owns_storage_alone(const Tensor& tensor);

}  // namespace sampan
