#pragma once

// A sparse gradient is a matrix of terms, each of which belongs to one row of a table. A row may
// have several. It takes the place of a leaf's gradient, so a failed step puts it back like any
// other, and it becomes dense when anyone but an optimizer asks for it.

#include "engine/graph/op.h"

namespace sampan {

/// `take(table, ids, 0)` for ids from zero up, with a sparse gradient.
Tensor take_rows_sparsely(const Tensor& table, const Tensor& ids);

bool is_sparse(const Tensor& gradient);
/// The gradient itself, unless it is sparse.
Tensor densified(const Tensor& gradient, const Layout& table);
/// The sum of two gradients, of which the first may be undefined. It is sparse if both are and
/// their terms are fewer than the table's rows.
Tensor add_sparse(const Tensor& before, const Tensor& gradient, const Layout& table);

struct RowSums {
  /// The row of each term.
  Tensor rows;
  /// Each named row's sum once, among rows of zeros. It has the dense gradient's norm.
  Tensor sums;
  /// For each term, its row's place in `sums`.
  Tensor places;
};

RowSums sum_by_row(const Tensor& gradient);

}  // namespace sampan
