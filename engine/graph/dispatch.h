#pragma once

// What ops need from the runtime, which defines it. This keeps ops free of back ends and plans.

#include <optional>

#include "engine/graph/op.h"

namespace sampan {

/// Where this thread's new tensors go: to its override, or else to the process's device.
Device default_device();
std::optional<Device>& device_override();

/// The GPU if any of the tensors is there. With none but scalars, the default.
Device device_for(Tensors tensors);

/// A dense copy on the other device, without history.
Tensor transfer(const Tensor& tensor, Device device);

/// Runs a checked call, or records it when a step is open. All the operands are on `device`.
void submit(Device device, const Op& op, Tensors inputs, Tensors outputs,
            const Attributes& attributes);

/// Called before a leaf's gradient is replaced, so that a failed step can put it back.
void before_gradient_change(const Tensor& leaf);

/// Whether this tensor is the only way to reach its storage.
bool owns_storage_alone(const Tensor& tensor);

}  // namespace sampan
