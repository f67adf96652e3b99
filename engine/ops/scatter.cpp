#include "engine/ops/scatter.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

// History lists the inputs in the kernel's order.
constexpr std::size_t kValues = 0;
constexpr std::size_t kIndex = 1;
constexpr std::size_t kTable = 2;

/// The gradients of one call.
class Gradients {
 public:
  explicit Gradients(GradientContext& context)
      : context_(context), index_(context.input(kIndex)), axis_(context.attributes()[0]) {}

  void of_sum() const {
    context_.give(kTable, [&] { return gradient(); });
    context_.give(kValues, [&] { return picked(gradient()); });
  }

  /// Only the last value for a place was written.
  void of_assignment() const {
    context_.give(kTable, [&] { return scatter(gradient(), index_, 0, axis_, Combine::Assign); });
    context_.give(kValues, [&] {
      Shape line(index_.rank(), 1);
      line[axis_] = -1;
      const Tensor order = reshape(iota(index_.size(axis_)), line);
      Shape shape = index_.shape();
      shape[axis_] = gradient().size(axis_);
      const Tensor last =
          scatter(filled(shape, -1, DType::Int64), index_, order, axis_, Combine::Assign);
      return where(equal(picked(last), order), picked(gradient()), 0);
    });
  }

  void of_product() const {
    const Tensor values = context_.input(kValues);
    context_.give(kTable,
                  [&] { return scatter(gradient(), index_, values, axis_, Combine::Multiply); });
    context_.give(kValues, [&] {
      const Tensor is_zero = equal(values, 0);
      const Tensor factors = where(is_zero, 1, values);
      const Tensor product =
          scatter(context_.input(kTable) * gradient(), index_, factors, axis_, Combine::Multiply);
      const Tensor zeros = scatter(filled(gradient().shape(), 0, DType::Int64), index_, is_zero,
                                   axis_, Combine::Add);
      return where(greater_than(picked(zeros), is_zero), 0, picked(product) / factors);
    });
  }

  /// Those that tie share the gradient.
  void of_extreme() const {
    const Tensor result = context_.result();
    const Tensor table_won =
        logical_or(equal(context_.input(kTable), result), not_equal(result, result));
    const Tensor value_won = equal(context_.input(kValues), picked(result));
    const Tensor share =
        gradient() / scatter(cast(table_won, DType::Int64), index_, value_won, axis_, Combine::Add);
    context_.give(kTable, [&] { return where(table_won, share, 0); });
    context_.give(kValues, [&] { return where(value_won, picked(share), 0); });
  }

 private:
  static Tensor filled(const Shape& shape, const Value& value, DType dtype) {
    return broadcast_to(value.operand(dtype), shape);
  }
  [[nodiscard]] const Tensor& gradient() const { return context_.gradient(); }
  [[nodiscard]] Tensor picked(const Tensor& table) const {
    return take_along_axis(table, index_, axis_);
  }

  GradientContext& context_;
  Tensor index_;
  std::int64_t axis_;
};

template <void (Gradients::*Rule)() const>
const Op& history(Saved more) {
  const Saved saved = saved_input(kIndex) | more;
  static const Op& op =
      *new Op{.name = "scatter",
              .inputs = {"values", "index", "x"},
              .gradient_rule = [](GradientContext& context) { (Gradients(context).*Rule)(); },
              .saves = {saved, 0, saved}};
  return op;
}

/// Each keeps only what its gradient reads.
const Op& history_of(Combine combine) {
  constexpr Saved kOperands = saved_input(kValues) | saved_input(kTable);
  if (combine == Combine::Assign) return history<&Gradients::of_assignment>(0);
  if (combine == Combine::Add) return history<&Gradients::of_sum>(0);
  if (combine == Combine::Multiply) return history<&Gradients::of_product>(kOperands);
  return history<&Gradients::of_extreme>(kOperands | saved_result(0));
}

