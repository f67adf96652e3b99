// The ops, with positional arguments only. Python adds the names, defaults and documentation.

#include <deque>

#include "engine/autograd/backward.h"
#include "engine/autograd/sparse_gradient.h"
#include "engine/ops/apply.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/convolution.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/loss.h"
#include "engine/ops/matmul.h"
#include "engine/ops/optimizer.h"
#include "engine/ops/pooling.h"
#include "engine/ops/random.h"
#include "engine/ops/reduce.h"
#include "engine/ops/softmax.h"
#include "engine/ops/view.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

using Optional = const std::optional<Tensor>&;

/// One function serves every elementwise op, whose record it has as `self`.
PyObject* call_elementwise(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  try {
    const auto& op = *static_cast<const ElementwiseOp*>(PyCapsule_GetPointer(self, nullptr));
    InlineVector<Value, 3> operands;
    for (PyObject* argument : std::span(arguments, count)) operands.push_back(to_value(argument));
    return wrap(op(std::span<const Value>(operands))).release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
  }
  return nullptr;
}

void bind_elementwise(py::module_& module) {
  static auto& definitions = *new std::deque<PyMethodDef>;
  for (const ElementwiseOp* op : elementwise_ops()) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): names are string literals.
    const char* name = op->op.name.data();
    const auto function = reinterpret_cast<void (*)()>(call_elementwise);
    definitions.push_back({name, reinterpret_cast<PyCFunction>(function), METH_FASTCALL, nullptr});
    module.attr(name) = py::reinterpret_steal<py::object>(
        PyCFunction_New(&definitions.back(), py::capsule(op).ptr()));
  }
}

void bind_movement(py::module_& module) {
  module.def("clone", sampan::clone);
  module.def("cast", sampan::cast);
  module.def("contiguous", contiguous);
  module.def("full", full);
  module.def("concat", [](const std::vector<Tensor>& parts, std::int64_t axis) {
    return concat(parts, axis);
  });
  module.def("assign", assign);
  module.def("reshape", reshape);
  module.def("flatten", flatten);
  module.def("transpose", transpose);
  module.def("swap_axes", swap_axes);
  module.def("squeeze", squeeze);
  module.def("unsqueeze", unsqueeze);
  module.def("broadcast_to", broadcast_to);
  module.def("slice", sampan::slice);
  module.def("select", sampan::select);
}

/// Errors name `op` and its input `x`, which may be the lines or volumes behind the planes.
template <auto kPool>
auto pool_as(std::string_view op, const Tensor& x, const Tensor& planes,
             const PoolingOptions& options) {
  return as_op(op, {"input"}, {&x, 1}, [&] { return kPool(planes, options); });
}

void bind_layers(py::module_& module) {
  py::class_<Window>(module, "Window").def(py::init<Pair, Pair, Pair, Pair, bool, bool>());
  py::class_<PoolingOptions>(module, "PoolingOptions").def(py::init<Window, Pair, bool, bool>());

  module.def("matmul", matmul);
  module.def("linear", [](const Tensor& x, const Tensor& weight, Optional bias) {
    return linear(x, weight, bias.value_or(Tensor()));
  });
  module.def("conv2d", [](const Tensor& x, const Tensor& weight, Optional bias,
                          const Window& window, std::int64_t groups) {
    return conv2d(x, weight, bias.value_or(Tensor()), window, groups);
  });
  module.def("max_pool2d", pool_as<max_pool2d>);
  module.def("avg_pool2d", pool_as<avg_pool2d>);
  module.def("batch_norm", [](const Tensor& x, const std::array<Tensor, 4>& state, bool training,
                              double momentum, double epsilon) {
    return batch_norm(x, {state[0], state[1], state[2], state[3]}, training, momentum, epsilon);
  });
  module.def("softmax", softmax);
  module.def("dropout", dropout);
  module.def("cross_entropy",
             [](const Tensor& logits, const Tensor& labels, Optional weight, std::int64_t ignored) {
               return cross_entropy(logits, labels, weight.value_or(Tensor()), ignored);
             });
  module.def("require_nonzero", require_nonzero);
  module.def("require_finite", require_finite);
  module.def("require_finite_gradients", [](const std::vector<Tensor>& parameters) {
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : parameters) {
      const Tensor& gradient = parameter.state().gradient;
      if (gradient.defined() && requires_gradient(parameter)) gradients.push_back(gradient);
    }
    require_finite_gradients(gradients);
  });
  module.def("require_finite_parameters", [](std::vector<Tensor> parameters) {
    std::erase_if(parameters,
                  [](const Tensor& parameter) { return !requires_gradient(parameter); });
    require_finite_parameters(parameters);
  });
}

UpdateRule rule_named(std::string_view name) {
  constexpr std::array<std::string_view, kUpdateRules> kNames{
      "sgd",  "momentum", "nesterov", "adam",     "amsgrad", "adamax",          "nadam", "radam",
      "lamb", "lars",     "adagrad",  "adadelta", "rmsprop", "centred_rmsprop", "asgd",  "rprop"};
  return named<UpdateRule>(name, kNames);
}

void bind_optimizer(py::module_& module) {
  py::class_<Hyperparameters>(module, "Hyperparameters")
      .def(py::init<double, double, double, double, double, double, double, double>())
      .def(py::init<double, double, double, double, double, double, double, double, double,
                    double>());
  py::class_<GradientLimits>(module, "GradientLimits").def(py::init<double, double, double>());
  module.def("gradient_norm", [](const std::vector<Tensor>& parameters) {
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : parameters) {
      const Tensor gradient = parameter.state().gradient;
      if (!gradient.defined()) continue;
      gradients.push_back(is_sparse(gradient) ? sum_by_row(gradient).sums : gradient);
    }
    const OnDevice beside(device_for(parameters));
    return joint_norm(gradients);
  });
  module.def("initial_state", [](std::string_view rule, const Tensor& parameter, Dim window) {
    return initial_state(rule_named(rule), parameter, window);
  });
  // Each entry is a parameter and its state. Those without a gradient are left alone. `norms` is
  // empty, or has one for each entry.
  module.def(
      "update_parameters",
      [](std::string_view rule, const Hyperparameters& hyperparameters,
         const std::vector<std::pair<Tensor, std::vector<Tensor>>>& entries,
         const std::vector<Tensor>& norms, const GradientLimits& limits, Optional unscale) {
        std::vector<Update> updates;
        for (std::size_t i = 0; i < entries.size(); ++i) {
          const auto& [parameter, state] = entries[i];
          const Tensor gradient = gradient_of(parameter);
          if (!gradient.defined()) continue;
          updates.push_back({parameter, gradient, state, norms.empty() ? Tensor() : norms.at(i)});
        }
        update_parameters(rule_named(rule), hyperparameters, updates, limits,
                          unscale.value_or(Tensor()));
      });
}

}  // namespace

void bind_ops(py::module_& module) {
  bind_elementwise(module);
  bind_movement(module);
  bind_layers(module);
  bind_optimizer(module);

  module.def("sum", sum);
  module.def("mean", mean);
  module.def("max", max);
  module.def("min", min);
  module.def("argmax", argmax);
  module.def("argmin", argmin);
  module.def("uniform", py::overload_cast<const Shape&, DType>(uniform));
  module.def("standard_normal", standard_normal);

  module.def("op_calls", [] {
    py::dict calls;
    for (const Op* op : all_ops()) calls[py::str(op->name)] = calls_of(*op);
    return calls;
  });
}

}  // namespace sampan::python
