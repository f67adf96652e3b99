#include "engine/plan/hoist.h"

#include <algorithm>

namespace sampan {

void hoist_and_absorb(Graph& graph, const Absorb& absorb) {
  // Positions count from one, so that zero means never.
  std::vector<std::size_t> last_read(graph.buffers.size(), 0);
  std::vector<std::size_t> last_write(graph.buffers.size(), 0);
  std::vector<Node> kept;
  const auto join = [&](Node& earlier, const Node& later) {
    const std::size_t origin = earlier.origin;
    std::vector<std::size_t> members = std::move(earlier.members);
    const bool has_joined = absorb(earlier, later);
    if (has_joined) {
      if (members.empty()) members.push_back(origin);
      members.push_back(later.origin);
    }
    earlier.members = std::move(members);
    return has_joined;
  };
  for (const Node& node : graph.nodes) {
    std::size_t must_follow = 0;
    for_each_operand(node, [&](const Operand& operand) {
      must_follow = std::max(must_follow, last_write[operand.buffer]);
    });
    for (const Operand& output : node.outputs) {
      must_follow = std::max(must_follow, last_read[output.buffer]);
    }

    std::size_t position = kept.size();
    if (must_follow > 0 && join(kept[must_follow - 1], node)) {
      position = must_follow;
    } else if (must_follow == kept.size() || !join(kept.back(), node)) {
      kept.push_back(node);
      position = kept.size();
    }
    for (const Operand& input : node.inputs) {
      last_read[input.buffer] = std::max(last_read[input.buffer], position);
    }
    for (const Operand& output : node.outputs) last_write[output.buffer] = position;
  }
  graph.nodes = std::move(kept);
}

}  // namespace sampan
