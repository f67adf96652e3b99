// A batch norm's output is so cheap to compute that its inputs can stand in for it, as a recipe.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "engine/ops/batch_norm.h"
#include "engine/ops/pooling.h"
#include "engine/plan/dataflow.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

bool is_plain_map(const Node& node, const Target& target) {
  if (!is(node, "batch_norm") || node.inputs.size() > 4) return false;
  const Layout& result = node.outputs[0].layout;
  return (target.has_norm_stages || result.dtype == compute_type(result.dtype)) &&
         result.count() > 0;
}

/// The input of `reader` that can take this value through a map, if any.
std::optional<std::size_t> mappable_input(const Node& reader, const Operand& value,
                                          const Target& target) {
  const bool is_forward = is(reader, "conv2d") || is(reader, "max_pool2d");
  if (!is_forward && !is(reader, "conv2d_grad_weight")) return std::nullopt;
  const std::size_t image = is_forward ? 0 : 1;
  const bool has_stage =
      (target.has_image_stages && value.layout.dtype == DType::Float32) ||
      (is(reader, "max_pool2d") ? target.has_norm_stages : target.has_stages_for(reader));
  const bool fits = has_stage && reader.inputs[image].same_elements(value) &&
                    std::ranges::count(reader.inputs, value.buffer, &Operand::buffer) == 1;
  return fits ? std::optional(image) : std::nullopt;
}

template <class Options>
void set_input_map(Node& reader, Activation activation) {
  auto options = unpack<Options>(reader.attributes);
  options.maps_input = 1;
  options.input_activation = activation;
  reader.attributes = pack(options);
}

void map_on_reading(Node& reader, std::size_t image, const Node& map) {
  const Activation activation = unpack<BatchNormOptions>(map.attributes).activation;
  std::int64_t place = 1;
  if (is(reader, "max_pool2d")) {
    set_input_map<PoolingOptions>(reader, activation);
  } else {
    set_input_map<ConvolutionOptions>(reader, activation);
    place = 2 + unpack<ConvolutionOptions>(reader.attributes).has_bias;
  }
  reader.inputs[image] = map.inputs[0];
  reader.inputs.insert(reader.inputs.begin() + place, map.inputs.begin() + 1, map.inputs.end());
}

/// Makes `reader` work out its mask from its input, if it is this map's gradient.
bool recompute_mask(Node& reader, const Node& map, const Dataflow& flow) {
  if (!is(reader, "batch_norm_grad") || reader.outputs.size() < 4) return false;
  auto options = unpack<BatchNormOptions>(reader.attributes);
  for (std::size_t i = 0; i < 3; ++i) {
    if (!reader.inputs[1 + i].same_elements(map.inputs[i])) return false;
  }
  const std::size_t masked = reader.outputs[3].buffer;
  if (options.activation != unpack<BatchNormOptions>(map.attributes).activation ||
      !reader.inputs[5].same_elements(map.outputs[0]) || !flow.is_private(masked) ||
      !flow.readers(masked).empty()) {
    return false;
  }
  options.maps_input = 1;
  reader.attributes = pack(options);
  reader.inputs[5] = map.inputs[3];
  reader.outputs.pop_back();
  return true;
}

/// Computes large outputs of batch norm again after the point where the most memory is in use.
class Recomputation {
 public:
  explicit Recomputation(Graph& graph)
      : graph_(graph), flow_(graph), live_(graph.nodes.size() + 1) {
    for (std::size_t buffer = 0; buffer < graph.buffers.size(); ++buffer) {
      if (!flow_.is_private(buffer) || flow_.readers(buffer).empty()) continue;
      live_[flow_.writers(buffer)[0]] += graph.buffers[buffer].bytes;
      live_[flow_.readers(buffer).back() + 1] -= graph.buffers[buffer].bytes;
    }
    std::partial_sum(live_.begin(), live_.end(), live_.begin());
    peak_ = std::ranges::max_element(live_) - live_.begin();
  }

