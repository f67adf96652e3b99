#include "engine/ops/regions.h"

#include "engine/ops/apply.h"

namespace sampan {
namespace {

constexpr Saved kGeometry = saved_input(1) | saved_input(2) | saved_input(3);

Layout pooled(Tensors inputs, DType dtype) {
  require_rank(inputs[0], 4, "images");
  require_rank(inputs[1], 3, "owners");
  require_one_float_type(std::array{inputs[0], inputs[2], inputs[3]});
  if (inputs[1].dtype() != DType::Int64) fail<TypeError>("the owners must be int64");
  const RegionSizes sizes(inputs[0].layout(), inputs[1].layout());
  require_shape(inputs[2], {sizes.regions, sizes.down, sizes.height}, "rows");
  require_shape(inputs[3], {sizes.regions, sizes.across, sizes.width}, "columns");
  return Layout::channels_last(dtype, {sizes.regions, sizes.channels, sizes.down, sizes.across});
}

void refuse_owner(const std::vector<Layout>& /*inputs*/, const Attributes& /*attributes*/,
                  std::int64_t /*owner*/) {
  fail("the numbers of boxes for each image do not add up to the number of boxes");
}

/// The transpose of `region_sum`. Its attribute is the number of images.
const Op& region_spread_op = define({
    .name = "region_spread",
    .inputs = {"bins", "owners", "rows", "columns"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Shape shape{attributes[0], inputs[0].size(1), inputs[2].size(2), inputs[3].size(2)};
      return {Layout::channels_last(inputs[0].dtype(), shape)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return region_sum(context.gradient(), context.input(1), context.input(2),
                              context.input(3));
          });
        },
    .saves = {kGeometry},
});

const Op& region_sum_op = define({
    .name = "region_sum",
    .inputs = {"images", "owners", "rows", "columns"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {pooled(inputs, inputs[0].dtype())};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return apply(region_spread_op,
                         {context.gradient(), context.input(1), context.input(2), context.input(3)},
                         {context.layout(0).shape[0]})[0];
          });
        },
    .saves = {kGeometry},
    .raise_fault = refuse_owner,
});

const Op& region_argmax_op = define({
    .name = "region_argmax",
    .inputs = {"images", "owners", "rows", "columns"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      return {pooled(inputs, DType::Int64)};
    },
    .raise_fault = refuse_owner,
});

}  // namespace

Tensor region_sum(const Tensor& images, const Tensor& owners, const Tensor& rows,
                  const Tensor& columns) {
  return apply(region_sum_op, {images, owners, rows.detach(), columns.detach()})[0];
}

Tensor region_argmax(const Tensor& images, const Tensor& owners, const Tensor& rows,
                     const Tensor& columns) {
  return apply(region_argmax_op, {images, owners, rows, columns})[0];
}

}  // namespace sampan
