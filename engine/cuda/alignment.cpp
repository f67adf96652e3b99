#include "engine/runtime/alignment.h"

#include "engine/core/error.h"
#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/alignment.h"

namespace sampan::cuda {
namespace {

template <class T>
class Alignment : public AlignmentKernel<T> {
 public:
  explicit Alignment(const Node& node)
      : AlignmentKernel<T>(node),
        program_("alignment.cuh", text("align<", type_name(node.inputs[0].layout.dtype), '>'),
                 128) {}

  void run(const Arguments& arguments) const override {
    program_.launch({this->sizes().samples},
                    AlignmentParameters<T>{this->operands(arguments), this->work(arguments),
                                           fault_slot(arguments), this->is_backward()});
  }

 private:
  Program program_;
};

std::unique_ptr<Kernel> make_alignment(const Node& node) {
  const bool is_double = node.inputs[0].layout.dtype == DType::Float64;
  return stage(node, with_form(node, contiguous),
               is_double ? make<Alignment<double>> : make<Alignment<float>>);
}

const Registration alignments({"ctc_loss", "ctc_loss_grad", "rnnt_loss", "rnnt_loss_grad"},
                              make_alignment);

}  // namespace
}  // namespace sampan::cuda