  void run(std::int64_t smallest_peak) {
    if (live_[peak_] < smallest_peak) return;
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      Node node = graph_.nodes[i];
      if (i > peak_) redirect(node, i);
      nodes_.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  /// A value is worth another pass if it is at least this part of the peak.
  static constexpr std::int64_t kParts = 64;

  [[nodiscard]] bool is_alive(std::size_t buffer, std::size_t at) const {
    return graph_.buffers[buffer].role != Buffer::Role::Temporary ||
           flow_.readers(buffer).back() >= at;
  }

  [[nodiscard]] bool can_recompute(std::size_t buffer, std::size_t at) const {
    if (!flow_.is_private(buffer) || graph_.buffers[buffer].bytes * kParts < live_[peak_]) {
      return false;
    }
    const std::size_t written = flow_.writers(buffer)[0];
    const Node& map = graph_.nodes[written];
    if (written >= peak_ || !is(map, "batch_norm") || !is_alive(map.inputs[0].buffer, at) ||
        !flow_.stay_unchanged(map.inputs, written, at)) {
      return false;
    }
    const std::size_t residual = map.inputs.back().buffer;
    return map.inputs.size() == 4 || is_alive(residual, at) || can_recompute(residual, at);
  }

  /// A value's first use after the peak settles which buffer all the later ones read.
  void redirect(Node& node, std::size_t at) {
    for (Operand& input : node.inputs) {
      const auto [settled, is_new] = buffers_.try_emplace(input.buffer, input.buffer);
      // Near the peak, nothing would be gained.
      if (is_new && live_[at] * 10 <= live_[peak_] * 9 && can_recompute(input.buffer, at)) {
        Node again = graph_.nodes[flow_.writers(input.buffer)[0]];
        redirect(again, at);
        again.outputs = {add_temporary(graph_, again.outputs[0].layout)};
        settled->second = again.outputs[0].buffer;
        nodes_.push_back(std::move(again));
      }
      input.buffer = settled->second;
    }
  }

  Graph& graph_;
  Dataflow flow_;
  std::vector<std::int64_t> live_;
  std::size_t peak_ = 0;
  std::map<std::size_t, std::size_t> buffers_;
  std::vector<Node> nodes_;
};

}  // namespace

void inline_maps(Graph& graph, const Target& target) {
  const Dataflow flow(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& map = graph.nodes[i];
    if (!is_plain_map(map, target) || !flow.is_written_once(map.outputs[0].buffer)) continue;
    const Operand& value = map.outputs[0];
    bool can_go = flow.is_private(value.buffer) && alike(map.inputs[0].layout, value.layout);
    std::vector<std::pair<Node*, std::size_t>> places;
    for (const std::size_t at : flow.readers(value.buffer)) {
      Node& reader = graph.nodes[at];
      const bool holds = flow.stay_unchanged(map.inputs, i, at);
      if (const auto image = mappable_input(reader, value, target); image && holds) {
        places.emplace_back(&reader, *image);
      } else if (!holds || !recompute_mask(reader, map, flow)) {
        can_go = false;
      }
    }
    if (!can_go) continue;
    for (const auto& [reader, image] : places) map_on_reading(*reader, image, map);
  }
  remove_dead_nodes(graph);
}

void recompute_large_maps(Graph& graph, const Target& target) {
  Recomputation(graph).run(target.recomputes_from_bytes);
}

std::vector<std::size_t> find_recipes(const Graph& graph, std::size_t wanted) {
  const Target target{.has_image_stages = true};
  const auto is_map = [&](const Node& node) { return is_plain_map(node, target); };
  if (std::ranges::none_of(graph.nodes, is_map)) return {};
  const Dataflow flow(graph);
  const auto is_kept = [&](const Operand& operand) {
    const Buffer::Role role = graph.buffers[operand.buffer].role;
    return role == Buffer::Role::Input || role == Buffer::Role::Output;
  };
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& map = graph.nodes[i];
    if (!is_map(map) || !std::ranges::all_of(map.inputs, is_kept) ||
        !flow.stay_unchanged(map.inputs, i, graph.nodes.size())) {
      continue;
    }
    std::size_t last = i;
    if (flow.is_handed_over(map.outputs[0].buffer)) {
      last = flow.readers(map.outputs[0].buffer)[0];
      if (!is(graph.nodes[last], "relu") && !is(graph.nodes[last], "relu6")) continue;
    }
    const Operand& value = graph.nodes[last].outputs[0];
    const auto can_map = [&](std::size_t reader) {
      return mappable_input(graph.nodes[reader], value, target).has_value();
    };
    if (value.buffer == wanted || !is_kept(value) || !flow.is_written_once(value.buffer) ||
        !std::ranges::all_of(flow.readers(value.buffer), can_map)) {
      continue;
    }
    found.push_back(i);
    if (last != i) found.push_back(last);
  }
  return found;
}

}  // namespace sampan
