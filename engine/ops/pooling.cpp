#include "engine/ops/pooling.h"

#include <limits>

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/gather.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

Layout pooled(const Tensor& input, const Attributes& attributes) {
  const auto options = unpack<PoolingOptions>(attributes);
  require_rank(input, 4, "input");
  require_one_float_type({&input, 1});
  Shape shape = input.shape();
  if (shape[2] * shape[3] > std::numeric_limits<std::int32_t>::max()) {
    fail("a plane may have at most 2^31 - 1 elements");
  }
  for (std::size_t axis = 0; axis < 2; ++axis) {
    Dim& size = shape[2 + axis];
    if (options.adaptive != 0) {
      if (size == 0 || options.size[axis] < 1) fail("the input and output sizes must be positive");
      size = options.size[axis];
    } else {
      const Sweep along = sweep(options.window, axis, size, options.size[axis]);
      if (std::max(along.pad_before, along.pad_after) >= along.size) {
        fail("the padding must be less than the kernel size, ", along.size);
      }
      size = along.output;
    }
  }
  return Layout::channels_last(input.dtype(), shape);
}

ResultLayouts unpooled(Tensors inputs, const Attributes& attributes) {
  const Pair extent = unpack<PoolingOptions>(attributes).extent;
  const Tensor& gradient = inputs[0];
  return {Layout::channels_last(gradient.dtype(),
                                {gradient.size(0), gradient.size(1), extent[0], extent[1]})};
}

Attributes with_extent(const GradientContext& context) {
  auto options = unpack<PoolingOptions>(context.attributes());
  options.extent = {context.layout(0).shape[2], context.layout(0).shape[3]};
  return pack(options);
}

const Op& max_grad_op = define({
    .name = "max_pool2d_grad",
    .inputs = {"gradient", "positions"},
    .shape_rule = unpooled,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            const Tensor planes = flatten(context.gradient(), 2, 3);
            return reshape(take_along_axis(planes, flatten(context.input(1), 2, 3), 2),
                           context.layout(0).shape);
          });
        },
    .saves = {saved_input(1)},
});

const Op& average_grad_op = define({
    .name = "avg_pool2d_grad",
    .inputs = {"gradient"},
    .shape_rule = unpooled,
    .gradient_rule =
        [](GradientContext& context) {
          auto options = unpack<PoolingOptions>(context.attributes());
          options.extent = {0, 0};
          context.give(0, [&] { return avg_pool2d(context.gradient(), options); });
        },
});

const Op& max_op = define({
    .name = "max_pool2d",
    .inputs = {"input"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Layout values = pooled(inputs[0], attributes);
      return {values, Layout::channels_last(DType::Int32, values.shape)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return apply(max_grad_op, {context.gradient(), context.result(1)},
                         with_extent(context))[0];
          });
        },
    .saves = {saved_result(1)},
});

const Op& average_op = define({
    .name = "avg_pool2d",
    .inputs = {"input"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      return {pooled(inputs[0], attributes)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return apply(average_grad_op, {context.gradient()}, with_extent(context))[0];
          });
        },
});

}  // namespace

std::pair<Tensor, Tensor> max_pool2d(const Tensor& input, const PoolingOptions& options) {
  const Results results = apply(max_op, {auto_cast_image(max_op.name, input)}, pack(options));
  return {results[0], results[1]};
}

Tensor avg_pool2d(const Tensor& input, const PoolingOptions& options) {
  return apply(average_op, {auto_cast_image(average_op.name, input)}, pack(options))[0];
}

}  // namespace sampan
