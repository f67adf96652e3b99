#pragma once

// What the host's side of the CUDA kernels shares. `run` only launches, on `context().stream`: it
// may be captured, so it neither waits, copies from the host nor reads the device's memory.
// Neighbours in a plan may run at the same time, even two nodes that have one kernel.

#include "engine/cuda/driver.h"
#include "engine/cuda/kernels/types.h"
#include "engine/cuda/program.h"
#include "engine/runtime/kernels.h"

namespace sampan::cuda {

/// Names the ops that a factory serves. Define one as a constant beside the kernel.
struct Registration {
  Registration(std::initializer_list<std::string_view> ops, KernelFactory factory) noexcept;
};

/// Whether the op has a kernel.
bool serves(const Op& op);

/// Serves every elementwise op, copy and fused run.
std::unique_ptr<Kernel> make_elementwise(const Node& node);

inline std::unique_ptr<Kernel> stage(const Node& node, const Node& wanted, KernelFactory factory) {
  return stage(Device::Gpu, node, wanted, factory);
}

/// Forms for `stage`. They keep the type, and are aligned.
inline Layout contiguous(const Layout& layout) {
  return Layout::contiguous(layout.dtype, layout.shape);
}
inline Layout channels_last(const Layout& layout) {
  return layout.rank() < 2 ? contiguous(layout) : Layout::channels_last(layout.dtype, layout.shape);
}

/// For the device's `report_fault`.
inline FaultSlot fault_slot(const Arguments& arguments) {
  return {reinterpret_cast<Index*>(arguments.fault), static_cast<Index>(arguments.origin)};
}

/// Up to 4,096 counters for one launch, as `is_last_block` needs. They are zero, and must be left
/// so.
unsigned* borrow_counters(std::int64_t count);

}  // namespace sampan::cuda
