#include "engine/ops/labels.h"

#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/labels.h"

namespace sampan::cuda {
namespace {

class CheckLabels : public Kernel {
 public:
  explicit CheckLabels(const Node& node)
      : range_(unpack<LabelRange>(node.attributes)),
        count_(node.inputs[0].layout.count()),
        program_("labels.cuh", "check_labels", kThreads) {}

  void run(const Arguments& arguments) const override {
    program_.launch({ceil_divide(count_, Index{kThreads})},
                    LabelParameters{arguments.input<Index>(0), arguments.output<Index>(0), count_,
                                    range_.lowest, range_.highest, range_.excluded, range_.ignored,
                                    fault_slot(arguments)});
  }

 private:
  static constexpr int kThreads = 256;

  LabelRange range_;
  Index count_;
  Program program_;
};

const Registration labels({"check_labels"}, [](const Node& node) {
  return stage(node, with_form(node, contiguous), make<CheckLabels>);
});

}  // namespace
}  // namespace sampan::cuda
