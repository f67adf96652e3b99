#pragma once

// How the engine's types cross into Python and back.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "engine/ops/value.h"

namespace sampan::python {

namespace py = pybind11;

/// The tensor inside a Python object, or null if the object is something else.
Tensor* unwrap(py::handle object);
/// A new object of Python's Tensor class. An undefined tensor gives None.
py::object wrap(Tensor tensor);
/// Accepts tensors and numbers, and whatever Python's converter turns into one.
Value to_value(py::handle object);
/// Shows the garbage collector the hooks that only this handle keeps alive.
int visit_hooks(const Tensor& tensor, visitproc visit, void* arg);

/// The enumerator at the place of `name` among `names`.
template <class Choice, std::size_t Count>
Choice named(std::string_view name, const std::array<std::string_view, Count>& names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("there is no choice named ", name);
  return static_cast<Choice>(found - names.begin());
}

void bind_tensor(py::module_& module);
void bind_autograd(py::module_& module);
void bind_device(py::module_& module);
void bind_dlpack(py::module_& module);
void bind_ops(py::module_& module);
void bind_indexing(py::module_& module);
void bind_image_ops(py::module_& module);
void bind_losses(py::module_& module);
void bind_ordering(py::module_& module);
void bind_linalg(py::module_& module);
void bind_norm(py::module_& module);
void bind_auto_cast(py::module_& module);
void bind_runtime(py::module_& module);
void bind_profile(py::module_& module);
void bind_decode(py::module_& module);
void bind_transforms(py::module_& module);
void bind_pipeline(py::module_& module);
void bind_loading(py::module_& module);

}  // namespace sampan::python

namespace pybind11::detail {

/// None is refused. A function that allows it takes an optional.
template <>
struct type_caster<sampan::Tensor> {
  PYBIND11_TYPE_CASTER(sampan::Tensor, const_name("Tensor"));

  bool load(handle source, bool /*convert*/) {
    const sampan::Tensor* tensor = sampan::python::unwrap(source);
    if (tensor == nullptr) {
      sampan::fail<sampan::TypeError>("expected a Tensor but got ", Py_TYPE(source.ptr())->tp_name,
                                      "; convert data with to_tensor");
    }
    value = *tensor;
    return true;
  }
  static handle cast(sampan::Tensor tensor, return_value_policy /*policy*/, handle /*parent*/) {
    return sampan::python::wrap(std::move(tensor)).release();
  }
};

template <>
struct type_caster<sampan::Value> {
  PYBIND11_TYPE_CASTER(sampan::Value, const_name("Tensor | float"));

  bool load(handle source, bool /*convert*/) {
    value = sampan::python::to_value(source);
    return true;
  }
};

/// Python's dtype is an enumeration with the same values.
template <>
struct type_caster<sampan::DType> {
  PYBIND11_TYPE_CASTER(sampan::DType, const_name("DType"));

  bool load(handle source, bool /*convert*/) {
    const auto index = source.attr("_value_").cast<std::size_t>();
    value = static_cast<sampan::DType>(index);
    return index < sampan::kDTypeCount;
  }
};

template <>
struct type_caster<sampan::Shape> {
  PYBIND11_TYPE_CASTER(sampan::Shape, const_name("list[int]"));

  bool load(handle source, bool /*convert*/) {
    for (const handle item : source) {
      const Py_ssize_t number = PyNumber_AsSsize_t(item.ptr(), PyExc_ValueError);
      if (PyErr_Occurred() != nullptr) throw error_already_set();
      value.push_back(number);
    }
    return true;
  }
  static handle cast(const sampan::Shape& shape, return_value_policy /*policy*/,
                     handle /*parent*/) {
    list sizes(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) sizes[axis] = shape[axis];
    return sizes.release();
  }
};

}  // namespace pybind11::detail
