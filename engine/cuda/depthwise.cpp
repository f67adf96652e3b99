#include "engine/cuda/depthwise.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/cuda/convolution.h"
#include "engine/cuda/kernels/depthwise.h"

namespace sampan::cuda {
namespace {

constexpr int kBlocksPerMultiprocessor = 2;

DepthwiseAxis axis_of(const DepthwiseWalk& walk, const Sweep& sweep) {
  const int image = sweep.input;
  const int result = sweep.output;
  const int padding = sweep.pad_before;
  if (!walk.is_transposed) {
    return {.input = image, .output = result, .input_origin = -padding, .groups = result};
  }
  return {.input = result,
          .output = image,
          .input_origin = padding / walk.stride - walk.reach() + 1,
          .output_origin = -(padding % walk.stride),
          .groups = static_cast<int>(ceil_divide(image + padding % walk.stride, walk.stride))};
}

void cut_into_tiles(DepthwiseAxis& axis, Index groups_per_tile) {
  axis.groups_per_tile = groups_per_tile;
  axis.tiles = Divisor::of(ceil_divide(axis.groups, groups_per_tile));
}

/// The narrowest team that leaves the fewest threads without channels.
Index lanes_for(Index vectors) {
  if (vectors <= 48) return vectors;
  return std::ranges::min({Index{16}, Index{24}}, {},
                          [&](Index lanes) { return round_up(vectors, lanes); });
}

/// Short tiles keep all the teams busy to the end, but each takes some steps to get going.
Index rows_per_tile(Index rows, Index strips, Index teams, Index idle_steps) {
  const auto steps = [&](Index height) {
    return ceil_divide(strips * ceil_divide(rows, height), teams) * (height + idle_steps);
  };
  Index best = rows;
  for (Index parts = 2; parts <= std::min<Index>(rows, 1024); ++parts) {
    if (steps(ceil_divide(rows, parts)) < steps(best)) best = ceil_divide(rows, parts);
  }
  return best;
}

class Depthwise : public Kernel {
 public:
  explicit Depthwise(const Node& node)
      : pass_(node), options_(unpack<ConvolutionOptions>(node.attributes)) {
    const Layout& image = pass_.layouts[pass_.input];
    const bool is_weight_gradient = pass_.kind == ConvolutionPass::GradWeight;
    const DepthwiseWalk walk{.size = static_cast<int>(pass_.sweeps[0].size),
                             .stride = static_cast<int>(pass_.sweeps[0].stride),
                             .is_transposed = pass_.kind == ConvolutionPass::GradInput,
                             .is_narrow = image.dtype != DType::Float32};
    share_out(walk, image.shape);
    const Index blocks_of_channels = grid_.x * grid_.y * shape_.lanes.value * walk.channels();
    if (is_weight_gradient) {
      reserve_scratch(bytes_of<float>(blocks_of_channels * walk.size * walk.size));
    } else if (options_.has_statistics != 0) {
      reserve_scratch(bytes_of<double>(blocks_of_channels * 2));
    }
    program_ = Program(
        "depthwise.cuh",
        text(is_weight_gradient ? "depthwise_weight_gradient" : "depthwise", "<DepthwiseForm<",
             type_name(image.dtype), ", ", walk.size, ", ", walk.stride, ", ", walk.is_transposed,
             ", ", options_.maps_input, ", ", static_cast<int>(options_.input_activation), ", ",
             static_cast<int>(options_.activation), ", ", options_.has_bias, ", ",
             options_.has_statistics, ">>"),
        kDepthwiseThreads, {}, kBlocksPerMultiprocessor);
  }

