#pragma once

// What the kernels on cuBLASLt and cuDNN share.

#include <vector>

#include "engine/cuda/kernel.h"

namespace sampan::cuda {

/// A library has no way to do a node with operands of this form. It may have for another.
struct Refusal : RuntimeError {
  using RuntimeError::RuntimeError;
};

/// Stages the node in the first of `forms` that the factory does not refuse.
inline std::unique_ptr<Kernel> stage_first(const Node& node, const std::vector<Node>& forms,
                                           KernelFactory factory) {
  for (std::size_t i = 0;; ++i) {
    try {
      return stage(node, forms[i], factory);
    } catch (const Refusal&) {
      if (i + 1 == forms.size()) throw;
    }
  }
}

/// A form with every operand in this type.
inline Node with_type(Node node, DType dtype) {
  for (Operand& input : node.inputs) input.layout.dtype = dtype;
  node.outputs[0].layout.dtype = dtype;
  return node;
}

/// A kernel whose scratch space is a library's workspace.
class VendorKernel : public Kernel {
 protected:
  void reserve_workspace(std::int64_t bytes) {
    if (bytes > 0) reserve_scratch(bytes + kWorkspaceAlignment);
  }

  [[nodiscard]] void* workspace(const Arguments& arguments) const {
    if (scratch_bytes() == 0) return nullptr;
    return arguments.scratch + -on_device(arguments.scratch) % kWorkspaceAlignment;
  }

 private:
  static constexpr int kWorkspaceAlignment = 256;
};

}  // namespace sampan::cuda
