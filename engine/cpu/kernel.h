#pragma once

// What the CPU kernels share.

#include <initializer_list>
#include <memory>
#include <string_view>

#include "engine/runtime/backend.h"

namespace sampan::cpu {

using KernelFactory = std::unique_ptr<Kernel> (*)(const Node& node);

/// Names the ops that a factory serves. Define one as a constant beside the kernel.
struct Registration {
  Registration(std::initializer_list<std::string_view> ops, KernelFactory factory) noexcept;
};

template <class Concrete>
std::unique_ptr<Kernel> make(const Node& node) {
  return std::make_unique<Concrete>(node);
}

/// Picks the instance for the type of the first input, float32 or float64.
template <template <class> class Concrete>
std::unique_ptr<Kernel> make_for_floats(const Node& node) {
  const bool is_double = node.inputs[0].layout.dtype == DType::Float64;
  return is_double ? make<Concrete<double>>(node) : make<Concrete<float>>(node);
}

/// Serves every elementwise op, copy and fused run.
std::unique_ptr<Kernel> make_elementwise(const Node& node);
/// A kernel with one input and one output that converts and broadcasts.
std::unique_ptr<Kernel> make_copy(const Layout& from, const Layout& to);
void run_copy(const Kernel& copy, std::byte* from, std::byte* to, std::byte* scratch);

/// Lets a kernel be written for one form of its operands. `wanted` is the node with that form;
/// operands that differ from it pass through scratch space. No operand may be updated in place.
std::unique_ptr<Kernel> stage(const Node& node, const Node& wanted, KernelFactory factory);

/// Forms for `stage`. All of them widen half-precision values to float32.
Layout widened(const Layout& layout);
Layout contiguous(const Layout& layout);
/// Leaves operands with fewer than two axes contiguous.
Layout channels_last(const Layout& layout);
Node with_form(Node node, Layout (*form)(const Layout&));

/// Raises the fault flag, unless it is up already. Any thread may call it.
void report_fault(const Arguments& arguments, std::int64_t value);

template <class T>
T* scratch_at(const Arguments& arguments, std::int64_t offset) {
  return reinterpret_cast<T*>(arguments.scratch + offset);
}

template <class T>
constexpr std::int64_t bytes_of(std::int64_t count) {
  return count * static_cast<std::int64_t>(sizeof(T));
}

}  // namespace sampan::cpu
