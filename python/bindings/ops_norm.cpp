// Layer, RMS and group norm.

#include "engine/ops/sample_norm.h"
#include "python/bindings/casters.h"

namespace sampan::python {

void bind_norm(py::module_& module) {
  using Optional = const std::optional<Tensor>&;
  module.def("layer_norm", [](const Tensor& x, const Shape& shape, Optional weight, Optional bias,
                              double epsilon, bool subtracts_mean) {
    return layer_norm(x, shape, weight.value_or(Tensor()), bias.value_or(Tensor()), epsilon,
                      subtracts_mean);
  });
  module.def("group_norm", [](const Tensor& x, std::int64_t groups, Optional weight, Optional bias,
                              double epsilon) {
    return group_norm(x, groups, weight.value_or(Tensor()), bias.value_or(Tensor()), epsilon);
  });
}

}  // namespace sampan::python
