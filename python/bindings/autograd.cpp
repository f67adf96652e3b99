// The backward pass, and the Python functions that it calls.

#include "engine/autograd/backward.h"
#include "engine/autograd/custom.h"
#include "engine/autograd/recompute.h"
#include "engine/ops/copy.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

using Optionals = std::vector<std::optional<Tensor>>;

std::vector<Tensor> undefined_for_none(const Optionals& optionals) {
  std::vector<Tensor> tensors;
  for (const std::optional<Tensor>& each : optionals) tensors.push_back(each.value_or(Tensor()));
  return tensors;
}

/// A reference that the engine may copy and drop without the interpreter's lock.
std::shared_ptr<PyObject> held(py::object object) {
  return {object.release().ptr(), [](PyObject* last) {
            if (Py_IsInitialized() == 0) return;
            const PyGILState_STATE state = PyGILState_Ensure();
            Py_DECREF(last);
            PyGILState_Release(state);
          }};
}

struct PythonHook : GradientHook {
  explicit PythonHook(py::object function) : function(held(std::move(function))) {}

  [[nodiscard]] Tensor run(Tensor gradient, bool accumulates) const override {
    return py::handle(function.get())(std::move(gradient), accumulates).cast<Tensor>();
  }

  std::shared_ptr<PyObject> function;
};

PyObject* function_of(const GradientHook& hook) {
  return static_cast<const PythonHook&>(hook).function.get();
}

/// The function that sees the tensor's gradient. It becomes `fresh` if there is none yet.
py::object gradient_hook(const Tensor& tensor, py::object fresh) {
  std::shared_ptr<GradientHook>& hook = hook_of(tensor);
  if (!hook) hook = std::make_shared<PythonHook>(std::move(fresh));
  return py::reinterpret_borrow<py::object>(function_of(*hook));
}

void record_py_layer(const std::string& name, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& results,
                     const std::vector<std::tuple<Tensor, std::int64_t, bool>>& saved,
                     py::object rule) {
  std::vector<CustomSaved> kept;
  kept.reserve(saved.size());
  for (const auto& [tensor, result, is_intermediate] : saved) {
    kept.push_back({tensor, result, is_intermediate});
  }
  record_custom(name, inputs, results, kept, [rule = held(std::move(rule))](auto... arguments) {
    const py::object gradients = py::handle(rule.get())(std::move(arguments)...);
    return undefined_for_none(gradients.cast<Optionals>());
  });
}

/// A `with` block in which `pack(tensor)` gives a function that returns the tensor later.
struct PackerScope {
  explicit PackerScope(py::object pack)
      : packer([pack = held(std::move(pack))](const Tensor& tensor) -> Loader {
          return [load = held(py::handle(pack.get())(tensor)), device = tensor.device()] {
            return to_device(py::handle(load.get())().cast<Tensor>().detach(), device);
          };
        }) {}
  ~PackerScope() {
    if (current_packer() == &packer) current_packer() = nullptr;
  }
  PackerScope(const PackerScope&) = delete;
  PackerScope& operator=(const PackerScope&) = delete;

  void enter() { previous.push_back(std::exchange(current_packer(), &packer)); }
  void exit(const py::args& /*error*/) {
    if (previous.empty()) fail<RuntimeError>("the block is not open");
    current_packer() = previous.back();
    previous.pop_back();
  }

  Packer packer;
  std::vector<const Packer*> previous;
};

}  // namespace

int visit_hooks(const Tensor& tensor, visitproc visit, void* arg) {
  if (!tensor.is_only_handle() || tensor.state().producer.use_count() != 1) return 0;
  for (const std::shared_ptr<GradientHook>& hook : tensor.state().producer->hooks) {
    if (hook.use_count() == 1) Py_VISIT(function_of(*hook));
  }
  return 0;
}

void bind_autograd(py::module_& module) {
  module.def("backward_all",
             [](const std::vector<Tensor>& roots, const Optionals& seeds, bool retain_graph) {
               backward(roots, undefined_for_none(seeds), {.retain_graph = retain_graph});
             });
  module.def("gradients", [](const std::vector<Tensor>& roots, const Optionals& seeds,
                             const std::vector<Tensor>& inputs,
                             const std::vector<Tensor>& constants, bool retain, bool create) {
    return gradients(roots, undefined_for_none(seeds), inputs, constants, {retain, create});
  });
  module.def("gradient_hook", gradient_hook);
  module.def("record_py_layer", record_py_layer);
  module.def("recompute", [](const py::object& function, bool replays_random) {
    py::object result;
    recompute([&] { result = function(); }, [again = held(function)] { py::handle(again.get())(); },
              replays_random);
    return result;
  });
  module.def("storage_version", [](const Tensor& x) { return x.storage()->version; });
  module.def("storage_serial", [](const Tensor& x) { return x.storage()->serial; });
  module.def("next_storage_serial", [] { return Storage::next_serial.load(); });
  py::class_<PackerScope>(module, "PackerScope")
      .def(py::init<py::object>())
      .def("__enter__", &PackerScope::enter)
      .def("__exit__", &PackerScope::exit);
}

}  // namespace sampan::python
