#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <vector>

#include "engine/graph/op.h"

namespace sampan {

/// One storage as a graph sees it.
struct Buffer {
  enum class Role : std::uint8_t {
    Scalars,    ///< The run-time slots. Always buffer 0.
    Input,      ///< Existed before the graph, which may also write it.
    Output,     ///< Made by the graph, and still held outside.
    Temporary,  ///< Made by the graph, and out of everyone's reach.
  };

  Role role = Role::Temporary;
  /// Zero for scalars and inputs, whose size is none of the plan's business.
  std::int64_t bytes = 0;
};

/// Some elements of a buffer. Views need no nodes: they are operands on the same buffer.
struct Operand {
  std::size_t buffer = 0;
  Layout layout;

  [[nodiscard]] bool same_elements(const Operand& other) const {
    return buffer == other.buffer && layout.same_elements(other.layout);
  }
};

struct Graph;

struct Node {
  const Op* op = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  Attributes attributes;
  /// A subgraph whose buffers are numbered by value: the node's inputs first, then each inner
  /// node's result.
  std::shared_ptr<const Graph> body;
  /// The recorded node that this one stems from, for errors.
  std::size_t origin = 0;
  /// For a fused node: all the recorded nodes whose work it does.
  std::vector<std::size_t> members;
};

/// Nodes in program order. Any order that keeps the reads and writes of each buffer in sequence
/// gives the same results.
struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;
};

template <class Visit>
void for_each_operand(const Node& node, const Visit& visit) {
  for (const Operand& operand : node.inputs) visit(operand);
  for (const Operand& operand : node.outputs) visit(operand);
}

/// A node that describes a call, with every operand on buffer 0.
Node make_node(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes);

std::vector<Layout> layouts_of(const std::vector<Operand>& operands);

/// One line for each node, such as "%3 float32 [2, 4] = add(%1, %2)".
std::ostream& operator<<(std::ostream& stream, const Graph& graph);

}  // namespace sampan
