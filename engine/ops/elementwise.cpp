#include "engine/ops/elementwise.h"

#include <cctype>
#include <optional>

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

constexpr std::size_t kMaxArity = 3;

/// The result is laid out like the first operand of full size, so channels-last carries through.
template <ElementwiseKind Kind>
ResultLayouts infer(Tensors inputs, const Attributes& attributes) {
  if (Kind == ElementwiseKind::Choice && inputs[0].dtype() != DType::Bool) {
    fail<TypeError>("the condition must be bool");
  }
  if (Kind == ElementwiseKind::Whole && is_floating(static_cast<DType>(attributes[0]))) {
    fail<TypeError>("expected integers or bool but got ", static_cast<DType>(attributes[0]));
  }
  Shape shape = inputs[0].shape();
  for (const Tensor& input : inputs.subspan(1)) shape = broadcast(shape, input.shape());
  const auto dtype =
      Kind == ElementwiseKind::Test ? DType::Bool : static_cast<DType>(attributes[0]);
  for (const Tensor& input : inputs) {
    if (input.shape() == shape && !input.layout().is_broadcast()) {
      return {input.layout().compact(dtype)};
    }
  }
  return {Layout::contiguous(dtype, shape)};
}

Saved mentioned_in(std::string_view gradient) {
  const auto is_word = [&](std::size_t i) {
    return i < gradient.size() && (std::isalnum(gradient[i]) != 0 || gradient[i] == '_');
  };
  Saved saved = 0;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (is_word(i + 1) || (i > 0 && is_word(i - 1))) continue;
    if (gradient[i] >= 'a' && gradient[i] <= 'c') saved |= saved_input(gradient[i] - 'a');
    if (gradient[i] == 'y') saved |= saved_result(0);
  }
  return saved;
}

/// The names that a gradient in elementwise.inc may use.
struct Terms {
  explicit Terms(const GradientContext& context)
      : g(context.gradient()),
        a(context.input(0)),
        b(context.input(1)),
        c(context.input(2)),
        y(context.result()) {}

  Tensor g, a, b, c, y, none;
};

Tensor gamma_density(const Tensor& shape, const Tensor& x) {
  return exp(where(equal(shape, 1), 0, (shape - 1) * log(x)) - x - lgamma(shape));
}

/// The quotient of a first-order Bessel function and its argument, with its limit at zero.
Tensor half_at_zero(const Tensor& bessel, const Tensor& x) {
  const Tensor is_zero = equal(x, 0);
  return where(is_zero, 0.5, bessel / where(is_zero, 1, x));
}

template <ElementwiseKind Kind>
ElementwiseOp define_row(std::string_view name, std::size_t arity, std::string_view value,
                         void (*gradient_rule)(GradientContext&),
                         const std::array<std::string_view, kMaxArity>& gradients) noexcept {
  Op op{.name = name,
        .inputs = {"x", "y", "z"},
        .shape_rule = infer<Kind>,
        .gradient_rule = gradient_rule,
        .traits = kElementwise,
        .expression = value};
  if (Kind == ElementwiseKind::Choice) op.inputs = {"condition", "x", "y"};
  op.inputs.resize(arity);
  for (const std::string_view gradient : gradients) op.saves.push_back(mentioned_in(gradient));
  return {define(std::move(op)), Kind};
}

/// Tensors decide the type. A number can only raise it from bool to integer or to float.
DType common_type(std::span<const Value> operands) {
  std::optional<DType> of_tensors;
  DType of_numbers = DType::Bool;
  for (const Value& operand : operands) {
    if (operand.is_tensor()) {
      of_tensors = promote(of_tensors.value_or(DType::Bool), operand.dtype());
    } else {
      of_numbers = std::max(of_numbers, operand.dtype());
    }
  }
  if (!of_tensors || *of_tensors == DType::Bool) return of_numbers;
  return is_floating(of_numbers) && !is_floating(*of_tensors) ? of_numbers : *of_tensors;
}

}  // namespace

Tensor ElementwiseOp::operator()(std::span<const Value> operands) const {
  if (operands.size() != op.inputs.size()) {
    fail<TypeError>(op.name, " takes ", op.inputs.size(), " operands, not ", operands.size());
  }
  DType dtype = common_type(operands.subspan(kind == ElementwiseKind::Choice ? 1 : 0));
  if (kind == ElementwiseKind::Real && !is_floating(dtype)) dtype = DType::Float32;
  // The kernel converts as it loads and stores, so no operand needs a cast.
  dtype = auto_cast_type(op.name, dtype, operands);
  InlineVector<Tensor, kMaxArity> inputs;
  // A half-precision tensor must equal the number that it was made from.
  const bool rounds =
      kind == ElementwiseKind::Test && is_floating(dtype) && dtype != compute_type(dtype);
  std::optional<OnDevice> beside;
  const auto tensor = std::ranges::find_if(operands, &Value::is_tensor);
  if (rounds && tensor != operands.end()) beside.emplace(tensor->tensor().device());
  for (const Value& operand : operands) {
    const Tensor input = operand.operand(dtype);
    inputs.push_back(rounds && !operand.is_tensor() ? cast(input, dtype) : input);
  }
  return apply(op, inputs, {static_cast<std::int64_t>(dtype)})[0];
}

#define SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc)                              \
  const ElementwiseOp name = define_row<ElementwiseKind::kind>(                               \
      #name, arity, #value,                                                                   \
      [](GradientContext& context) {                                                          \
        const Terms terms(context);                                                           \
        [[maybe_unused]] const Tensor &g = terms.g, &a = terms.a, &b = terms.b, &c = terms.c, \
                                      &y = terms.y, &none = terms.none;                       \
        context.give(0, [&] { return (da); });                                                \
        context.give(1, [&] { return (db); });                                                \
        context.give(2, [&] { return (dc); });                                                \
      },                                                                                      \
      {#da, #db, #dc});
#include "engine/ops/elementwise.inc"

std::vector<const ElementwiseOp*> elementwise_ops() {
  return {
#define SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc) &(name),
#include "engine/ops/elementwise.inc"
  };
}

}  // namespace sampan
