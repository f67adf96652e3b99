#include "engine/ops/pooling.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "engine/cuda/images.h"
#include "engine/cuda/kernels/pooling.h"

namespace sampan::cuda {
namespace {

/// Leaves room for a kernel to count a little past an end.
constexpr Dim kLargest = std::numeric_limits<std::int32_t>::max() - PoolParameters::kThreads;

int narrow(Dim size) {
  if (size > kLargest) fail("an image is too large for the GPU's pooling");
  return static_cast<int>(size);
}

PoolAxis axis_of(const PoolingOptions& options, std::size_t axis, Dim input, Dim output) {
  PoolAxis result{.input = narrow(input), .output = narrow(output), .end_counted = narrow(input)};
  if (options.adaptive != 0) {
    if (input % output != 0) return result;
    result.size = narrow(input / output);
    result.stride = Divisor::of(result.size);
    return result;
  }
  const Sweep along = sweep(options.window, axis, input, options.size[axis]);
  const int reach = narrow(along.pad_before + input + along.size);
  result.size = narrow(along.size);
  result.stride = Divisor::of(std::min<Dim>(along.stride, reach));
  result.pad_before = narrow(along.pad_before);
  if (options.exclusive == 0) {
    result.first_counted = -result.pad_before;
    result.end_counted = narrow(input + along.pad_after);
  }
  return result;
}

class Pool : public Kernel {
 public:
  explicit Pool(const Node& node) : batch_(node.outputs[0].layout.shape[0]) {
    const auto options = unpack<PoolingOptions>(node.attributes);
    const bool is_gradient = node.op->name.ends_with("_grad");
    const Layout& result = node.outputs[0].layout;
    const Shape& image = (is_gradient ? node.outputs : node.inputs)[0].layout.shape;
    const Shape& pooled = (is_gradient ? node.inputs : node.outputs)[0].layout.shape;
    narrow(pooled[2] * pooled[3]);
    items_per_image_ = narrow(result.count() / batch_ / channel_vector(result));
    parameters_ = {.rows = axis_of(options, 0, image[2], pooled[2]),
                   .columns = axis_of(options, 1, image[3], pooled[3]),
                   .channels = image[1],
                   .vectors = Divisor::of(image[1] / channel_vector(result)),
                   .width = Divisor::of(result.shape[3]),
                   .height = Divisor::of(result.shape[2]),
                   .block_shift = std::countr_zero(unsigned{PoolParameters::kThreads})};

    std::string_view position = "void";
    if (const auto& operands = is_gradient ? node.inputs : node.outputs; operands.size() > 1) {
      position = type_name(operands[1].layout.dtype);
      positions_ = is_gradient ? 1 : node.inputs.size() + 1;
    }
    const bool is_adaptive = parameters_.rows.size == 0 || parameters_.columns.size == 0;
    std::string function;
    if (is_gradient) {
      function = for_image("unpool", result, position, is_adaptive);
    } else if (node.op->name == "avg_pool2d") {
      function = for_image("average_pool", result, is_adaptive);
      share_windows(ceil_divide(image[2], pooled[2]) * ceil_divide(image[3], pooled[3]));
    } else {
      const int side = std::max({parameters_.rows.size, parameters_.columns.size, 2});
      const bool is_small = !is_adaptive && side <= 3;
      function = for_image("max_pool", result, position, is_adaptive, is_small ? side : 1,
                           is_small ? side : 4, options.maps_input,
                           static_cast<int>(options.input_activation));
    }
    program_ = {"pooling.cuh", function, PoolParameters::kThreads, {}, is_gradient ? 4 : 2};
  }

  void run(const Arguments& arguments) const override {
    PoolParameters parameters = parameters_;
    parameters.source = arguments.input<void>(0);
    parameters.map = map_at(arguments, 1);
    parameters.result = arguments.output<void>(0);
    parameters.positions = arguments.operands[positions_];
    const Dim most_images = kLargest / items_per_image_;
    for (; parameters.first_image < batch_; parameters.first_image += most_images) {
      const Dim items = std::min(most_images, batch_ - parameters.first_image) * items_per_image_;
      parameters.items = items;
      program_.launch({ceil_divide(items, Dim{1} << parameters.block_shift)}, parameters);
    }
  }

 private:
  /// Several threads sum one window if there would be too few threads, or their sums too long.
  void share_windows(Dim taps) {
    const Dim enough_threads = Dim{1024} * context().properties.multiprocessors;
    for (Dim threads = batch_ * items_per_image_;
         parameters_.block_shift > 0 && taps > (threads < enough_threads ? 8 : 256);
         threads *= 2, taps /= 2) {
      --parameters_.block_shift;
    }
  }

  Dim batch_;
  Dim items_per_image_;
  /// Its index among the operands, if there are any.
  std::size_t positions_ = 0;
  PoolParameters parameters_{};
  Program program_;
};

const Registration pools({"max_pool2d", "max_pool2d_grad", "avg_pool2d", "avg_pool2d_grad"},
                         [](const Node& node) {
                           return stage(node, with_form(node, channels_last), make<Pool>);
                         });

}  // namespace
}  // namespace sampan::cuda
