#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph/graph.h"

namespace sampan {

/// Everything that a kernel or a plan depends on, spelled out. Keys compare in full, so a hash
/// collision cannot select the wrong one.
class Key {
 public:
  void clear() { words_.clear(); }
  void add(std::int64_t word) { words_.push_back(word); }
  void add_size(std::size_t word) { add(static_cast<std::int64_t>(word)); }

  void add_call(const Op& op, const Attributes& attributes, std::size_t inputs,
                std::size_t outputs) {
    add_size(op.index << 8U | attributes.size());
    add_size(inputs << 32U | outputs);
    for (const std::int64_t attribute : attributes) add(attribute);
  }

  void add_layout(const Layout& layout) {
    add_size(layout.rank() << 9U | std::size_t{layout.is_aligned()} << 8U |
             static_cast<std::size_t>(layout.dtype));
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      add(layout.shape[axis]);
      add(layout.strides[axis]);
    }
  }

  /// `with_places` adds which buffer each operand is on, and where.
  void add_node(const Node& node, bool with_places) {
    add_call(*node.op, node.attributes, node.inputs.size(), node.outputs.size());
    for_each_operand(node, [&](const Operand& operand) {
      add_layout(operand.layout);
      if (!with_places) return;
      add_size(operand.buffer);
      add(operand.layout.offset);
    });
    if (!node.body) return;
    for (const Node& inner : node.body->nodes) add_node(inner, true);
  }

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(std::int64_t)};
  }

 private:
  std::vector<std::int64_t> words_;
};

/// Keeps the most recently used values, up to a number.
template <class Value>
class Cache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit Cache(std::size_t capacity) : capacity_(capacity) {}

  /// Null on a miss.
  Pointer find(const Key& key) {
    const auto found = index_.find(key.bytes());
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  Pointer insert(const Key& key, Pointer value) {
    if (entries_.size() == capacity_) {
      index_.erase(entries_.back().key.bytes());
      entries_.pop_back();
    }
    entries_.push_front({key, value});
    index_.emplace(entries_.front().key.bytes(), entries_.begin());
    return value;
  }

  void clear() {
    index_.clear();
    entries_.clear();
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Key key;
    Pointer value;
  };

  std::size_t capacity_;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace sampan
