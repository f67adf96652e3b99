#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// A matmul node multiplies [..., M, K] by [K, N], or by [..., K, N] with the same leading axes.
/// A third input is a bias of N elements.
struct MatmulOptions {
  std::int64_t relu = 0;
};

/// NumPy's matmul: vectors are allowed, and leading axes broadcast.
Tensor matmul(const Tensor& x, const Tensor& y);

/// `x` times `weight` [in, out], plus `bias` if that is defined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace sampan
