#include "engine/autograd/sparse_gradient.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/sort.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

const Tensor& rows_of(const Tensor& gradient) { return gradient.state().rows; }

Tensor make_sparse(Tensor terms, const Tensor& rows) {
  terms.state().rows = rows;
  return terms;
}

Tensor sums_at(const Tensor& terms, const Tensor& places, Dim count) {
  return scatter_add(terms, unsqueeze(places, 1), 0, count);
}

void gradient_of_rows(GradientContext& context) {
  // The copies keep later writes to the ids or to the incoming gradient away.
  context.give(0, [&] {
    return make_sparse(clone(flatten(unsqueeze(context.gradient(), 0), 0, -2)),
                       copy(flatten(context.input(1)), DType::Int64, {0}));
  });
}

}  // namespace

Tensor take_rows_sparsely(const Tensor& table, const Tensor& ids) {
  static const Op& history = *new Op{.name = "embedding",
                                     .inputs = {"weight", "x"},
                                     .gradient_rule = gradient_of_rows,
                                     .saves = {saved_input(1)}};
  const Device device = device_for(std::array{table, ids});
  const std::array inputs{to_device(table, device), to_device(ids, device)};
  require_rank(table, 2, "weight");
  // Detached, so that it is no view, whose history a write would replace.
  Tensor rows = take(inputs[0].detach(), inputs[1], 0, false).detach();
  if (wants_history(inputs)) record_history(history, inputs, {&rows, 1}, {});
  return rows;
}

bool is_sparse(const Tensor& gradient) { return gradient.defined() && rows_of(gradient).defined(); }

Tensor densified(const Tensor& gradient, const Layout& table) {
  return is_sparse(gradient) ? sums_at(gradient, rows_of(gradient), table.shape[0]) : gradient;
}

Tensor add_sparse(const Tensor& before, const Tensor& gradient, const Layout& table) {
  if (!before.defined()) return gradient;
  if (!is_sparse(before) || !is_sparse(gradient) ||
      before.size(0) + gradient.size(0) >= table.shape[0]) {
    return densified(before, table) + densified(gradient, table);
  }
  return make_sparse(concat(std::array{before, gradient}, 0),
                     concat(std::array{rows_of(before), rows_of(gradient)}, 0));
}

RowSums sum_by_row(const Tensor& gradient) {
  const Tensor& rows = rows_of(gradient);
  const Tensor sorted = take(rows, argsort(rows, 0, rows.count(), false), 0);
  const Tensor places = searchsorted(sorted, rows, false);
  return {rows, sums_at(gradient, places, rows.count()), places};
}

}  // namespace sampan
