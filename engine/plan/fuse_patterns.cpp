#include <algorithm>

#include "engine/ops/batch_norm.h"
#include "engine/ops/convolution.h"
#include "engine/ops/matmul.h"
#include "engine/plan/dataflow.h"
#include "engine/plan/hoist.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

class Patterns {
 public:
  Patterns(const Graph& graph, const Target& target) : flow_(graph), target_(target) {}

  bool absorb(Node& earlier, const Node& later) const {
    if (is(earlier, "conv2d")) return into(&Patterns::convolution, earlier, later);
    if (is(earlier, "conv2d_grad_input")) return into(&Patterns::input_gradient, earlier, later);
    if (is(earlier, "matmul")) return into(&Patterns::matmul, earlier, later);
    if (is(earlier, "batch_norm")) return into(&Patterns::batch_norm, earlier, later);
    if (is(earlier, "relu_grad")) return into_gradient(earlier, later, Activation::Relu);
    if (is(earlier, "relu6_grad")) return into_gradient(earlier, later, Activation::Relu6);
    return false;
  }

 private:
  /// Narrower types are rounded between two nodes, which one node does only on some targets.
  [[nodiscard]] bool keeps_all_bits(const Operand& value) const {
    const DType dtype = value.layout.dtype;
    return is_floating(dtype) && (target_.has_norm_stages || dtype == compute_type(dtype));
  }

  [[nodiscard]] bool takes_stages(const Operand& image) const {
    return target_.has_image_stages && image.layout.dtype == DType::Float32 &&
           image.layout.count() > 0;
  }

  template <class Options>
  bool into(bool (Patterns::*rule)(Node&, Options&, const Node&) const, Node& earlier,
            const Node& later) const {
    auto options = unpack<Options>(earlier.attributes);
    if (!(this->*rule)(earlier, options, later)) return false;
    earlier.attributes = pack(options);
    if (!is(later, "batch_statistics")) earlier.outputs[0] = later.outputs[0];
    return true;
  }

  /// Whether `later`'s input is `earlier`'s first result and nobody else sees it, so that
  /// `earlier` can write `later`'s result in its place.
  [[nodiscard]] bool hands_over(const Node& earlier, const Node& later, std::size_t input) const {
    const Operand& value = earlier.outputs[0];
    return flow_.is_handed_over(value.buffer) && value.same_elements(later.inputs[input]) &&
           alike(value.layout, later.outputs[0].layout);
  }

  /// What an `add` adds to `earlier`'s result, or null.
  [[nodiscard]] const Operand* addend(const Node& earlier, const Node& later) const {
    if (!is(later, "add")) return nullptr;
    if (hands_over(earlier, later, 0)) return &later.inputs[1];
    return hands_over(earlier, later, 1) ? &later.inputs[0] : nullptr;
  }

  [[nodiscard]] Activation activation(const Node& earlier, const Node& later) const {
    const bool is_relu = is(later, "relu");
    if (!(is_relu || is(later, "relu6")) || !hands_over(earlier, later, 0)) return Activation::None;
    return is_relu ? Activation::Relu : Activation::Relu6;
  }

  bool take_bias(Node& product, const Node& later, std::size_t channel_axis) const {
    const Operand* other = addend(product, later);
    const Layout& result = product.outputs[0].layout;
    if (other == nullptr || product.inputs.size() > 2 || other->layout.dtype != result.dtype) {
      return false;
    }
    Operand bias{other->buffer, other->layout.broadcast_to(result.shape)};
    for (std::size_t axis = 0; axis < result.rank(); ++axis) {
      if (axis != channel_axis && bias.layout.strides[axis] != 0) return false;
    }
    bias.layout.shape = {result.shape[channel_axis]};
    bias.layout.strides = {bias.layout.strides[channel_axis]};
    product.inputs.push_back(bias);
    return true;
  }

  bool take_image(Node& earlier, const Node& later) const {
    const Operand* other = addend(earlier, later);
    if (other == nullptr || !alike(other->layout, earlier.outputs[0].layout)) return false;
    earlier.inputs.push_back(*other);
    return true;
  }

  bool matmul(Node& node, MatmulOptions& options, const Node& later) const {
    if (options.relu != 0) return false;
    options.relu = activation(node, later) == Activation::Relu ? 1 : 0;
    return options.relu != 0 || take_bias(node, later, node.outputs[0].layout.rank() - 1);
  }

