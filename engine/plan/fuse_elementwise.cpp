#include <algorithm>
#include <map>

#include "engine/plan/dataflow.h"
#include "engine/plan/hoist.h"
#include "engine/plan/passes.h"

namespace sampan {
namespace {

/// Keeps a run's intermediate tiles within the first-level cache, and the strides of its operands,
/// up to four for each node, within the 4,096 bytes that a GPU's kernel takes.
constexpr std::size_t longest_run(std::size_t rank) { return rank <= 6 ? 16 : 11; }

const Op& fused_op = define({.name = "fused_elementwise", .traits = kElementwise});

using Run = std::vector<Node>;

/// A run goes through all its nodes one tile at a time. That equals program order as long as each
/// buffer that it writes is always reached through the same layout.
bool keeps_order(const Node& writer, const Node& other) {
  const Operand& written = writer.outputs[0];
  bool keeps = true;
  for_each_operand(other, [&](const Operand& operand) {
    keeps = keeps && (operand.buffer != written.buffer || operand.same_elements(written));
  });
  return keeps;
}

bool can_join(const Run& run, const Node& node) {
  const Layout& first = run[0].outputs[0].layout;
  const Layout& next = node.outputs[0].layout;
  return run.size() < longest_run(first.rank()) && first.shape == next.shape &&
         first.order() == next.order() &&
         std::ranges::all_of(
             run,
             [&](const Node& member) {
               return keeps_order(member, node) && keeps_order(node, member);
             });
}

/// Renames the run's operands to values, and keeps as outputs the buffers that `is_needed`.
template <class IsNeeded>
Node fuse(const Run& run, const IsNeeded& is_needed) {
  Node fused{.op = &fused_op, .origin = run.front().origin};
  for (const Node& node : run) fused.members.push_back(node.origin);
  const auto find_input = [&](const Operand& operand) {
    return std::ranges::find_if(fused.inputs,
                                [&](const Operand& input) { return input.same_elements(operand); });
  };
  std::map<std::size_t, std::size_t> last_writer;
  for (std::size_t i = 0; i < run.size(); ++i) {
    for (const Operand& input : run[i].inputs) {
      if (!last_writer.contains(input.buffer) && find_input(input) == fused.inputs.end()) {
        fused.inputs.push_back(input);
      }
    }
    last_writer[run[i].outputs[0].buffer] = i;
  }

  Graph body{.nodes = run};
  std::map<std::size_t, std::size_t> value_in;
  for (std::size_t value = fused.inputs.size(); Node& node : body.nodes) {
    for (Operand& input : node.inputs) {
      const auto written = value_in.find(input.buffer);
      input.buffer =
          written != value_in.end() ? written->second : find_input(input) - fused.inputs.begin();
    }
    value_in[node.outputs[0].buffer] = value;
    node.outputs[0].buffer = value++;
  }
  for (std::size_t i = 0; i < run.size(); ++i) {
    const Operand& output = run[i].outputs[0];
    if (last_writer[output.buffer] != i || !is_needed(output.buffer)) continue;
    fused.outputs.push_back(output);
    fused.attributes.push_back(static_cast<std::int64_t>(fused.inputs.size() + i));
  }
  fused.body = std::make_shared<const Graph>(std::move(body));
  return fused;
}

/// Keeps as outputs what the rest of the graph, or the outside, can see.
Node fuse_within(const Graph& graph, const Dataflow& flow, const Run& run) {
  return fuse(run, [&](std::size_t buffer) {
    int reads_inside = 0;
    for (const Node& member : run) {
      for (const Operand& input : member.inputs) reads_inside += input.buffer == buffer ? 1 : 0;
    }
    return graph.buffers[buffer].role != Buffer::Role::Temporary ||
           std::ssize(flow.readers(buffer)) > reads_inside;
  });
}

/// Whether batch norm could have recorded this node, and the thread that found a channel's
/// statistics can run it for that channel.
bool is_channel_arithmetic(const Node& node, const Node& statistics) {
  constexpr std::array<std::string_view, 6> kOps{"add",  "multiply", "rsqrt",
                                                 "lerp", "copy",     "assign"};
  if (std::ranges::find(kOps, node.op->name) == kOps.end()) return false;
  const Layout& variance = statistics.outputs.back().layout;
  bool fits = node.outputs[0].layout.shape == variance.shape &&
              node.outputs[0].buffer != statistics.inputs[0].buffer;
  for_each_operand(node, [&](const Operand& operand) {
    fits = fits && operand.layout.dtype == variance.dtype;
    for (const Operand& result : statistics.outputs) {
      fits = fits && (operand.buffer != result.buffer || operand.same_elements(result));
    }
  });
  return fits;
}

/// Brings that arithmetic right behind the statistics, past the map that is recorded amid it.
Run gather_arithmetic(std::vector<Node>& nodes, std::size_t statistics) {
  Run run;
  for (std::size_t at = statistics + 1; at < nodes.size(); ++at) {
    const Node& node = nodes[at];
    Node& next = nodes[statistics + 1 + run.size()];
    const bool is_behind_map = &next != &node;
    if (!is_behind_map && is(node, "batch_norm")) continue;
    if (!is_channel_arithmetic(node, nodes[statistics]) || (!run.empty() && !can_join(run, node)) ||
        (is_behind_map && (writes_what_is_used(node, next) || writes_what_is_used(next, node)))) {
      break;
    }
    run.push_back(node);
    if (is_behind_map) std::swap(next, nodes[at]);
  }
  return run;
}

}  // namespace

void fuse_into_statistics(Graph& graph) {
  // Only its counts are used, which stay right as nodes move.
  const Dataflow flow(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    if (is(node, "conv2d") && node.outputs.size() > 1) gather_arithmetic(graph.nodes, i);
    if (!is(node, "batch_statistics")) continue;
    const Run run = gather_arithmetic(graph.nodes, i);
    if (run.empty()) continue;
    const Node fused = fuse_within(graph, flow, run);
    node.inputs.insert(node.inputs.end(), fused.inputs.begin(), fused.inputs.end());
    node.outputs.insert(node.outputs.end(), fused.outputs.begin(), fused.outputs.end());
    node.attributes = fused.attributes;
    node.body = fused.body;
    node.members = fused.members;
    node.members.insert(node.members.begin(), node.origin);
    for (std::size_t member = 1; member <= run.size(); ++member)
      graph.nodes[i + member].outputs.clear();
  }
  remove_dead_nodes(graph);
}

void fuse_elementwise(Graph& graph) {
  const Dataflow flow(graph);
  std::map<std::size_t, Run> runs;  // By the origin of the first node.
  hoist_and_absorb(graph, [&](Node& earlier, const Node& later) {
    if (!earlier.op->is(kElementwise) || !later.op->is(kElementwise)) return false;
    Run& run = runs[earlier.origin];
    if (run.empty()) run.push_back(earlier);
    if (!can_join(run, later)) return false;
    run.push_back(later);
    return true;
  });

  for (Node& node : graph.nodes) {
    const auto found = runs.find(node.origin);
    if (found == runs.end() || found->second.size() < 2) continue;
    node = fuse_within(graph, flow, found->second);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.body && node.outputs.empty(); });
}

Node as_fused_elementwise(const Node& node) {
  if (node.body) return node;
  // A kernel serves every call with these layouts, so it must not assume shared storage.
  Node separate = node;
  for (std::size_t i = 0; i < separate.inputs.size(); ++i) separate.inputs[i].buffer = i;
  separate.outputs[0].buffer = separate.inputs.size();
  return fuse({separate}, [](std::size_t) { return true; });
}

}  // namespace sampan
