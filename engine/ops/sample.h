#pragma once

// Draws that take an open number of steps, or whose parameters must be checked on the device.
// They carry no gradients.

#include "engine/graph/op.h"

namespace sampan {

// One draw for each element, in the float type of the last operand.
Tensor bernoulli(const Tensor& probability);
Tensor poisson(const Tensor& rate);
Tensor standard_gamma(const Tensor& concentration);
/// The two have one shape.
Tensor binomial(const Tensor& count, const Tensor& probability);

/// Draws float64 from (0, 1) for `multinomial`, and raises its error where `is_valid` is false.
Tensor multinomial_noise(const Tensor& is_valid);

/// Draws int64 evenly from `first` to `last`, both included.
Tensor randint(const Shape& shape, std::int64_t first, std::int64_t last);

}  // namespace sampan