  bool with_addend(Node& node, ConvolutionOptions& options, const Node& later) const {
    if (options.has_addend != 0 || !takes_stages(node.outputs[0])) return false;
    options.has_addend = 1;
    return take_image(node, later);
  }

  /// As a transposed convolution, it has a bias.
  bool input_gradient(Node& node, ConvolutionOptions& options, const Node& later) const {
    if (!takes_stages(node.outputs[0]) || !take_bias(node, later, 1)) {
      return with_addend(node, options, later);
    }
    options.has_bias = 1;
    return true;
  }

  /// The stages come in a fixed order, so none can be added once a later one is there.
  bool convolution(Node& node, ConvolutionOptions& options, const Node& later) const {
    const bool has_stages = takes_stages(node.outputs[0]);
    if (options.has_statistics != 0) return false;
    if (is(later, "batch_statistics")) {
      if (!(has_stages || target_.has_stages_for(node)) ||
          !later.inputs[0].same_elements(node.outputs[0])) {
        return false;
      }
      node.outputs.insert(node.outputs.end(), later.outputs.begin(), later.outputs.end());
      options.has_statistics = 1;
      return true;
    }
    if (options.activation != Activation::None) return false;
    options.activation = activation(node, later);
    if (options.activation != Activation::None) {
      return has_stages || options.activation == Activation::Relu;
    }
    if (is(later, "batch_norm")) {
      const bool is_free = options.maps_result == 0 && options.has_addend == 0;
      if (!has_stages || !is_free || !hands_over(node, later, 0)) return false;
      node.inputs.insert(node.inputs.end(), later.inputs.begin() + 1, later.inputs.end());
      options.maps_result = 1;
      return true;
    }
    if (!take_bias(node, later, 1)) return with_addend(node, options, later);
    options.has_bias = 1;
    return true;
  }

  bool batch_norm(Node& node, BatchNormOptions& options, const Node& later) const {
    if (options.activation != Activation::None) return false;
    options.activation = activation(node, later);
    return options.activation != Activation::None ||
           (node.inputs.size() == 4 && keeps_all_bits(node.outputs[0]) && take_image(node, later));
  }

  /// The masked gradient stays a result, since a residual branch or a product reads it too.
  bool into_gradient(Node& mask, const Node& later, Activation activation) const {
    const Operand masked = mask.outputs[0];
    const bool is_sum = is(later, "sum") && activation == Activation::Relu;
    if (!is_sum && !is(later, "batch_norm_grad")) return false;
    const bool fits = std::ranges::all_of(mask.inputs, [&](const Operand& input) {
      const Layout& layout = input.layout;
      return is_sum ? keeps_all_bits(input) && alike(layout, masked.layout)
                    : layout.dtype == masked.layout.dtype && layout.shape == masked.layout.shape;
    });
    if (!fits || !masked.same_elements(later.inputs[0])) return false;
    Node fused = later;
    if (!is_sum) fused.attributes = pack(BatchNormOptions{.activation = activation});
    fused.inputs[0] = mask.inputs[0];
    fused.inputs.push_back(mask.inputs[1]);
    fused.outputs.push_back(masked);
    mask = std::move(fused);
    return true;
  }

  Dataflow flow_;
  Target target_;
};

/// A fixed batch norm works out its scale after the convolution has run, which would keep the two
/// apart. So the convolution waits until just before it.
void delay_convolutions(Graph& graph) {
  const Dataflow flow(graph);
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (!is(node, "conv2d") || !flow.is_handed_over(node.outputs[0].buffer)) continue;
    // Only elementwise nodes are passed, so no position that is still needed goes out of date.
    const std::size_t reader = flow.readers(node.outputs[0].buffer)[0];
    const auto first = graph.nodes.begin() + static_cast<std::ptrdiff_t>(i);
    const auto last = graph.nodes.begin() + static_cast<std::ptrdiff_t>(reader);
    const auto is_elementwise = [](const Node& other) { return other.op->is(kElementwise); };
    if (is(*last, "batch_norm") && std::all_of(first + 1, last, is_elementwise) &&
        flow.stay_unchanged(node.inputs, i, reader)) {
      std::rotate(first, first + 1, last);
    }
  }
}

}  // namespace

void fuse_patterns(Graph& graph, const Target& target) {
  delay_convolutions(graph);
  const Patterns patterns(graph, target);
  hoist_and_absorb(
      graph, [&](Node& earlier, const Node& later) { return patterns.absorb(earlier, later); });
}

}  // namespace sampan
