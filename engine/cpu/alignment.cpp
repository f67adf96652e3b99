#include "engine/runtime/alignment.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {
namespace {

struct OneThread {
  static constexpr Dim first = 0;
  static constexpr Dim size = 1;
  static void meet() {}
};

template <class T>
class Alignment : public AlignmentKernel<T> {
 public:
  explicit Alignment(const Node& node) : AlignmentKernel<T>(node) {}

  void run(const Arguments& arguments) const override {
    const lattice::Operands<T> operands = this->operands(arguments);
    const lattice::Work<T> work = this->work(arguments);
    const lattice::Sizes& sizes = this->sizes();
    parallel_for(sizes.samples, 32 * sizes.rows() * sizes.columns(), [&](Dim begin, Dim end, int) {
      for (Dim i = begin; i < end; ++i) {
        const lattice::Sample<T> sample(operands, i);
        if (this->is_backward()) {
          sample.backward(OneThread(), work);
          continue;
        }
        if (sample.problem() != lattice::kNone) {
          report_fault(arguments, i * lattice::kProblems + sample.problem());
        }
        sample.forward(OneThread(), work);
      }
    });
  }
};

const Registration alignments({"ctc_loss", "ctc_loss_grad", "rnnt_loss", "rnnt_loss_grad"},
                              [](const Node& node) {
                                return stage(node, with_form(node, contiguous),
                                             make_for_floats<Alignment>);
                              });

}  // namespace
}  // namespace sampan::cpu
