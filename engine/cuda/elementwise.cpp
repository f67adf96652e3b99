#include "engine/cuda/kernel.h"

namespace sampan::cuda {

std::unique_ptr<Kernel> make_elementwise(const Node& node) {
  fail<RuntimeError>(node.op->name, " has no kernel for this device");
}

}  // namespace sampan::cuda
