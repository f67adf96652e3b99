#pragma once

// Ops that only move elements: copies, casts, fills, joins and the in-place write.

#include "engine/graph/dispatch.h"
#include "engine/ops/history.h"
#include "engine/ops/value.h"

namespace sampan {

/// Sends this thread's new tensors to a device, until the end of the scope.
struct OnDevice : Scoped<std::optional<Device>> {
  explicit OnDevice(Device device) : Scoped(device_override(), device) {}
};

/// A dense copy in another type and memory order.
Tensor copy(const Tensor& x, DType dtype, const Axes& order);
Tensor clone(const Tensor& x);
/// These three return `x` itself when it already is what they ask for.
Tensor cast(const Tensor& x, DType dtype);
Tensor contiguous(const Tensor& x);
Tensor to_device(const Tensor& x, Device device);

/// A copy of the bytes, in row-major order, as elements of another type.
Tensor reinterpret(const Tensor& x, DType dtype, const Shape& shape);

Tensor full(const Shape& shape, const Value& value, DType dtype);
/// In the memory order of `layout`.
Tensor zeros_like(const Layout& layout);
Tensor zeros_like(const Tensor& x);

Tensor concat(Tensors parts, std::int64_t axis);

/// Writes `value`, broadcast and cast, into `target`, which may be a view. Gradients flow through
/// the write. Every other in-place op is this applied to an ordinary op's result.
void assign(const Tensor& target, const Value& value);

}  // namespace sampan
