#include "engine/ops/transposed_convolution.h"

#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/convolution.h"

namespace sampan {
namespace {

void check(Tensors inputs, const ConvolutionOptions& options) {
  const Tensor& input = inputs[0];
  const Tensor& weight = inputs[1];
  require_rank(input, 4, "input");
  require_rank(weight, 4, "weight");
  require_one_float_type(inputs);
  if (weight.count() == 0) fail("the weight is empty");
  if (input.size(1) != weight.size(0)) {
    fail("the input has ", input.size(1), " channels but the weight expects ", weight.size(0));
  }
  if (options.groups < 1 || input.size(1) % options.groups != 0) {
    fail(input.size(1), " channels do not make ", options.groups, " groups");
  }
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const Sweep along = sweep(options.window, axis, options.extent[axis], weight.size(2 + axis));
    if (along.output != input.size(2 + axis)) fail("the output size does not fit the input's");
  }
}

}  // namespace

Tensor conv2d_transpose(const Tensor& input, const Tensor& weight, const Window& window,
                        std::int64_t groups, Pair extent) {
  static const Op& op = find_op("conv2d_grad_input");
  const std::array inputs{auto_cast_image("conv2d", input), auto_cast_image("conv2d", weight)};
  const ConvolutionOptions options{.window = window, .groups = groups, .extent = extent};
  as_op("conv2d_transpose", {"input", "weight"}, inputs, [&] { check(inputs, options); });
  return apply(op, inputs, pack(options))[0];
}

}  // namespace sampan
