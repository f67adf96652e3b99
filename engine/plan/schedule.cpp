#include "engine/plan/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/plan/dataflow.h"

namespace sampan {
namespace {

/// Whether every back end's kernel is done with an element of this input when it writes that
/// element of this output.
bool may_overwrite(const Node& node, std::size_t input, std::size_t output) {
  if (is(node, "batch_statistics")) return false;
  if (!alike(node.inputs[input].layout, node.outputs[output].layout)) return false;
  if (node.body) {
    // A run writes each result when it has it, so only its last node's comes after all its reads.
    return std::cmp_equal(node.attributes[output] + 1,
                          node.inputs.size() + node.body->nodes.size());
  }
  if (is(node, "batch_norm_grad")) return (output == 0 && input < 2) || (output == 3 && input == 0);
  if (is(node, "sum")) return output == 1;
  return node.op->is(kElementwise) || is(node, "batch_norm");
}

/// A stretch of the arena that is live from node `first` to node `last`, both included.
struct Tenant {
  std::int64_t bytes;
  std::size_t first;
  std::size_t last;
  std::int64_t* offset;
};

/// Lets results move into the inputs that die at their nodes, which the cache has just read.
/// Gives each buffer's host: the one whose place it shares, and whose tenant now covers both.
std::vector<std::size_t> share_places(const Graph& graph, std::vector<Tenant>& tenants) {
  std::vector<std::size_t> hosts(graph.buffers.size());
  std::iota(hosts.begin(), hosts.end(), 0);
  std::vector<bool> is_in_flight(graph.buffers.size(), false);
  const auto is_whole = [&](const Operand& operand) {
    const Buffer& buffer = graph.buffers[operand.buffer];
    return buffer.role == Buffer::Role::Temporary && buffer.bytes == operand.layout.bytes() &&
           operand.layout.offset == 0 && operand.layout.is_dense() && !is_in_flight[operand.buffer];
  };
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->is(kAsynchronous)) {
      for_each_operand(node, [&](const Operand& operand) { is_in_flight[operand.buffer] = true; });
    }
    const auto appears_once = [&](const Operand& operand) {
      int count = 0;
      for_each_operand(node,
                       [&](const Operand& other) { count += other.buffer == operand.buffer; });
      return count == 1;
    };
    std::vector<bool> is_taken(node.inputs.size(), false);
    for (std::size_t output = node.outputs.size(); output-- > 0;) {
      const Operand& result = node.outputs[output];
      Tenant& guest = tenants[result.buffer];
      if (guest.first != i || !is_whole(result) || !appears_once(result)) continue;
      for (std::size_t input = 0; input < node.inputs.size(); ++input) {
        const Operand& dying = node.inputs[input];
        Tenant& host = tenants[hosts[dying.buffer]];
        if (is_taken[input] || host.last != i || !may_overwrite(node, input, output) ||
            !is_whole(dying) || !appears_once(dying)) {
          continue;
        }
        is_taken[input] = true;
        hosts[result.buffer] = hosts[dying.buffer];
        host.last = guest.last;
        guest.bytes = 0;
        break;
      }
    }
  }
  return hosts;
}

/// Largest first, each in the lowest gap among those that live at the same time.
std::int64_t place(std::vector<Tenant> tenants) {
  std::ranges::stable_sort(tenants, std::greater{}, &Tenant::bytes);
  std::vector<Tenant> by_offset;
  std::int64_t total = 0;
  for (const Tenant& tenant : tenants) {
    std::int64_t offset = 0;
    for (const Tenant& other : by_offset) {
      if (other.last < tenant.first || other.first > tenant.last) continue;
      if (offset + tenant.bytes <= *other.offset) break;
      offset = std::max(offset, *other.offset + other.bytes);
    }
    *tenant.offset = offset;
    const auto after = std::ranges::upper_bound(by_offset, offset, {},
                                                [](const Tenant& other) { return *other.offset; });
    by_offset.insert(after, tenant);
    total = std::max(total, offset + tenant.bytes);
  }
  return total;
}

}  // namespace

std::vector<Segment> split_into_segments(const Graph& graph) {
  std::vector<Segment> segments;
  std::vector<std::size_t> running;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    std::vector<std::size_t> awaits;
    std::erase_if(running, [&](std::size_t started) {
      const Node& other = graph.nodes[started];
      const bool must_wait = writes_what_is_used(other, node) || writes_what_is_used(node, other);
      if (must_wait) awaits.push_back(started);
      return must_wait;
    });
    const bool is_asynchronous = node.op->is(kAsynchronous);
    if (i == 0 || is_asynchronous || graph.nodes[i - 1].op->is(kAsynchronous) || !awaits.empty()) {
      segments.push_back({.begin = i, .awaits = std::move(awaits)});
    }
    segments.back().end = i + 1;
    if (is_asynchronous) running.push_back(i);
  }
  if (!running.empty()) segments.push_back({graph.nodes.size(), graph.nodes.size(), running});
  return segments;
}

ArenaLayout assign_arena(const Graph& graph, const std::vector<Segment>& segments,
                         std::span<const std::int64_t> scratch_bytes, const Target& target) {
  const std::size_t count = graph.nodes.size();
  std::vector<std::size_t> finished(count);
  std::iota(finished.begin(), finished.end(), 0);
  for (const Segment& segment : segments) {
    for (const std::size_t node : segment.awaits) finished[node] = segment.begin - 1;
  }

  ArenaLayout arena{.buffers = std::vector<std::int64_t>(graph.buffers.size(), 0),
                    .scratch = std::vector<std::int64_t>(count, 0)};
  std::vector<Tenant> tenants;
  tenants.reserve(graph.buffers.size() + count);
  for (std::size_t buffer = 0; buffer < graph.buffers.size(); ++buffer) {
    const bool is_temporary = graph.buffers[buffer].role == Buffer::Role::Temporary;
    tenants.push_back({is_temporary ? round_up(graph.buffers[buffer].bytes, target.alignment) : 0,
                       count, 0, &arena.buffers[buffer]});
  }
  for (std::size_t i = 0; i < count; ++i) {
    for_each_operand(graph.nodes[i], [&](const Operand& operand) {
      Tenant& tenant = tenants[operand.buffer];
      tenant.first = std::min(tenant.first, i);
      tenant.last = std::max(tenant.last, finished[i]);
    });
    tenants.push_back(
        {round_up(scratch_bytes[i], target.alignment), i, finished[i], &arena.scratch[i]});
  }
  const std::vector<std::size_t> hosts = share_places(graph, tenants);
  // Fusion leaves buffers that no node uses.
  std::erase_if(tenants,
                [&](const Tenant& tenant) { return tenant.bytes == 0 || tenant.first == count; });
  std::int64_t total = 0;
  for (const Tenant& tenant : tenants) total += tenant.bytes;
  for (Tenant& tenant : tenants) {
    if (tenant.bytes <= target.unshared_bytes || total <= target.unshared_arena_bytes) {
      tenant = {tenant.bytes, 0, count, tenant.offset};
    }
  }
  arena.bytes = place(std::move(tenants));
  for (std::size_t buffer = 0; buffer < hosts.size(); ++buffer) {
    arena.buffers[buffer] = arena.buffers[hosts[buffer]];
  }
  return arena;
}

}  // namespace sampan
