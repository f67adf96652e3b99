// Transposed convolution and resampling.

#include "engine/ops/resampling.h"
#include "engine/ops/transposed_convolution.h"
#include "python/bindings/casters.h"

namespace sampan::python {

void bind_image_ops(py::module_& module) {
  module.def("conv2d_transpose", conv2d_transpose);
  using Tables = const std::array<Tensor, 2>&;
  module.def("resample2d", [](const Tensor& x, Tables rows, Tables columns) {
    return resample2d(x, {rows[0], rows[1]}, {columns[0], columns[1]});
  });
  // The op and its input are for errors.
  module.def("sweep", [](const std::string& op, const Tensor& x, const Window& window,
                         std::size_t axis, Dim input, Dim size) {
    const Sweep along =
        as_op(op, {"input"}, {&x, 1}, [&] { return sweep(window, axis % 2, input, size); });
    return std::tuple(along.output, along.pad_before, along.pad_after);
  });
}

}  // namespace sampan::python
