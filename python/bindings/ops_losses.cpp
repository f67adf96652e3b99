// The losses that have kernels of their own, apart from cross-entropy.

#include "engine/ops/alignment.h"
#include "engine/ops/labels.h"
#include "engine/ops/loss.h"
#include "python/bindings/casters.h"

namespace sampan::python {

void bind_losses(py::module_& module) {
  module.def("weighted_mean", weighted_mean);
  module.def("check_labels", [](const Tensor& labels, std::int64_t lowest, std::int64_t highest,
                                std::int64_t excluded, std::int64_t ignored) {
    return check_labels(labels, {lowest, highest, excluded, ignored});
  });
  module.def("alignment_loss",
             [](bool is_ctc, const Tensor& scores, const Tensor& labels, const Tensor& frames,
                const Tensor& lengths, const Tensor& factors, std::int64_t blank) {
               return alignment_loss(is_ctc ? lattice::Kind::Ctc : lattice::Kind::Transducer,
                                     scores, labels, frames, lengths, factors, blank);
             });
}

}  // namespace sampan::python
