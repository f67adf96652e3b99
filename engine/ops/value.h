#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "engine/core/tensor.h"

namespace sampan {

/// A tensor or a plain number. A number takes the type of the tensors that it meets.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  template <std::integral T>
  Value(T number)
      : kind_(std::same_as<T, bool> ? DType::Bool : DType::Int64),
        integer_(static_cast<std::int64_t>(number)),
        real_(static_cast<double>(number)) {}
  Value(double number) : kind_(DType::Float32), real_(number) {}

  [[nodiscard]] bool is_tensor() const { return tensor_.defined(); }
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  /// For a number: bool, int64 or float32, the type that it has on its own.
  [[nodiscard]] DType dtype() const { return is_tensor() ? tensor_.dtype() : kind_; }

  /// The tensor, or the number as a scalar operand that is exact enough for `dtype`.
  [[nodiscard]] Tensor operand(DType dtype) const {
    if (is_tensor()) return tensor_;
    if (compute_type(dtype) == DType::Float32) {
      const auto single = static_cast<float>(real_);
      return Tensor::scalars(DType::Float32, {}, &single);
    }
    if (is_floating(dtype) || is_floating(kind_)) {
      return Tensor::scalars(DType::Float64, {}, &real_);
    }
    return Tensor::scalars(DType::Int64, {}, &integer_);
  }

 private:
  Tensor tensor_;
  DType kind_ = DType::Bool;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace sampan
