// The base of Python's Tensor, and its exchange with NumPy. It is a plain CPython type, since
// pybind11's registry of instances would cost as much as a small op.

#include <pybind11/numpy.h>

#include <algorithm>

#include "engine/autograd/backward.h"
#include "engine/ops/copy.h"
#include "engine/runtime/runtime.h"
#include "python/bindings/casters.h"
#include "python/bindings/interpreter.h"

namespace sampan::python {
namespace {

struct TensorObject {
  PyObject base;
  Tensor tensor;
};

// These live as long as the process.
PyTypeObject* base_class = nullptr;
PyTypeObject* tensor_class = nullptr;
py::handle operand_converter;
py::handle dtype_objects;

PyObject* allocate(PyTypeObject* type, Tensor tensor) {
  PyObject* object = type->tp_alloc(type, 0);
  if (object != nullptr)
    new (&reinterpret_cast<TensorObject*>(object)->tensor) Tensor(std::move(tensor));
  return object;
}

/// `Class(tensor, ...)` shares the tensor's elements, but not its history.
PyObject* construct(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  const Tensor* source =
      PyTuple_GET_SIZE(arguments) > 0 ? unwrap(PyTuple_GET_ITEM(arguments, 0)) : nullptr;
  if (source != nullptr) return allocate(type, source->detach());
  py::set_error(PyExc_TypeError,
                "make a tensor with to_tensor, and a parameter with create_parameter");
  return nullptr;
}

void destroy(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  reinterpret_cast<TensorObject*>(object)->tensor.~Tensor();
  type->tp_free(object);
  Py_DECREF(type);
}

int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  return visit_hooks(reinterpret_cast<TensorObject*>(object)->tensor, visit, arg);
}

/// A Python property would cost half as much as a small op.
template <auto Read>
PyObject* get_attribute(PyObject* object, void* /*closure*/) {
  return Read(reinterpret_cast<TensorObject*>(object)->tensor);
}

PyObject* shape_of(const Tensor& x) {
  PyObject* sizes = PyList_New(std::ssize(x.shape()));
  for (Py_ssize_t axis = 0; sizes != nullptr && axis < std::ssize(x.shape()); ++axis) {
    PyObject* size = PyLong_FromLongLong(x.shape()[axis]);
    PyList_SET_ITEM(sizes, axis, size);
    if (size == nullptr) Py_CLEAR(sizes);
  }
  return sizes;
}

PyObject* rank_of(const Tensor& x) { return PyLong_FromSize_t(x.rank()); }
PyObject* count_of(const Tensor& x) { return PyLong_FromLongLong(x.count()); }
PyObject* dtype_of(const Tensor& x) {
  return PySequence_GetItem(dtype_objects.ptr(), static_cast<Py_ssize_t>(x.dtype()));
}

/// NumPy's type number for each DType. It has no bfloat16.
constexpr std::array<int, kDTypeCount> kNumPyTypes{0, 2, 1, 3, 5, 7, 23, -1, 11, 12};

Tensor from_numpy(const py::array& values) {
  const auto* found = std::ranges::find(kNumPyTypes, values.dtype().normalized_num());
  if (found == kNumPyTypes.end() || values.dtype().byteorder() == '>') {
    fail<TypeError>("to_tensor: no tensor can hold ", std::string(py::str(values.dtype())),
                    " values");
  }
  const py::array dense = py::array::ensure(values, py::array::c_style);
  if (!dense) throw std::bad_alloc();
  const Shape shape(std::span<const Dim>(dense.shape(), dense.ndim()));
  std::optional<ReleasedInterpreter> released;
  if (dense.nbytes() >= kLongCopyBytes) released.emplace();
  return from_host(static_cast<DType>(found - kNumPyTypes.begin()), shape, dense.data());
}

py::array to_numpy(const Tensor& tensor, bool decides_a_shape) {
  const int type = kNumPyTypes[static_cast<std::size_t>(tensor.dtype())];
  if (type < 0) fail<TypeError>("NumPy has no ", tensor.dtype());
  py::array values(py::dtype(type), std::vector<Dim>(tensor.shape().begin(), tensor.shape().end()));
  to_host(tensor, values.mutable_data(),
          decides_a_shape ? FlushReason::DataDependentShape : FlushReason::ValueRead);
  return values;
}

/// Makes `target` the same tensor as `source`, for a parameter that changes its type or device.
void rebind(py::handle target, const Tensor& source) {
  if (unwrap(target) == nullptr) fail<TypeError>("expected a Tensor");
  // A leaf's node holds its hook.
  if (is_leaf(*unwrap(target)) && !source.state().producer) {
    source.state().producer = unwrap(target)->state().producer;
  }
  *unwrap(target) = source;
}

/// Unlike `rebind`, the leaf stays the same one to the histories that lead to it.
void share_elements(const Tensor& leaf, const Tensor& source) {
  as_op("data", {"tensor", "values"}, std::array{leaf, source}, [&] {
    if (!is_leaf(leaf)) fail("only a leaf's elements can be replaced");
    if (leaf.shape() != source.shape() || leaf.dtype() != source.dtype() ||
        leaf.device() != source.device()) {
      fail("the shape, the type and the device must stay as they are");
    }
  });
  const Tensor values = source.layout().same_strides(leaf.layout())
                            ? source
                            : copy(source.detach(), leaf.dtype(), leaf.layout().order());
  leaf.state().storage = values.storage();
  leaf.state().layout = values.layout();
  leaf.state().base = {};
}

}  // namespace

