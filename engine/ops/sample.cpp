#include "engine/ops/sample.h"

#include "engine/core/random.h"
#include "engine/ops/apply.h"
#include "engine/ops/value.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

using RaiseFault = decltype(Op::raise_fault);

/// The inputs are the parameters, each one number or of the result's shape, and then the random
/// state. The attributes are the result's layout.
[[gnu::no_dangling]] const Op& define_sampler(std::string_view name,
                                              std::vector<std::string_view> parameters,
                                              RaiseFault raise_fault) noexcept {
  return define({
      .name = name,
      .inputs = std::move(parameters),
      .shape_rule = [](Tensors, const Attributes& attributes) -> ResultLayouts {
        return {unpack_layout(attributes)};
      },
      .raise_fault = raise_fault,
  });
}

const Op& bernoulli_op = define_sampler("bernoulli", {"x"}, [](const auto&, const auto&, auto) {
  fail("a probability is not between 0 and 1");
});
const Op& poisson_op = define_sampler("poisson", {"x"}, [](const auto&, const auto&, auto) {
  fail("a rate is negative or not finite");
});
const Op& gamma_op = define_sampler("standard_gamma", {"x"}, [](const auto&, const auto&, auto) {
  fail("a concentration is negative or not finite");
});
const Op& binomial_op =
    define_sampler("binomial", {"count", "prob"}, [](const auto&, const auto&, auto) {
      fail("a count is not a whole number from 0 to 2^53, or a probability not between 0 and 1");
    });
const Op& multinomial_op = define_sampler("multinomial", {}, [](const auto&, const auto&, auto) {
  fail("a row of weights has one that is negative or not finite, or too few above zero");
});
const Op& randint_op = define_sampler("randint", {}, nullptr);

Tensor sample(const Op& op, std::vector<Tensor> parameters, const Layout& result) {
  const NoGradients off;
  const RandomState state = next_random_state();
  parameters.push_back(Tensor::scalars(DType::Int64, {2}, &state));
  return apply(op, Tensors(parameters), pack_layout(result))[0];
}

Tensor sample_like(const Op& op, const Tensor& x) {
  as_op(op.name, {"x"}, {&x, 1}, [&] { require_one_float_type({&x, 1}); });
  return sample(op, {x}, Layout::contiguous(x.dtype(), x.shape()));
}

}  // namespace

Tensor bernoulli(const Tensor& probability) { return sample_like(bernoulli_op, probability); }
Tensor poisson(const Tensor& rate) { return sample_like(poisson_op, rate); }
Tensor standard_gamma(const Tensor& concentration) { return sample_like(gamma_op, concentration); }

Tensor binomial(const Tensor& count, const Tensor& probability) {
  as_op("binomial", {"count", "prob"}, std::array{count, probability}, [&] {
    require_one_float_type({&probability, 1});
    require_shape(count, probability.shape(), "count");
  });
  return sample(binomial_op, {count, probability},
                Layout::contiguous(probability.dtype(), count.shape()));
}

Tensor multinomial_noise(const Tensor& is_valid) {
  return sample(multinomial_op, {is_valid}, Layout::contiguous(DType::Float64, is_valid.shape()));
}

Tensor randint(const Shape& shape, std::int64_t first, std::int64_t last) {
  const Layout result = as_op("randint", {}, {}, [&] {
    if (first > last) fail("there is no integer from ", first, " to ", last);
    return Layout::contiguous(DType::Int64, shape);
  });
  return sample(randint_op, {Value(first).operand(DType::Int64), Value(last).operand(DType::Int64)},
                result);
}

}  // namespace sampan
