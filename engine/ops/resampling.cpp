#include "engine/ops/resampling.h"

#include "engine/ops/apply.h"

namespace sampan {
namespace {

ResultLayouts infer(Tensors inputs, const Attributes& /*attributes*/) {
  const Tensor& input = inputs[0];
  require_rank(input, 4, "input");
  require_one_float_type(inputs.first(1));
  for (const Tensor& table : inputs.subspan(1)) {
    require_rank(table, 3, "table");
    if (table.dtype() != compute_type(input.dtype()) || table.count() == 0 || table.size(2) != 2 ||
        table.size(0) > kMostPlaces) {
      fail("a table must hold pairs in ", compute_type(input.dtype()), " for 1 to ", kMostPlaces,
           " outputs");
    }
  }
  if (inputs[3].size(0) != input.size(2) || inputs[4].size(0) != input.size(3)) {
    fail("the tables are for images of another size");
  }
  return {Layout::channels_last(
      input.dtype(), {input.size(0), input.size(1), inputs[1].size(0), inputs[2].size(0)})};
}

const Op& resample_op = define({
    .name = "resample2d",
    .inputs = {"input", "rows", "columns", "transposed rows", "transposed columns"},
    .shape_rule = infer,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return resample2d(context.gradient(), {context.input(3), context.input(1)},
                              {context.input(4), context.input(2)});
          });
        },
    .saves = {saved_input(1) | saved_input(2) | saved_input(3) | saved_input(4)},
});

}  // namespace

Tensor resample2d(const Tensor& input, const AxisMap& rows, const AxisMap& columns) {
  return apply(resample_op,
               {input, rows.table, columns.table, rows.transposed, columns.transposed})[0];
}

}  // namespace sampan