Tensor* unwrap(py::handle object) {
  const bool is_tensor =
      Py_TYPE(object.ptr()) == tensor_class || PyObject_TypeCheck(object.ptr(), base_class) != 0;
  return is_tensor ? &reinterpret_cast<TensorObject*>(object.ptr())->tensor : nullptr;
}

py::object wrap(Tensor tensor) {
  if (!tensor.defined()) return py::none();
  PyObject* object = allocate(tensor_class, std::move(tensor));
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

Value to_value(py::handle object) {
  if (const Tensor* tensor = unwrap(object)) return *tensor;
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (!PyLong_Check(object.ptr())) return to_value(operand_converter(object));
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) fail("an integer operand must fit in int64; give a larger one as a float");
  return number;
}

void bind_tensor(py::module_& module) {
  static std::array<PyGetSetDef, 5> attributes{
      {{"shape", get_attribute<shape_of>, nullptr, "The size of each axis.", nullptr},
       {"ndim", get_attribute<rank_of>, nullptr, "The number of axes.", nullptr},
       {"size", get_attribute<count_of>, nullptr, "The number of elements.", nullptr},
       {"dtype", get_attribute<dtype_of>, nullptr, "The type of the elements.", nullptr},
       {}}};
  static std::array<PyType_Slot, 5> slots{{{Py_tp_getset, attributes.data()},
                                           {Py_tp_new, reinterpret_cast<void*>(construct)},
                                           {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                           {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                           {0, nullptr}}};
  static PyType_Spec spec{"sampan._engine.TensorBase", sizeof(TensorObject), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  tensor_class = base_class = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (base_class == nullptr) throw py::error_already_set();
  module.attr("TensorBase") = py::handle(reinterpret_cast<PyObject*>(base_class));
  module.def("register_tensor_class", [](py::type type, py::function converter, py::tuple dtypes) {
    dtype_objects = dtypes.release();
    tensor_class = reinterpret_cast<PyTypeObject*>(type.release().ptr());
    operand_converter = converter.release();
  });

  module.def("from_numpy", from_numpy);
  module.def("to_numpy", to_numpy);
  module.def("rebind", rebind);
  module.def("share_elements", share_elements);
  module.def("shape", [](const Tensor& x) { return x.shape(); });
  module.def("strides", [](const Tensor& x) { return x.layout().strides; });
  module.def("offset", [](const Tensor& x) { return x.layout().offset; });
  module.def("dtype_index", [](const Tensor& x) { return static_cast<int>(x.dtype()); });
  module.def("size_in_bytes", [](const Tensor& x) { return x.layout().bytes(); });
  module.def("is_contiguous", [](const Tensor& x) { return x.layout().is_contiguous(); });
  module.def("detach", [](const Tensor& x) { return x.detach(); });

  module.def("requires_gradient", requires_gradient);
  module.def("set_requires_gradient", set_requires_gradient);
  module.def("is_leaf", is_leaf);
  module.def("gradients_enabled", [] { return gradients_enabled(); });
  module.def("enable_gradients", [](bool on) { return std::exchange(gradients_enabled(), on); });
  module.def("backward", [](const Tensor& root, const std::optional<Tensor>& seed, bool retain) {
    backward(root, seed.value_or(Tensor()), {.retain_graph = retain});
  });
  module.def("gradient_of", gradient_of);
  module.def("set_gradient", [](const Tensor& leaf, const std::optional<Tensor>& gradient) {
    set_gradient(leaf, gradient.value_or(Tensor()));
  });
  module.def("clear_gradients", [](const std::vector<Tensor>& leaves, bool to_zero) {
    for (const Tensor& leaf : leaves) clear_gradient(leaf, to_zero);
  });
}

}  // namespace sampan::python
