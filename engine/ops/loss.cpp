#include "engine/ops/loss.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/softmax.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

/// The first gradient is `gradient * weight * (softmax(logits) - one_hot(label))`.
void differentiate_grad(GradientContext& context) {
  const Layout& rows = context.layout(0);
  const bool keeps_axis = rows.rank() == context.layout(1).rank();
  const DType wide = compute_type(context.layout(1).dtype);
  const Tensor outer = cast(context.gradient(), wide);
  context.give(0, [&] {
    const Tensor slopes =
        apply(*context.node()->op, {full(rows.shape, 1, rows.dtype), context.input(1),
                                    context.input(2), context.input(3), context.input(4)})[0];
    return sum(outer * slopes, {-1}, keeps_axis);
  });
  context.give(1, [&] {
    const Tensor shares = softmax(cast(context.input(1), wide), -1, false);
    const Tensor factors = context.input(0) * context.input(3);
    return (keeps_axis ? factors : unsqueeze(factors, -1)) * shares *
           (outer - sum(outer * shares, {-1}, true));
  });
}

const Op& grad_op = define({
    .name = "cross_entropy_grad",
    .inputs = {"gradient", "logits", "labels", "weights", "log-sum-exp"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {Layout::contiguous(inputs[1].dtype(), inputs[1].shape())};
    },
    .gradient_rule = differentiate_grad,
    .saves = {saved_input(1) | saved_input(2) | saved_input(3) | saved_input(4),
              saved_input(0) | saved_input(1) | saved_input(3)},
});

ResultLayouts infer(Tensors inputs, const Attributes&) {
  const Tensor& logits = inputs[0];
  const Tensor& labels = inputs[1];
  require_one_float_type({&logits, 1});
  if (!is_integer(labels.dtype())) {
    fail<TypeError>("the labels must be integers; for probabilities, pass soft_label=True");
  }
  if (logits.rank() == 0 || logits.size(-1) == 0) fail("the logits need at least one class");
  Shape rows = logits.shape();
  rows.back() = 1;
  const bool keeps_axis = labels.shape() == rows;
  rows.erase(rows.size() - 1);
  if (!keeps_axis && labels.shape() != rows) {
    fail("expected one label for each row of logits, in the shape ", rows);
  }
  if (inputs.size() > 2) require_shape(inputs[2], {logits.size(-1)}, "class weight");
  const Layout wide = Layout::contiguous(compute_type(logits.dtype()), labels.shape());
  return {Layout::contiguous(logits.dtype(), labels.shape()), wide, wide};
}

const Op& cross_entropy_op = define({
    .name = "cross_entropy",
    .inputs = {"logits", "labels", "class weight"},
    .shape_rule = infer,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return apply(grad_op, {context.gradient(), context.input(0), context.input(1),
                                   context.result(1), context.result(2)})[0];
          });
        },
    .saves = {saved_input(0) | saved_input(1) | saved_result(1) | saved_result(2)},
    .raise_fault =
        [](const std::vector<Layout>& inputs, const Attributes&, std::int64_t label) {
          const Dim classes = inputs[0].shape.back();
          fail("label ", label, " is out of range: ", classes, " classes take labels from 0 to ",
               classes - 1);
        },
});

/// Its attribute says whether the inputs are the loss (0), gradients (1), weights (2) or the
/// reciprocals of integer divisors (3).
const Op& require_finite_op = define({
    .name = "require_finite",
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      for (const Tensor& input : inputs) require_one_float_type({&input, 1});
      return {};
    },
    .raise_fault =
        [](const std::vector<Layout>& inputs, const Attributes& attributes, std::int64_t is_nan) {
          if (attributes[0] == 3) fail("an integer is divided by zero");
          fail<FloatingPointError>(
              attributes[0] != 0
                  ? (attributes[0] == 1 ? "a gradient is " : "an updated weight is ")
                  : text("the loss ", inputs[0].shape.empty() ? "" : text(inputs[0].shape, ' '),
                         "is "),
              is_nan != 0 ? "NaN" : "infinite", ", so the weights were not updated");
        },
});

}  // namespace

std::pair<Tensor, Tensor> cross_entropy(const Tensor& logits, const Tensor& labels,
                                        const Tensor& class_weight, std::int64_t ignore_index) {
  const bool weighted = class_weight.defined();
  const std::array inputs{logits, labels, weighted ? class_weight.detach() : Tensor()};
  const Results results =
      apply(cross_entropy_op, Tensors(inputs).first(weighted ? 3 : 2), {ignore_index});
  return {results[0], results[1]};
}

std::pair<Tensor, Tensor> weighted_mean(const Tensor& terms, const Tensor& weights) {
  const DType wide = weights.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Tensor weight = sum(cast(weights, wide), all_axes(weights.rank()));
  return {per_weight(sum(cast(terms, weight.dtype()), all_axes(terms.rank())), weight), weight};
}

void require_finite(const Tensor& loss) { apply(require_finite_op, {loss}, {0}); }

void require_nonzero(const Tensor& divisor) { apply(require_finite_op, {1 / divisor}, {3}); }

void require_finite_gradients(Tensors gradients) { apply(require_finite_op, gradients, {1}); }

void require_finite_parameters(Tensors parameters) { apply(require_finite_op, parameters, {2}); }

}  // namespace sampan
