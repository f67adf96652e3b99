#include <algorithm>
#include <map>

#include "engine/plan/dataflow.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

// These count the bytes that a move keeps alive for longer.

/// A larger copy hardly notices its launch.
constexpr std::int64_t kLargestCopy = 8 << 20;
/// Bounds what the arena grows by.
constexpr std::int64_t kLargestGroup = 32 << 20;
/// For the groups at either end of a step, which have no other work to run beside.
constexpr std::int64_t kLargestOuterGroup = 1 << 20;

const Op& gathered_op = define({.name = "gathered_copies"});

/// Positions of copies. All will run at the first one listed.
using Group = std::vector<std::size_t>;

/// Lays out filters with their channels last, by nodes that can be gathered. Each pass of a
/// convolution would otherwise stage a copy of its own.
void turn_filters(Graph& graph, const Target& target) {
  static const Op& copy_op = find_op("copy");
  const Dataflow flow(graph);
  std::vector<Node> nodes;
  std::map<std::size_t, Node> turned;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    nodes.push_back(std::move(graph.nodes[i]));
    Node& node = nodes.back();
    const bool is_result = is(node, "conv2d_grad_weight");
    if (!is_result && !is(node, "conv2d") && !is(node, "conv2d_grad_input")) continue;
    Operand& filter = is_result ? node.outputs[0] : node.inputs[1];
    const Layout form = Layout::channels_last(filter.layout.dtype, filter.layout.shape);
    Node copy{.op = &copy_op, .inputs = {filter}, .outputs = {{0, form}}, .origin = node.origin};
    if (is_result) std::swap(copy.inputs, copy.outputs);
    // So few channels are packed anyway.
    const bool is_stem = form.shape[1] * size_of(form.dtype) < kVectorBytes;
    if (is_stem || form.same_strides(filter.layout) || !target.can_gather(copy)) continue;

    if (is_result) {
      filter = copy.inputs[0] = add_temporary(graph, form);
      nodes.push_back(std::move(copy));
    } else if (graph.buffers[filter.buffer].role == Buffer::Role::Input &&
               flow.stay_unchanged({filter}, 0, i)) {
      Node& known = turned[filter.buffer];
      const bool is_new = known.inputs.empty() || !known.inputs[0].same_elements(filter);
      if (is_new) {
        copy.outputs[0] = add_temporary(graph, form);
        known = copy;
      }
      filter = known.outputs[0];
      if (is_new) nodes.insert(nodes.end() - 1, std::move(copy));
    }
  }
  graph.nodes = std::move(nodes);
}

bool ends_a_step(const Node& node) {
  return is(node, "require_finite") || is(node, "joint_norm") || is(node, "update_parameters");
}

/// Splits copies, listed from one end of the graph inwards, into groups of one pair of types.
template <class Bytes, class Reaches, class IsOuter>
void form_groups(const Graph& graph, const std::vector<std::size_t>& copies, const Bytes& bytes_of,
                 const Reaches& reaches, const IsOuter& is_outer, std::vector<Group>& groups) {
  struct Open {
    std::size_t group = 0;
    std::int64_t room = 0;
  };
  std::map<std::pair<DType, DType>, Open> open;
  for (const std::size_t copy : copies) {
    const Node& node = graph.nodes[copy];
    const std::int64_t bytes = bytes_of(node);
    if (bytes > kLargestCopy) continue;
    auto& [group, room] = open[{node.inputs[0].layout.dtype, node.outputs[0].layout.dtype}];
    if (bytes > room || !reaches(copy, groups[group][0])) {
      group = groups.size();
      groups.emplace_back();
      room = is_outer(copy) ? kLargestOuterGroup : kLargestGroup;
    }
    groups[group].push_back(copy);
    room -= bytes;
  }
}

std::vector<Group> find_groups(const Graph& graph, const Target& target) {
  const Dataflow flow(graph);
  const std::size_t count = graph.nodes.size();
  const auto first_of = [&](const std::vector<std::size_t>& uses) {
    return uses.empty() ? count : uses[0];
  };
  const auto first_reader = [&](std::size_t copy) {
    return first_of(flow.readers(graph.nodes[copy].outputs[0].buffer));
  };
  const auto first_writer = [&](std::size_t copy) {
    return first_of(flow.writers(graph.nodes[copy].inputs[0].buffer));
  };

  std::vector<std::size_t> rising;
  std::vector<std::size_t> sinking;
  // The first node to wait for a rising copy, and the last that a sinking one waits for.
  std::size_t head = count;
  std::size_t tail = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Node& node = graph.nodes[i];
    if (!is(node, "copy") || !flow.is_written_once(node.outputs[0].buffer) ||
        node.outputs[0].layout.count() == 0 || !target.can_gather(node)) {
      continue;
    }
    if (graph.buffers[node.inputs[0].buffer].role == Buffer::Role::Input && first_writer(i) > i) {
      rising.push_back(i);
      head = std::min(head, first_reader(i));
    } else if (first_reader(i) == count || ends_a_step(graph.nodes[first_reader(i)])) {
      sinking.push_back(i);
      tail = std::max(tail, first_writer(i));
    }
  }
  std::ranges::reverse(sinking);

  std::vector<Group> groups;
  form_groups(
      graph, rising, [](const Node& node) { return node.outputs[0].layout.bytes(); },
      [](std::size_t, std::size_t) { return true; },
      [&](std::size_t copy) { return copy < head && head < count; }, groups);
  form_groups(
      graph, sinking,
      [&](const Node& node) {
        return std::max(graph.buffers[node.inputs[0].buffer].bytes, node.inputs[0].layout.bytes());
      },
      [&](std::size_t copy, std::size_t place) {
        return first_reader(copy) > place &&
               flow.stay_unchanged(graph.nodes[copy].inputs, copy, place);
      },
      [&](std::size_t copy) { return copy > tail; }, groups);
  return groups;
}

}  // namespace

void gather_copies(Graph& graph, const Target& target) {
  turn_filters(graph, target);
  for (const Group& group : find_groups(graph, target)) {
    if (group.size() < 2) continue;
    Node gathered{.op = &gathered_op, .origin = graph.nodes[group[0]].origin};
    for (const std::size_t position : group) {
      Node& copy = graph.nodes[position];
      gathered.inputs.push_back(copy.inputs[0]);
      gathered.outputs.push_back(copy.outputs[0]);
      copy.op = nullptr;
    }
    graph.nodes[group[0]] = std::move(gathered);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace sampan
