#pragma once

// What the CPU kernels share.

#include "engine/runtime/kernels.h"

namespace sampan::cpu {

/// Names the ops that a factory serves. Define one as a constant beside the kernel.
struct Registration {
  Registration(std::initializer_list<std::string_view> ops, KernelFactory factory) noexcept;
};

/// Picks the instance for the type of the first input, float32 or float64.
template <template <class> class Concrete>
std::unique_ptr<Kernel> make_for_floats(const Node& node) {
  const bool is_double = node.inputs[0].layout.dtype == DType::Float64;
  return is_double ? make<Concrete<double>>(node) : make<Concrete<float>>(node);
}

/// Serves every elementwise op, copy and fused run.
std::unique_ptr<Kernel> make_elementwise(const Node& node);

inline std::unique_ptr<Kernel> stage(const Node& node, const Node& wanted, KernelFactory factory) {
  return stage(Device::Cpu, node, wanted, factory);
}

/// Forms for `stage`. All of them widen half-precision values to float32.
Layout widened(const Layout& layout);
Layout contiguous(const Layout& layout);
/// Leaves operands with fewer than two axes contiguous.
Layout channels_last(const Layout& layout);

/// Raises the fault flag, unless it is up already. Any thread may call it.
void report_fault(const Arguments& arguments, std::int64_t value);

}  // namespace sampan::cpu
