// Sorts, scans and samplers.

#include "engine/ops/sample.h"
#include "engine/ops/scan.h"
#include "engine/ops/sort.h"
#include "python/bindings/casters.h"

namespace sampan::python {

void bind_ordering(py::module_& module) {
  module.def("argsort", argsort);
  module.def("searchsorted", searchsorted);

  module.def("cumsum", cumsum);
  module.def("cumprod", cumprod);
  module.def("logcumsumexp", logcumsumexp);
  module.def("running_argmax", running_argmax);
  module.def("running_argmin", running_argmin);

  module.def("bernoulli", bernoulli);
  module.def("poisson", poisson);
  module.def("standard_gamma", standard_gamma);
  module.def("binomial", binomial);
  module.def("multinomial_noise", multinomial_noise);
  module.def("randint", randint);
}

}  // namespace sampan::python