  void run(const Arguments& arguments) const override {
    DepthwiseParameters parameters = shape_;
    const std::array operands{arguments.operands[0], arguments.operands[1],
                              arguments.output<std::byte>(0)};
    parameters.input = operands[pass_.input];
    parameters.weight = operands[pass_.weight];
    parameters.output = operands[pass_.output];
    if (pass_.kind == ConvolutionPass::GradInput) std::swap(parameters.input, parameters.output);
    if (options_.has_bias != 0) parameters.bias = arguments.operands[2];
    if (options_.maps_input != 0) {
      const auto map = arguments.operands.subspan(2 + options_.has_bias);
      parameters.map = {map[0], map[1], map[2]};
    }
    if (options_.has_statistics != 0) {
      parameters.mean = arguments.output<float>(1);
      parameters.variance = arguments.output<float>(2);
    }
    parameters.partial_sums = arguments.scratch;
    if (scratch_bytes() > 0 && grid_.y > 1) {
      parameters.counters =
          borrow_counters(grid_.x * (grid_.y + DepthwiseParameters::kSpareCounters));
    }
    program_.launch(grid_, parameters);
  }

 private:
  /// All the blocks are resident at once, so that each loads weights and adds up sums only once.
  void share_out(const DepthwiseWalk& walk, const Shape& image) {
    shape_.rows = axis_of(walk, pass_.sweeps[0]);
    shape_.columns = axis_of(walk, pass_.sweeps[1]);
    shape_.channels = image[1];
    shape_.pixels = static_cast<double>(image[0]) * shape_.rows.output * shape_.columns.output;
    const Index vectors = image[1] / walk.channels();
    const Index lanes = lanes_for(vectors);
    shape_.lanes = Divisor::of(lanes);
    shape_.slots = kDepthwiseThreads / lanes;
    grid_.x = ceil_divide(vectors, lanes);
    const Index resident = kBlocksPerMultiprocessor * context().properties.multiprocessors;
    const Index blocks = std::max<Index>(resident / grid_.x, 1);
    cut_into_tiles(shape_.columns, walk.column_groups());
    const Index strips = image[0] * shape_.columns.tiles.value;
    cut_into_tiles(shape_.rows,
                   rows_per_tile(shape_.rows.groups, strips, blocks * shape_.slots, walk.reach()));
    shape_.tiles = strips * shape_.rows.tiles.value;
    grid_.y = std::min(blocks, ceil_divide(shape_.tiles, shape_.slots));
  }

  ConvolutionPass pass_;
  ConvolutionOptions options_;
  DepthwiseParameters shape_{};
  Grid grid_;
  Program program_;
};

}  // namespace

bool suits_depthwise(const Node& node) {
  const ConvolutionPass pass(node);
  const auto options = unpack<ConvolutionOptions>(node.attributes);
  const Window& window = options.window;
  const Layout& image = pass.layouts[pass.input];
  const Shape& weight = pass.layouts[pass.weight].shape;
  // Kernels count an image's bytes, and all the tiles, in 32 bits, and look a little way past both.
  const auto is_in_range = [](const Layout& images) {
    constexpr Index kLimit = Index{1} << 30;
    const Shape& shape = images.shape;
    return images.count() > 0 && images.count() / shape[1] < kLimit &&
           bytes_of<float>(shape[1] * (shape[2] + 16) * (shape[3] + 16)) < kLimit;
  };
  return options.groups == image.shape[1] && weight[0] == options.groups && weight[0] % 4 == 0 &&
         (weight[2] == 3 || weight[2] == 5) && weight[3] == weight[2] &&
         (window.stride == Pair{1, 1} || window.stride == Pair{2, 2}) &&
         window.dilation == Pair{1, 1} && image.dtype != DType::Float64 &&
         options.maps_result == 0 && options.has_addend == 0 && is_in_range(image) &&
         is_in_range(pass.layouts[pass.output]);
}

std::unique_ptr<Kernel> make_depthwise(const Node& node) {
  if (!suits_depthwise(node)) return nullptr;
  // With one channel in a group, a channels-last weight is contiguous too.
  return stage(node, with_form(node, channels_last), make<Depthwise>);
}

}  // namespace sampan::cuda
