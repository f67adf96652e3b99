#include "engine/cuda/kernels/loss.h"

#include <algorithm>
#include <bit>

#include "engine/core/error.h"
#include "engine/cuda/kernel.h"

namespace sampan::cuda {
namespace {

/// A program in which a team of threads takes each row of logits.
class RowProgram {
 public:
  RowProgram(std::string_view function, const Layout& logits)
      : classes_(logits.shape.back()), rows_(logits.count() / classes_) {
    const Index vectors = ceil_divide(classes_ * size_of(logits.dtype), kVectorBytes);
    // Long rows get larger blocks: few are then open at once, and a second pass finds them
    // in the cache.
    const Index threads = vectors > 4096 ? 512 : 256;
    const bool fills_gpu = rows_ >= Index{16} * context().properties.multiprocessors;
    const Index wanted = std::bit_ceil<std::uint64_t>(ceil_divide(vectors, fills_gpu ? 4 : 1));
    const Index team = wanted > 128 ? threads : std::min<Index>(wanted, 32);
    team_bits_ = std::countr_zero<std::uint64_t>(team);
    blocks_ = ceil_divide(rows_ * team, threads);
    program_ = Program("loss.cuh", text(function, '<', type_name(logits.dtype), '>'), threads, {},
                       threads == 256 ? 3 : 1);
  }

  [[nodiscard]] LossRows rows(const Arguments& arguments, std::size_t logits) const {
    return {arguments.operands[logits], arguments.input<Index>(logits + 1), rows_, classes_,
            team_bits_};
  }

  template <class Parameters>
  void launch(const Parameters& parameters) const {
    program_.launch({blocks_}, parameters);
  }

 private:
  Index classes_;
  Index rows_;
  int team_bits_ = 0;
  Index blocks_ = 0;
  Program program_;
};

class CrossEntropy : public Kernel {
 public:
  explicit CrossEntropy(const Node& node)
      : program_("cross_entropy", node.inputs[0].layout), ignored_(node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    program_.launch(CrossEntropyParameters{.rows = program_.rows(arguments, 0),
                                           .class_weights = arguments.input<std::byte>(2),
                                           .ignored = ignored_,
                                           .losses = arguments.output<std::byte>(0),
                                           .weights = arguments.output<std::byte>(1),
                                           .normalizers = arguments.output<std::byte>(2),
                                           .fault = fault_slot(arguments)});
  }

 private:
  RowProgram program_;
  Index ignored_;
};

class CrossEntropyGradient : public Kernel {
 public:
  explicit CrossEntropyGradient(const Node& node)
      : program_("cross_entropy_gradient", node.inputs[1].layout),
        gradient_stride_(node.inputs[0].layout.is_broadcast() ? 0 : 1) {}

  void run(const Arguments& arguments) const override {
    program_.launch(CrossEntropyGradientParameters{.rows = program_.rows(arguments, 1),
                                                   .gradients = arguments.operands[0],
                                                   .gradient_stride = gradient_stride_,
                                                   .weights = arguments.operands[3],
                                                   .normalizers = arguments.operands[4],
                                                   .result = arguments.output<std::byte>(0)});
  }

 private:
  RowProgram program_;
  Index gradient_stride_;
};

const Registration forward({"cross_entropy"}, [](const Node& node) {
  Node wanted = with_form(node, contiguous);
  wanted.inputs[1].layout.dtype = DType::Int64;
  if (node.inputs.size() > 2) wanted.inputs[2].layout.dtype = node.outputs[1].layout.dtype;
  return stage(node, wanted, make<CrossEntropy>);
});

const Registration backward({"cross_entropy_grad"}, [](const Node& node) {
  Node wanted = with_form(node, contiguous);
  // The gradient of a sum or a mean is one number.
  const Layout& gradient = node.inputs[0].layout;
  if (gradient.same_strides(Layout::contiguous(gradient.dtype, {}).broadcast_to(gradient.shape)) &&
      gradient.dtype == node.inputs[1].layout.dtype) {
    wanted.inputs[0].layout = gradient;
  }
  wanted.inputs[0].layout.dtype = node.inputs[1].layout.dtype;
  wanted.inputs[2].layout.dtype = DType::Int64;
  return stage(node, wanted, make<CrossEntropyGradient>);
});

}  // namespace
}  // namespace sampan::cuda
