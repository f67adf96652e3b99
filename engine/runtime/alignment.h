#pragma once

#include "engine/ops/alignment.h"
#include "engine/runtime/kernels.h"

namespace sampan {

/// What the back ends' kernels for `alignment_loss` and its gradient share.
template <class T>
class AlignmentKernel : public Kernel {
 protected:
  explicit AlignmentKernel(const Node& node)
      : sizes_(lattice_sizes(node)), is_backward_(node.outputs.size() == 1) {
    if (is_backward_) after_ = reserve_scratch(node.inputs[5].layout.bytes());
  }

  [[nodiscard]] const lattice::Sizes& sizes() const { return sizes_; }
  [[nodiscard]] bool is_backward() const { return is_backward_; }

  [[nodiscard]] lattice::Operands<T> operands(const Arguments& arguments) const {
    return {sizes_, arguments.input<T>(0), arguments.input<std::int64_t>(1),
            arguments.input<std::int64_t>(2), arguments.input<std::int64_t>(3)};
  }

  [[nodiscard]] lattice::Work<T> work(const Arguments& arguments) const {
    if (!is_backward_) {
      return {.before = arguments.output<double>(1), .losses = arguments.output<T>(0)};
    }
    return {.before = reinterpret_cast<double*>(arguments.operands[5]),
            .after = scratch_at<double>(arguments, after_),
            .loss_gradients = arguments.input<T>(6),
            .factors = arguments.input<T>(4),
            .gradients = arguments.output<T>(0)};
  }

 private:
  lattice::Sizes sizes_;
  bool is_backward_;
  std::int64_t after_ = 0;
};

}  // namespace sampan