/// It writes the table in place. Attributes: the axis and the `Combine`. The values have their
/// whole shape and the table's type, which is a compute type unless they are assigned.
const Op& define_scatter(std::string_view name, unsigned traits) noexcept {
  return define({
      .name = name,
      .inputs = {"values", "index", "x"},
      .traits = traits,
      .raise_fault =
          [](const std::vector<Layout>& inputs, const Attributes& attributes, std::int64_t index) {
            refuse_index(index, attributes[0], inputs[kTable].shape[attributes[0]]);
          },
  });
}

const Op& scatter_op = define_scatter("scatter", 0);
const Op& scatter_update_op = define_scatter("scatter_update", kSkipsOnFault);

/// A checked call.
struct Call {
  Call(const Tensor& table, const Tensor& index, const Value& values, std::int64_t named_axis,
       Combine combine)
      : operands{values.operand(table.dtype()), index, table}, shape(table.shape()) {
    as_op("scatter", {"values", "index", "x"}, operands, [&] {
      if (!is_integer(index.dtype())) fail<TypeError>("the index must hold integers");
      require_rank(index, table.rank(), "index");
      const std::size_t axis = resolve_axis(named_axis, table.rank());
      attributes = {static_cast<std::int64_t>(axis), static_cast<std::int64_t>(combine)};
      shape[axis] = index.shape()[axis];
      if (!broadcasts_to(index.shape(), shape))
        fail("the index does not fit x outside axis ", axis);
      if (!broadcasts_to(operands[kValues].shape(), shape))
        fail("the values, ", operands[kValues].shape(), ", do not broadcast to ", shape);
      check_shape(shape);
      if (table.count() == 0 && element_count(shape) > 0)
        fail<IndexError>("axis ", axis, " is empty");
    });
  }

  void write(const Op& op, const Tensor& table) const {
    if (element_count(shape) == 0) return;
    const OnDevice beside(table.device());
    const auto prepared = [&](const Tensor& operand, DType dtype) {
      const Tensor moved = cast(to_device(operand.detach(), table.device()), dtype);
      return moved.storage() == table.storage() ? clone(moved) : moved;
    };
    const std::array inputs{broadcast_to(prepared(operands[kValues], table.dtype()), shape),
                            prepared(operands[kIndex], DType::Int64), table};
    apply_in_place(op, inputs, {&table, 1}, attributes);
  }

  std::array<Tensor, 3> operands;
  Shape shape;
  Attributes attributes;
};

DType working_type(DType dtype, Combine combine) {
  return combine == Combine::Assign ? dtype : compute_type(dtype);
}

}  // namespace

Tensor scatter(const Tensor& table, const Tensor& index, const Value& values, std::int64_t axis,
               Combine combine) {
  Call call(table, index, values, axis, combine);
  const Device device = device_for(call.operands);
  const OnDevice beside(device);
  for (Tensor& operand : call.operands) operand = to_device(operand, device);
  call.operands[kValues] = cast(call.operands[kValues], table.dtype());
  Tensor result = copy(call.operands[kTable].detach(), working_type(table.dtype(), combine),
                       table.layout().order());
  call.write(scatter_op, result);
  result = cast(result, table.dtype());
  if (is_floating(result.dtype()) && wants_history(call.operands)) {
    record_history(history_of(combine), call.operands, {&result, 1}, call.attributes);
  }
  return result;
}

void scatter_into(const Tensor& table, const Tensor& index, const Value& values, std::int64_t axis,
                  Combine combine) {
  const Call call(table, index, values, axis, combine);
  const bool tracked = is_floating(table.dtype()) && wants_history(call.operands);
  if (!tracked && working_type(table.dtype(), combine) == table.dtype() &&
      !may_overlap(table.layout())) {
    call.write(scatter_op, table);
    return;
  }
  // These gradients read the table, which is about to change.
  const bool is_read = tracked && combine > Combine::Add;
  assign(table, scatter(is_read ? clone(table) : table, index, values, axis, combine));
}

void scatter_update(const Tensor& table, const Tensor& index, const Tensor& values) {
  Call(table, index, values, 0, Combine::Assign).write(scatter_update_op, table);
}

}  // namespace sampan
