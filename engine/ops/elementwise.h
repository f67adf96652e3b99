#pragma once

#include <span>
#include <vector>

#include "engine/graph/op.h"
#include "engine/ops/elementwise_kind.h"
#include "engine/ops/value.h"

namespace sampan {

/// A row of elementwise.inc. Its nodes have one attribute, the type that the operands meet in.
struct ElementwiseOp {
  const Op& op;
  ElementwiseKind kind;

  Tensor operator()(std::span<const Value> operands) const;

  template <std::convertible_to<Value>... Operands>
  Tensor operator()(const Operands&... operands) const {
    const std::array<Value, sizeof...(Operands)> values{Value(operands)...};
    return (*this)(std::span<const Value>(values));
  }
};

#define SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc) extern const ElementwiseOp name;
#include "engine/ops/elementwise.inc"

std::vector<const ElementwiseOp*> elementwise_ops();

inline Tensor operator+(const Value& a, const Value& b) { return add(a, b); }
inline Tensor operator-(const Value& a, const Value& b) { return subtract(a, b); }
inline Tensor operator*(const Value& a, const Value& b) { return multiply(a, b); }
inline Tensor operator/(const Value& a, const Value& b) { return divide(a, b); }
inline Tensor operator-(const Tensor& a) { return neg(a); }

}  // namespace sampan
