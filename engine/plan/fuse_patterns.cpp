#include "engine/ops/batch_norm.h"
#include "engine/ops/convolution.h"
#include "engine/ops/matmul.h"
#include "engine/plan/hoist.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

bool is(const Node& node, std::string_view name) { return node.op->name == name; }

/// Whether two operands can be walked as one flat array.
bool alike(const Layout& left, const Layout& right) {
  return left.dtype == right.dtype && left.shape == right.shape && left.same_strides(right);
}

class Patterns {
 public:
  explicit Patterns(const Graph& graph) : buffers_(graph.buffers), uses_(count_uses(graph)) {}

  bool absorb(Node& earlier, const Node& later) const {
    if (is(earlier, "conv2d")) return into_product<ConvolutionOptions>(earlier, later, 1);
    if (is(earlier, "matmul")) {
      return into_product<MatmulOptions>(earlier, later, earlier.outputs[0].layout.rank() - 1);
    }
    if (is(earlier, "batch_norm")) return into_batch_norm(earlier, later);
    if (is(earlier, "relu_grad")) return into_relu_grad(earlier, later);
    return false;
  }

 private:
  /// Whether `later`'s input is `earlier`'s first result and nobody else sees it, so that
  /// `earlier` can write `later`'s result in its place.
  [[nodiscard]] bool hands_over(const Node& earlier, const Node& later, std::size_t input) const {
    const Operand& value = earlier.outputs[0];
    const Uses uses = uses_[value.buffer];
    return buffers_[value.buffer].role == Buffer::Role::Temporary && uses.reads == 1 &&
           uses.writes == 1 && value.same_elements(later.inputs[input]) &&
           alike(value.layout, later.outputs[0].layout);
  }

  /// What an `add` adds to `earlier`'s result, or null.
  [[nodiscard]] const Operand* addend(const Node& earlier, const Node& later) const {
    if (!is(later, "add")) return nullptr;
    for (std::size_t side = 0; side < 2; ++side) {
      const Operand& other = later.inputs[1 - side];
      const bool is_own_result = std::ranges::any_of(
          earlier.outputs, [&](const Operand& output) { return output.buffer == other.buffer; });
      if (hands_over(earlier, later, side) && !is_own_result) return &other;
    }
    return nullptr;
  }

  template <class Options>
  static bool has_relu(const Node& node) {
    const auto options = unpack<Options>(node.attributes);
    if constexpr (std::is_same_v<Options, ConvolutionOptions>) {
      return options.activation != Activation::None;
    } else {
      return options.relu != 0;
    }
  }

  template <class Options>
  bool absorb_relu(Node& earlier, const Node& later) const {
    if (!is(later, "relu") || !hands_over(earlier, later, 0)) return false;
    auto options = unpack<Options>(earlier.attributes);
    if constexpr (std::is_same_v<Options, ConvolutionOptions>) {
      options.activation = Activation::Relu;
    } else {
      options.relu = 1;
    }
    earlier.attributes = pack(options);
    earlier.outputs[0] = later.outputs[0];
    return true;
  }

  template <class Options>
  bool into_product(Node& product, const Node& later, std::size_t channel_axis) const {
    const Operand* other = addend(product, later);
    if (other == nullptr) return absorb_relu<Options>(product, later);

    const Layout& result = product.outputs[0].layout;
    Operand bias{other->buffer, other->layout.broadcast_to(result.shape)};
    for (std::size_t axis = 0; axis < result.rank(); ++axis) {
      if (axis != channel_axis && bias.layout.strides[axis] != 0) return false;
    }
    const bool is_free =
        product.inputs.size() == 2 && !has_relu<Options>(product);
    if (!is_free || bias.layout.dtype != result.dtype) return false;
    bias.layout.shape = {result.shape[channel_axis]};
    bias.layout.strides = {bias.layout.strides[channel_axis]};
    product.inputs.push_back(bias);
    if constexpr (std::is_same_v<Options, ConvolutionOptions>) {
      auto options = unpack<Options>(product.attributes);
      options.has_bias = 1;
      product.attributes = pack(options);
    }
    product.outputs[0] = later.outputs[0];
    return true;
  }

  bool into_batch_norm(Node& norm, const Node& later) const {
    const Operand* residual = addend(norm, later);
    if (residual == nullptr) return absorb_relu<BatchNormOptions>(norm, later);

    const bool is_free =
        norm.inputs.size() == 4 && unpack<BatchNormOptions>(norm.attributes).relu == 0;
    if (!is_free || !alike(residual->layout, norm.outputs[0].layout)) return false;
    norm.inputs.push_back(*residual);
    norm.outputs[0] = later.outputs[0];
    return true;
  }

  /// The masked gradient stays a result, since a residual branch reads it too.
  static bool into_relu_grad(Node& relu, const Node& later) {
    const Operand masked = relu.outputs[0];
    if (!is(later, "batch_norm_grad") || !masked.same_elements(later.inputs[0])) return false;
    const bool same_types_and_shapes = std::ranges::all_of(relu.inputs, [&](const Operand& input) {
      return input.layout.dtype == masked.layout.dtype && input.layout.shape == masked.layout.shape;
    });
    if (!same_types_and_shapes) return false;
    Node fused = later;
    fused.attributes = pack(BatchNormOptions{.relu = 1});
    fused.inputs[0] = relu.inputs[0];
    fused.inputs.push_back(relu.inputs[1]);
    fused.outputs.push_back(masked);
    relu = std::move(fused);
    return true;
  }

  const std::vector<Buffer>& buffers_;
  std::vector<Uses> uses_;
};

}  // namespace

void fuse_patterns(Graph& graph) {
  const Patterns patterns(graph);
  hoist_and_absorb(
      graph, [&](Node& earlier, const Node& later) { return patterns.absorb(earlier, later); });
}

}  // namespace sampan
