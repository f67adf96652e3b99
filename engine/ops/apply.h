#pragma once

#include <initializer_list>

#include "engine/graph/op.h"
#include "engine/ops/history.h"

namespace sampan {

using Results = InlineVector<Tensor, kMaxResults>;

/// The one path of an op call: check and infer, run or record, then leave history. If some inputs
/// are on the GPU, the others are copied there.
Results apply(const Op& op, Tensors inputs, const Attributes& attributes = {});

inline Results apply(const Op& op, std::initializer_list<Tensor> inputs,
                     const Attributes& attributes = {}) {
  return apply(op, Tensors(inputs), attributes);
}

/// Calls an op that writes into existing tensors. It leaves no history.
void apply_in_place(const Op& op, Tensors inputs, Tensors outputs,
                    const Attributes& attributes = {});

/// How often this thread has called an op. Tests use it to prove which ops they reach.
std::int64_t& calls_of(const Op& op);

// Checks that shape rules share.
void require_rank(const Tensor& tensor, std::size_t rank, std::string_view name);
void require_shape(const Tensor& tensor, const Shape& shape, std::string_view name);
/// All have the first one's type, which is a float.
void require_one_float_type(Tensors tensors);

}  // namespace sampan
