#include "engine/cuda/kernels/softmax.h"

#include "engine/cuda/row_program.h"
#include "engine/ops/softmax.h"

namespace sampan::cuda {
namespace {

/// Serves the op and its gradient, with the axis innermost in every operand.
class Softmax : public Kernel {
 public:
  explicit Softmax(const Node& node)
      : program_("softmax.cuh", node.op->name, node.inputs[0].layout,
                 unpack<SoftmaxOptions>(node.attributes).axis),
        is_logarithm_(unpack<SoftmaxOptions>(node.attributes).is_logarithm != 0) {}

  void run(const Arguments& arguments) const override {
    program_.launch(SoftmaxParameters{.rows = program_.rows(arguments.operands[0]),
                                      .forward_result = arguments.input<std::byte>(1),
                                      .result = arguments.output<std::byte>(0),
                                      .is_logarithm = is_logarithm_});
  }

 private:
  RowProgram program_;
  bool is_logarithm_;
};

const Registration softmaxes({"softmax", "softmax_grad"}, [](const Node& node) {
  Node wanted = node;
  Layout& form = wanted.outputs[0].layout;
  Axes order = form.order();
  auto* const axis = std::ranges::find(order, unpack<SoftmaxOptions>(node.attributes).axis);
  std::rotate(axis, axis + 1, order.end());
  form = Layout::dense(form.dtype, form.shape, order);
  for (Operand& input : wanted.inputs) input.layout = form;
  return stage(node, wanted, make<Softmax>);
});

}  // namespace
}  // namespace sampan::cuda
