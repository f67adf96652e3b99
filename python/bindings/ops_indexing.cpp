// Indexing, and the ops that pick, place and pad.

#include <algorithm>

#include "engine/autograd/sparse_gradient.h"
#include "engine/ops/copy.h"
#include "engine/ops/gather.h"
#include "engine/ops/pad.h"
#include "engine/ops/scatter.h"
#include "engine/ops/view.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

bool is_basic(py::handle item) {
  PyObject* object = item.ptr();
  return PyLong_CheckExact(object) || PySlice_Check(object) || object == Py_None ||
         object == Py_Ellipsis;
}

Tensor sliced(const Tensor& x, std::int64_t axis, py::handle item) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(item.ptr(), &start, &stop, &step) != 0) {
    if (PyErr_ExceptionMatches(PyExc_ValueError) == 0) throw py::error_already_set();
    // The op words the refusal of a step of zero.
    PyErr_Clear();
    step = 0;
  }
  return start == 0 && stop >= x.size(axis) && step == 1 ? x : slice(x, axis, start, stop, step);
}

/// Applies integers, slices, None and `...`. With any other item, the result is undefined.
Tensor basic_index(const Tensor& x, const py::tuple& items) {
  if (!std::all_of(items.begin(), items.end(), is_basic)) return {};
  const auto count_of = [&](PyObject* wanted) {
    return std::count_if(items.begin(), items.end(),
                         [&](py::handle item) { return item.ptr() == wanted; });
  };
  const std::int64_t used = std::ssize(items) - count_of(Py_None) - count_of(Py_Ellipsis);
  const std::int64_t spare = std::ssize(x.shape()) - used;
  as_op("index", {"x"}, {&x, 1}, [&] {
    if (spare < 0) fail<IndexError>("there are ", used, " indices for ", x.rank(), " axes");
    if (count_of(Py_Ellipsis) > 1) fail<IndexError>("there may be only one `...`");
  });
  Tensor view = x;
  std::int64_t axis = 0;
  for (const py::handle item : items) {
    if (item.ptr() == Py_Ellipsis) {
      axis += spare;
    } else if (item.is_none()) {
      view = unsqueeze(view, axis++);
    } else if (PySlice_Check(item.ptr())) {
      view = sliced(view, axis++, item);
    } else {
      view = select(view, axis, PyNumber_AsSsize_t(item.ptr(), nullptr));
    }
  }
  return &view.state() == &x.state() ? squeeze(x, {}) : view;
}

Combine combine_named(std::string_view name) {
  return named<Combine, 5>(name, {"assign", "add", "mul", "amax", "amin"});
}

/// For a sparse gradient: the row of each term, and that row's whole gradient.
std::optional<std::pair<Tensor, Tensor>> row_gradients(const Tensor& table) {
  const Tensor gradient = table.state().gradient;
  if (!is_sparse(gradient)) return std::nullopt;
  const RowSums summed = sum_by_row(gradient);
  return std::pair(summed.rows, take(summed.sums, summed.places, 0));
}

}  // namespace

void bind_indexing(py::module_& module) {
  module.def("basic_index", basic_index);
  module.def("iota", iota);
  module.def("split", split);
  module.def("unbind", unbind);
  module.def("restride", restride);
  module.def("reinterpret", reinterpret);
  module.def("may_overlap", [](const Tensor& x) { return may_overlap(x.layout()); });
  module.def("shares_storage",
             [](const Tensor& x, const Tensor& y) { return x.storage() == y.storage(); });
  module.def("take", take, py::arg(), py::arg(), py::arg(), py::arg("wraps") = true);
  module.def("take_along_axis", [](const Tensor& x, const Tensor& index, std::int64_t axis) {
    return take_along_axis(x, index, axis);
  });
  module.def("scatter", [](const Tensor& x, const Tensor& index, const Value& values,
                           std::int64_t axis, std::string_view combine) {
    return scatter(x, index, values, axis, combine_named(combine));
  });
  module.def("scatter_into", [](const Tensor& x, const Tensor& index, const Value& values,
                                std::int64_t axis, std::string_view combine) {
    scatter_into(x, index, values, axis, combine_named(combine));
  });
  module.def("scatter_update", scatter_update);
  module.def("take_rows_sparsely", take_rows_sparsely);
  module.def("row_gradients", row_gradients);
  module.def("has_cleared_gradient", [](const Tensor& x) { return x.state().gradient_is_zero; });
  module.def("pad", [](const Tensor& x, const Shape& before, const Shape& after,
                       std::string_view mode, const Value& value) {
    return pad(x, before, after,
               named<PadMode, 4>(mode, {"constant", "reflect", "replicate", "circular"}), value);
  });
}

}  // namespace sampan::python
