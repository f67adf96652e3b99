#include <algorithm>

#include "engine/ops/pooling.h"
#include "engine/plan/dataflow.h"
#include "engine/plan/passes.h"

namespace sampan {

void mask_before_unpooling(Graph& graph) {
  const Dataflow flow(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    Node mask = graph.nodes[i];
    if (!is(mask, "relu_grad") && !is(mask, "relu6_grad")) continue;
    const Node* unpool = producer(graph, flow, mask.inputs[0], "max_pool2d_grad", 0);
    if (unpool == nullptr || !flow.is_handed_over(mask.inputs[0].buffer)) continue;
    const Node* pool = producer(graph, flow, unpool->inputs[1], "max_pool2d", 1);
    if (pool == nullptr || !pool->inputs[0].same_elements(mask.inputs[1])) continue;
    const Operand maxima = pool->outputs[0];
    const std::size_t pooled_at = flow.writers(maxima.buffer)[0];
    // Batch norm's gradient masks for free.
    const bool feeds_norm = std::ranges::any_of(
        flow.readers(mask.outputs[0].buffer),
        [&](std::size_t reader) { return is(graph.nodes[reader], "batch_norm_grad"); });
    if (feeds_norm || !flow.stay_unchanged({mask.inputs[1], maxima}, pooled_at, i) ||
        !alike(mask.outputs[0].layout, mask.inputs[0].layout) ||
        unpool->inputs[0].layout.dtype != maxima.layout.dtype) {
      continue;
    }

    // The two nodes change places.
    const std::size_t unpooled_at = flow.writers(mask.inputs[0].buffer)[0];
    Node spread = *unpool;
    spread.outputs = mask.outputs;
    mask.inputs = {spread.inputs[0], maxima};
    mask.outputs = {add_temporary(graph, maxima.layout)};
    spread.inputs[0] = mask.outputs[0];
    graph.nodes[unpooled_at] = std::move(mask);
    graph.nodes[i] = std::move(spread);
  }
}

void drop_unread_positions(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    if (!is(node, "max_pool2d")) continue;
    const std::size_t positions = node.outputs[1].buffer;
    if (flow.is_private(positions) && flow.readers(positions).empty()) node.outputs.pop_back();
  }
}

void narrow_positions(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& pool : graph.nodes) {
    if (!is(pool, "max_pool2d") || pool.outputs.size() < 2) continue;
    const auto options = unpack<PoolingOptions>(pool.attributes);
    Operand& positions = pool.outputs[1];
    const std::vector<std::size_t>& readers = flow.readers(positions.buffer);
    const auto is_its_gradient = [&](std::size_t at) {
      const Node& reader = graph.nodes[at];
      return is(reader, "max_pool2d_grad") && reader.inputs[1].same_elements(positions);
    };
    if (options.adaptive != 0 || std::ranges::max(options.size) > 16 ||
        !flow.is_private(positions.buffer) || !std::ranges::all_of(readers, is_its_gradient)) {
      continue;
    }
    positions.layout.dtype = DType::UInt8;
    graph.buffers[positions.buffer].bytes = positions.layout.bytes();
    for (const std::size_t at : readers) graph.nodes[at].inputs[1] = positions;
  }
}

}  // namespace sampan
