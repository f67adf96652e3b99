#include "engine/graph/graph.h"

#include <ostream>

namespace sampan {
namespace {

void print(std::ostream& stream, const Graph& graph, const std::string& indent) {
  for (const Node& node : graph.nodes) {
    stream << indent;
    for (const char* separator = ""; const Operand& output : node.outputs) {
      stream << std::exchange(separator, ", ") << '%' << output.buffer << ' ' << output.layout;
    }
    stream << (node.outputs.empty() ? "" : " = ") << node.op->name << '(';
    for (const char* separator = ""; const Operand& input : node.inputs) {
      stream << std::exchange(separator, ", ") << '%' << input.buffer;
    }
    stream << ") " << node.attributes << '\n';
    if (node.body) print(stream, *node.body, indent + "  ");
  }
}

std::vector<Operand> operands_of(Tensors tensors) {
  std::vector<Operand> operands;
  operands.reserve(tensors.size());
  for (const Tensor& tensor : tensors) operands.push_back({.layout = tensor.layout()});
  return operands;
}

}  // namespace

Node make_node(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes) {
  return {.op = &op,
          .inputs = operands_of(inputs),
          .outputs = operands_of(outputs),
          .attributes = attributes};
}

std::vector<Layout> layouts_of(const std::vector<Operand>& operands) {
  std::vector<Layout> layouts;
  layouts.reserve(operands.size());
  for (const Operand& operand : operands) layouts.push_back(operand.layout);
  return layouts;
}

std::ostream& operator<<(std::ostream& stream, const Graph& graph) {
  print(stream, graph, "");
  return stream;
}

}  // namespace sampan
