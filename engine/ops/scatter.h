#pragma once

// Writes at the positions that an index holds. The index has the table's rank and broadcasts to its
// shape, but for `axis`, and the values broadcast to the result of that. Values that meet in one
// place are combined in their order along the axis. After a bad position, nothing is written.

#include "engine/graph/op.h"
#include "engine/ops/value.h"

namespace sampan {

enum class Combine : std::uint8_t { Assign, Add, Multiply, Max, Min };

/// A copy of the table, with the values combined into it.
Tensor scatter(const Tensor& table, const Tensor& index, const Value& values, std::int64_t axis,
               Combine combine);

/// In place. Without history, the cost does not grow with the table.
void scatter_into(const Tensor& table, const Tensor& index, const Value& values, std::int64_t axis,
                  Combine combine);

/// Assigns along the first axis as an optimizer writes: without history, and not in a failed step.
void scatter_update(const Tensor& table, const Tensor& index, const Tensor& values);

}  // namespace sampan
