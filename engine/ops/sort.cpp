#include "engine/ops/sort.h"

#include <algorithm>

#include "engine/ops/apply.h"

namespace sampan {
namespace {

const Op& argsort_op = define({
    .name = "argsort",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const auto options = unpack<SortOptions>(attributes);
      Shape shape = inputs[0].shape();
      Dim& size = shape[resolve_axis(options.axis, shape.size())];
      if (options.count < 0 || options.count > size) {
        fail("cannot take ", options.count, " of ", size, " elements");
      }
      size = options.count;
      return {Layout::contiguous(DType::Int64, shape)};
    },
});

/// Its attribute is `right`.
const Op& searchsorted_op = define({
    .name = "searchsorted",
    .inputs = {"sorted_sequence", "values"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const Shape& sorted = inputs[0].shape();
      const Shape& values = inputs[1].shape();
      if (sorted.empty()) fail("the sequence needs at least one axis");
      if (sorted.size() > 1 && (values.size() != sorted.size() ||
                                !std::equal(sorted.begin(), sorted.end() - 1, values.begin()))) {
        fail("the sequence must be 1-D, or differ from the values only in the last axis");
      }
      return {Layout::contiguous(DType::Int64, values)};
    },
});

}  // namespace

Tensor argsort(const Tensor& x, std::int64_t axis, Dim count, bool descending) {
  return apply(argsort_op, {x}, pack(SortOptions{axis, count, descending}))[0];
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right) {
  return apply(searchsorted_op, {sorted, values}, {right})[0];
}

}  // namespace sampan
