// Decompositions, and the kernels of detection.

#include "engine/ops/linalg.h"
#include "engine/ops/regions.h"
#include "python/bindings/casters.h"

namespace sampan::python {

void bind_linalg(py::module_& module) {
  const auto listed = [](const Results& results) {
    return std::vector<Tensor>(results.begin(), results.end());
  };
  const auto with_basis = [&](const char* name,
                              Results (*decompose)(const Tensor&, linalg::Basis)) {
    module.def(name, [=](const Tensor& x, bool with_vectors, bool is_full) {
      const auto basis = is_full ? linalg::Basis::Full : linalg::Basis::Thin;
      return listed(decompose(x, with_vectors ? basis : linalg::Basis::None));
    });
  };
  with_basis("qr", linalg::qr);
  with_basis("svd", linalg::svd);
  with_basis("eigh", linalg::eigh);
  module.def("lu", [=](const Tensor& x) { return listed(linalg::lu(x)); });
  module.def("pivot_order", [=](const Tensor& pivots, Dim rows) {
    return listed(linalg::pivot_order(pivots, rows));
  });
  module.def("triangular_solve", linalg::triangular_solve);
  module.def("solve", linalg::solve);
  module.def("inverse", linalg::inverse);
  module.def("det", linalg::det);
  module.def("matrix_exp", linalg::matrix_exp);
  module.def("pinv", linalg::pinv);
  module.def("cholesky", linalg::cholesky);
  module.def("suppress", linalg::suppress);
  module.def("region_sum", region_sum);
  module.def("region_argmax", region_argmax);
}

}  // namespace sampan::python
