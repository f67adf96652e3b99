#pragma once

#include <string_view>
#include <vector>

#include "engine/graph/graph.h"

namespace sampan {

inline bool is(const Node& node, std::string_view name) { return node.op->name == name; }

/// Whether two operands can be walked as one flat array.
inline bool alike(const Layout& left, const Layout& right) {
  return left.dtype == right.dtype && left.shape == right.shape && left.same_strides(right);
}

/// Whether `writer` writes a buffer that `user` reads or writes.
bool writes_what_is_used(const Node& writer, const Node& user);

/// Which nodes read and write each buffer, by their positions when this was made.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  /// In order, and once for each operand.
  [[nodiscard]] const std::vector<std::size_t>& readers(std::size_t buffer) const {
    return uses_[buffer].readers;
  }
  [[nodiscard]] const std::vector<std::size_t>& writers(std::size_t buffer) const {
    return uses_[buffer].writers;
  }

  /// Whether the graph makes the buffer, in one node, and never changes it.
  [[nodiscard]] bool is_written_once(std::size_t buffer) const {
    return uses_[buffer].role != Buffer::Role::Input && writers(buffer).size() == 1;
  }
  /// Whether, besides, nobody outside sees it.
  [[nodiscard]] bool is_private(std::size_t buffer) const {
    return uses_[buffer].role == Buffer::Role::Temporary && is_written_once(buffer);
  }
  /// Whether, besides, it is read only once.
  [[nodiscard]] bool is_handed_over(std::size_t buffer) const {
    return is_private(buffer) && readers(buffer).size() == 1;
  }

  /// Whether no node after position `from`, up to and including `to`, writes an operand's buffer.
  [[nodiscard]] bool stay_unchanged(const std::vector<Operand>& operands, std::size_t from,
                                    std::size_t to) const;

 private:
  struct Uses {
    Buffer::Role role;
    std::vector<std::size_t> readers;
    std::vector<std::size_t> writers;
  };

  std::vector<Uses> uses_;
};

/// The node that alone wrote exactly this operand, as its result number `result`, if it has this
/// op.
const Node* producer(const Graph& graph, const Dataflow& flow, const Operand& value,
                     std::string_view op, std::size_t result);

/// Adds a temporary buffer that holds just a dense value like this one.
Operand add_temporary(Graph& graph, const Layout& layout);

}  // namespace sampan
