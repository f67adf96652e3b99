#include "engine/cuda/kernels/loss.h"

#include "engine/cuda/row_program.h"

namespace sampan::cuda {
namespace {

class CrossEntropy : public Kernel {
 public:
  explicit CrossEntropy(const Node& node)
      : program_("loss.cuh", "cross_entropy", node.inputs[0].layout,
                 node.inputs[0].layout.rank() - 1),
        ignored_(node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    program_.launch(CrossEntropyParameters{
        .rows = program_.rows(arguments.operands[0], arguments.input<Index>(1)),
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
      : program_("loss.cuh", "cross_entropy_gradient", node.inputs[1].layout,
                 node.inputs[1].layout.rank() - 1),
        gradient_stride_(node.inputs[0].layout.is_broadcast() ? 0 : 1) {}

  void run(const Arguments& arguments) const override {
    program_.launch(CrossEntropyGradientParameters{
        .rows = program_.rows(arguments.operands[1], arguments.input<Index>(2)),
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
