#include "engine/ops/alignment.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

using lattice::Kind;

lattice::Sizes sizes_of(const Shape& scores, const Shape& labels, std::int64_t blank) {
  const bool is_ctc = scores.size() == 3;
  return {.kind = is_ctc ? Kind::Ctc : Kind::Transducer,
          .samples = scores[is_ctc ? 1 : 0],
          .frames = scores[is_ctc ? 0 : 1],
          .classes = scores.back(),
          .labels = labels.back(),
          .positions = is_ctc ? 1 : scores[2],
          .blank = blank};
}

template <Kind kKind>
ResultLayouts infer(Tensors inputs, const Attributes& attributes) {
  const Tensor& scores = inputs[0];
  require_rank(scores, kKind == Kind::Ctc ? 3 : 4, "input");
  require_rank(inputs[1], 2, "labels");
  if (scores.dtype() != DType::Float32 && scores.dtype() != DType::Float64) {
    fail<TypeError>("the input must be float32 or float64");
  }
  for (const Tensor& whole : inputs.subspan(1, 3)) {
    if (whole.dtype() != DType::Int64) fail<TypeError>("the labels and lengths must be integers");
  }
  const lattice::Sizes sizes = sizes_of(scores.shape(), inputs[1].shape(), attributes[0]);
  if (sizes.blank < 0 || sizes.blank >= sizes.classes) {
    fail("the blank, ", sizes.blank, ", is not one of the ", sizes.classes, " classes");
  }
  require_shape(inputs[1], {sizes.samples, sizes.labels}, "labels");
  require_shape(inputs[2], {sizes.samples}, "input lengths");
  require_shape(inputs[3], {sizes.samples}, "label lengths");
  require_shape(inputs[4], {sizes.samples, 2}, "factors");
  return {Layout::contiguous(scores.dtype(), {sizes.samples}),
          Layout::contiguous(DType::Float64, {sizes.samples, sizes.rows(), sizes.columns()})};
}

void raise_fault(const std::vector<Layout>& inputs, const Attributes& attributes,
                 std::int64_t value) {
  const lattice::Sizes sizes = sizes_of(inputs[0].shape, inputs[1].shape, attributes[0]);
  const std::int64_t sample = value / lattice::kProblems;
  if (value % lattice::kProblems == lattice::kInputLength) {
    fail("the input length of sample ", sample, " is not from 0 to ", sizes.frames);
  }
  if (value % lattice::kProblems == lattice::kLabelLength) {
    fail("the label length of sample ", sample, " is not from 0 to ",
         sizes.kind == Kind::Ctc ? sizes.labels : std::min(sizes.labels, sizes.positions - 1));
  }
  fail("a label of sample ", sample, " is the blank, ", sizes.blank, ", or not one of the ",
       sizes.classes, " classes");
}

Op gradient_op(std::string_view name) {
  return {.name = name,
          .inputs = {"input", "labels"},
          .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
            return {Layout::contiguous(inputs[0].dtype(), inputs[0].shape())};
          }};
}

const Op& ctc_grad_op = define(gradient_op("ctc_loss_grad"));
const Op& rnnt_grad_op = define(gradient_op("rnnt_loss_grad"));

template <Kind kKind>
Op loss_op(std::string_view name) {
  return {.name = name,
          .inputs = {"input", "labels", "input lengths", "label lengths"},
          .shape_rule = infer<kKind>,
          .gradient_rule =
              [](GradientContext& context) {
                context.give(0, [&] {
                  const Tensor scores = context.input(0);
                  return apply(kKind == Kind::Ctc ? ctc_grad_op : rnnt_grad_op,
                               {scores, context.input(1), context.input(2), context.input(3),
                                context.input(4), context.result(1),
                                cast(context.gradient(), scores.dtype())},
                               context.attributes())[0];
                });
              },
          .saves = {saved_input(0) | saved_input(1) | saved_input(2) | saved_input(3) |
                    saved_input(4) | saved_result(1)},
          .raise_fault = raise_fault};
}

const Op& ctc_op = define(loss_op<Kind::Ctc>("ctc_loss"));
const Op& rnnt_op = define(loss_op<Kind::Transducer>("rnnt_loss"));

Tensor whole_numbers(const Tensor& x) { return is_integer(x.dtype()) ? cast(x, DType::Int64) : x; }

}  // namespace

Tensor alignment_loss(Kind kind, const Tensor& scores, const Tensor& labels,
                      const Tensor& input_lengths, const Tensor& label_lengths,
                      const Tensor& factors, std::int64_t blank) {
  return apply(kind == Kind::Ctc ? ctc_op : rnnt_op,
               {scores, whole_numbers(labels), whole_numbers(input_lengths),
                whole_numbers(label_lengths), cast(factors.detach(), scores.dtype())},
               {blank})[0];
}

lattice::Sizes lattice_sizes(const Node& node) {
  return sizes_of(node.inputs[0].layout.shape, node.inputs[1].layout.shape, node.attributes[0]);
}

}  // namespace sampan
