#include "engine/ops/scan.h"

#include <limits>

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Layout scanned(const Tensor& x, const Attributes& attributes, DType dtype) {
  resolve_axis(unpack<ScanOptions>(attributes).axis, x.rank());
  return Layout::contiguous(dtype, x.shape());
}

ResultLayouts like_input(Tensors inputs, const Attributes& attributes) {
  return {scanned(inputs[0], attributes, inputs[0].dtype())};
}

ResultLayouts positions(Tensors inputs, const Attributes& attributes) {
  return {scanned(inputs[0], attributes, DType::Int64)};
}

std::int64_t axis_of(const GradientContext& context) {
  return unpack<ScanOptions>(context.attributes()).axis;
}

Tensor but_first(const Tensor& x, std::int64_t axis) { return slice(x, axis, 1, x.size(axis)); }
Tensor but_last(const Tensor& x, std::int64_t axis) { return slice(x, axis, 0, -1); }

/// The scan `op` in the direction opposite to the one that is being differentiated.
Tensor scan_back(const Op& op, std::initializer_list<Tensor> inputs,
                 const GradientContext& context) {
  const auto [axis, reversed] = unpack<ScanOptions>(context.attributes());
  return apply(op, inputs, pack(ScanOptions{axis, 1 - reversed}))[0];
}

/// Each result is its term plus the result before it times the link between them, so the links are
/// one fewer. With it the gradients below need no division, and have gradients of their own.
const Op& recurrence_op = define({
    .name = "linear_recurrence",
    .inputs = {"terms", "links"},
    .shape_rule = like_input,
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor back =
              scan_back(recurrence_op, {context.gradient(), context.input(1)}, context);
          context.give(0, [&] { return Tensor(back); });
          context.give(1, [&] {
            const auto [axis, reversed] = unpack<ScanOptions>(context.attributes());
            return reversed != 0 ? but_last(back, axis) * but_first(context.result(), axis)
                                 : but_first(back, axis) * but_last(context.result(), axis);
          });
        },
    .saves = {saved_input(1), saved_input(1) | saved_result(0)},
});

const Op& cumsum_op = define({
    .name = "cumsum",
    .inputs = {"x"},
    .shape_rule = like_input,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] { return scan_back(cumsum_op, {context.gradient()}, context); });
        },
});

const Op& cumprod_op = define({
    .name = "cumprod",
    .inputs = {"x"},
    .shape_rule = like_input,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            const std::int64_t axis = axis_of(context);
            const Tensor after = scan_back(
                recurrence_op, {context.gradient(), but_first(context.input(0), axis)}, context);
            const Tensor rest = but_first(after, axis) * but_last(context.result(), axis);
            return concat(std::array{slice(after, axis, 0, 1), cast(rest, after.dtype())}, axis);
          });
        },
    .saves = {saved_input(0) | saved_result(0)},
});

/// exp(part - whole), but zero where both are minus infinity.
Tensor share(const Tensor& part, const Tensor& whole) {
  return exp(part - where(equal(whole, -std::numeric_limits<double>::infinity()), 0, whole));
}

const Op& logcumsumexp_op = define({
    .name = "logcumsumexp",
    .inputs = {"x"},
    .shape_rule =
        [](Tensors inputs, const Attributes& attributes) {
          require_one_float_type(inputs);
          return like_input(inputs, attributes);
        },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            const std::int64_t axis = axis_of(context);
            const Tensor y = context.result();
            const Tensor links = share(but_last(y, axis), but_first(y, axis));
            return share(context.input(0), y) *
                   scan_back(recurrence_op, {context.gradient(), links}, context);
          });
        },
    .saves = {saved_input(0) | saved_result(0)},
});

const Op& argmax_op = define({.name = "running_argmax", .inputs = {"x"}, .shape_rule = positions});
const Op& argmin_op = define({.name = "running_argmin", .inputs = {"x"}, .shape_rule = positions});

Tensor scan(const Op& op, const Tensor& x, std::int64_t axis) {
  return apply(op, {x}, pack(ScanOptions{.axis = axis}))[0];
}

}  // namespace

Tensor cumsum(const Tensor& x, std::int64_t axis) { return scan(cumsum_op, x, axis); }
Tensor cumprod(const Tensor& x, std::int64_t axis) { return scan(cumprod_op, x, axis); }
Tensor logcumsumexp(const Tensor& x, std::int64_t axis) { return scan(logcumsumexp_op, x, axis); }
Tensor running_argmax(const Tensor& x, std::int64_t axis) { return scan(argmax_op, x, axis); }
Tensor running_argmin(const Tensor& x, std::int64_t axis) { return scan(argmin_op, x, axis); }

}  // namespace sampan
