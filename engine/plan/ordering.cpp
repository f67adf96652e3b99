#include "engine/plan/ordering.h"

#include <algorithm>
#include <map>
#include <optional>

namespace sampan {
namespace {

/// The last uses of every stretch of one address space.
class Uses {
 public:
  /// Adds to `earlier` the nodes that this use must follow.
  void add(std::size_t node, std::int64_t begin, std::int64_t bytes, bool writes,
           std::vector<std::size_t>& earlier) {
    if (bytes == 0) return;
    const auto last = split_at(begin + bytes);
    for (auto stretch = split_at(begin); stretch != last; ++stretch) {
      auto& [writer, readers] = stretch->second;
      if (writer) earlier.push_back(*writer);
      if (writes) {
        earlier.insert(earlier.end(), readers.begin(), readers.end());
        stretch->second = {node, {}};
      } else {
        readers.push_back(node);
      }
    }
  }

 private:
  struct Last {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;
  };

  std::map<std::int64_t, Last>::iterator split_at(std::int64_t address) {
    return stretches_.try_emplace(address, std::prev(stretches_.upper_bound(address))->second)
        .first;
  }

  std::map<std::int64_t, Last> stretches_{{0, {}}};
};

}  // namespace

std::vector<Extent> extents_of(const Graph& graph) {
  std::vector<Extent> extents(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for_each_operand(node, [&](const Operand& operand) {
      const Layout& layout = operand.layout;
      if (layout.count() == 0) return;
      std::int64_t lowest = layout.offset;
      std::int64_t highest = layout.offset;
      for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
        (layout.strides[axis] < 0 ? lowest : highest) +=
            (layout.shape[axis] - 1) * layout.strides[axis];
      }
      const std::int64_t begin = lowest * size_of(layout.dtype) & -kVectorBytes;
      const std::int64_t end = (highest + 1) * size_of(layout.dtype);
      Extent& extent = extents[operand.buffer];
      const bool is_first = extent.bytes() == 0;
      extent.begin = is_first ? begin : std::min(extent.begin, begin);
      extent.end = is_first ? end : std::max(extent.end, end);
    });
    for (const Operand& output : node.outputs) extents[output.buffer].is_written = true;
  }
  return extents;
}

std::vector<std::vector<std::size_t>> predecessors_of(const Graph& graph, const ArenaLayout& arena,
                                                      std::span<const std::int64_t> scratch_bytes) {
  const std::size_t count = graph.nodes.size();
  // Past the arena, one address stands for the fault flag and one for each other buffer.
  const std::int64_t flag = arena.bytes;
  Uses uses;
  std::vector<std::vector<std::size_t>> predecessors(count);
  std::vector<std::vector<std::uint64_t>> ancestors(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Node& node = graph.nodes[i];
    std::vector<std::size_t> earlier;
    const auto use = [&](const Operand& operand, bool writes) {
      const Buffer& buffer = graph.buffers[operand.buffer];
      if (buffer.role == Buffer::Role::Temporary) {
        uses.add(i, arena.buffers[operand.buffer], buffer.bytes, writes, earlier);
      } else {
        uses.add(i, flag + 1 + static_cast<std::int64_t>(operand.buffer), 1, writes, earlier);
      }
    };
    for (const Operand& input : node.inputs) use(input, false);
    for (const Operand& output : node.outputs) use(output, true);
    uses.add(i, arena.scratch[i], scratch_bytes[i], true, earlier);
    if (node.op->raise_fault != nullptr || node.op->is(kSkipsOnFault)) {
      uses.add(i, flag, 1, node.op->raise_fault != nullptr, earlier);
    }

    std::ranges::sort(earlier, std::greater{});
    std::vector<std::uint64_t>& reached = ancestors[i];
    reached.resize(i / 64 + 1);
    reached[i / 64] |= std::uint64_t{1} << i % 64;
    for (const std::size_t other : earlier) {
      if ((reached[other / 64] >> other % 64 & 1U) != 0) continue;
      predecessors[i].push_back(other);
      std::ranges::transform(ancestors[other], reached, reached.begin(), std::bit_or{});
    }
  }
  return predecessors;
}

}  // namespace sampan
