#pragma once

// What the kernels of every back end share.

#include <initializer_list>
#include <map>
#include <memory>
#include <string_view>

#include "engine/runtime/backend.h"

namespace sampan {

using KernelFactory = std::unique_ptr<Kernel> (*)(const Node& node);

/// A back end's kernels, by the names of their ops.
class KernelTable {
 public:
  void add(std::initializer_list<std::string_view> ops, KernelFactory factory);
  /// `elementwise` serves every elementwise op, copy and fused run. No factory sees a node whose
  /// results are all empty.
  [[nodiscard]] std::unique_ptr<Kernel> prepare(const Node& node, KernelFactory elementwise) const;
  [[nodiscard]] bool serves(const Op& op) const;

 private:
  std::map<std::string_view, KernelFactory> factories_;
};

template <class Concrete>
std::unique_ptr<Kernel> make(const Node& node) {
  return std::make_unique<Concrete>(node);
}

/// A kernel with one input and one output that converts and broadcasts.
std::unique_ptr<Kernel> make_copy(Device device, const Layout& from, const Layout& to);
void run_copy(const Kernel& copy, std::byte* from, std::byte* to, std::byte* scratch);

/// Lets a kernel be written for one form of its operands. `wanted` is the node with that form;
/// operands that differ from it pass through scratch space, as do those on a GPU that lack its
/// alignment. No such operand may be updated in place.
std::unique_ptr<Kernel> stage(Device device, const Node& node, const Node& wanted,
                              KernelFactory factory);
Node with_form(Node node, Layout (*form)(const Layout&));

/// Copies each part into its place.
std::unique_ptr<Kernel> make_concat(Device device, const Node& node);

template <class T>
T* scratch_at(const Arguments& arguments, std::int64_t offset) {
  return reinterpret_cast<T*>(arguments.scratch + offset);
}

template <class T>
constexpr std::int64_t bytes_of(std::int64_t count) {
  return count * static_cast<std::int64_t>(sizeof(T));
}

}  // namespace sampan
