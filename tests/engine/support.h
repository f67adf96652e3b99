#pragma once

// Tensors in and out of tests.

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "engine/ops/copy.h"
#include "engine/ops/history.h"
#include "engine/ops/reduce.h"
#include "engine/runtime/runtime.h"

namespace sampan {

using Numbers = std::vector<double>;

inline Tensor vector_of(const Numbers& numbers, DType dtype = DType::Float64) {
  return cast(from_host(DType::Float64, {std::ssize(numbers)}, numbers.data()), dtype);
}

inline Numbers numbers_in(const Tensor& tensor) {
  Numbers numbers(tensor.count());
  to_host(cast(tensor.detach(), DType::Float64), numbers.data());
  return numbers;
}

inline Tensor leaf(const Tensor& tensor) {
  set_requires_gradient(tensor, true);
  return tensor;
}

inline Tensor total(const Tensor& x) { return sum(x, all_axes(x.rank())); }

/// Compares by the norm of the difference. NaN is close to nothing.
inline testing::AssertionResult are_close(const Numbers& actual, const Numbers& expected,
                                          double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  double error = 0;
  double norm = 1;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  if (std::sqrt(error / norm) <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative error is " << std::sqrt(error / norm);
}

/// The message of the error that `action` throws, or nothing.
template <class Kind, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return {};
}

}  // namespace sampan
