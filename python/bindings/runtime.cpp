#include "engine/runtime/runtime.h"

#include <unistd.h>

#include "engine/core/random.h"
#include "engine/cpu/threads.h"
#include "engine/graph/dispatch.h"
#include "engine/ops/history.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/step.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

using py::literals::operator""_a;

py::dict counters_by_name() {
  const Counters values = counters();
  py::dict flushes;
  for (std::size_t i = 0; i < kFlushReasonNames.size(); ++i) {
    flushes[py::str(kFlushReasonNames[i])] = values.flushes[i];
  }
  return py::dict("plan_hits"_a = values.plan_hits, "plan_misses"_a = values.plan_misses,
                  "planning_seconds"_a = values.planning_seconds, "flushes"_a = flushes,
                  "replays"_a = values.replays, "cached_plans"_a = values.cached_plans,
                  "cached_kernels"_a = values.cached_kernels);
}

py::dict memory_by_name() {
  const MemoryStatistics values = backend(default_device()).allocator().statistics();
  return py::dict("allocated"_a = values.allocated, "peak_allocated"_a = values.peak_allocated,
                  "cached"_a = values.cached, "arena"_a = values.arena, "limit"_a = values.limit);
}

/// call_in_layer(path, function, arguments, keywords). It is plain CPython, since a network makes
/// a hundred such calls in a step.
PyObject* call_in_layer(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 4 || !PyTuple_Check(arguments[2]) || !PyDict_Check(arguments[3])) {
    return PyErr_Format(PyExc_TypeError, "expected a path, a function, a tuple and a dict");
  }
  Py_ssize_t size = 0;
  const char* path = PyUnicode_AsUTF8AndSize(arguments[0], &size);
  if (path == nullptr) return nullptr;
  const Scoped layer(current_layer(), intern_layer_name(std::string_view(path, size)));
  return PyObject_Call(arguments[1], arguments[2], arguments[3]);
}

std::string name_among(const py::iterable& pairs, const Storage& storage) {
  for (const py::handle pair : pairs) {
    const auto [name, value] = pair.cast<std::pair<std::string, py::object>>();
    const Tensor* tensor = unwrap(value);
    if (tensor != nullptr && tensor->storage().get() == &storage) return name;
  }
  return {};
}

// Python's `with` blocks enter and leave in C++, because Ctrl-C can land between any two lines of
// Python, and would leave a step open or a switch flipped.

struct StepScope {
  StepScope(bool atomic, bool updates_last, bool may_lag)
      : atomic(atomic), updates_last(updates_last), may_lag(may_lag) {}
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;

  void enter() { open.push_back(std::make_unique<Step>(atomic, updates_last)); }

  static void exit(py::handle self, py::handle /*type*/, py::handle error, py::handle /*trace*/) {
    auto& scope = self.cast<StepScope&>();
    if (scope.open.empty()) fail<RuntimeError>("the step is not open");
    std::unique_ptr<Step> step = std::move(scope.open.back());
    scope.open.pop_back();
    if (error.is_none()) {
      explaining(self, *step, [&] { step->finish(scope.may_lag); });
      if (step->lags()) scope.lagging = std::move(step);
    } else if (py::isinstance(error, PyExc_FloatingPointError)) {
      step->abandon();
      const auto message = py::str(error).cast<std::string>();
      if (const std::string longer = diagnosed(self, *step, message); longer != message) {
        error.attr("args") = py::make_tuple(longer);
      }
    }
  }

  static void settle(py::handle self) {
    const std::unique_ptr<Step> step = std::move(self.cast<StepScope&>().lagging);
    if (step) explaining(self, *step, [&] { step->settle(); });
  }

  static std::string diagnosed(py::handle self, const Step& step, const std::string& message) {
    const std::string cause = step.diagnose(
        [&](const Storage& storage) { return name_among(self.attr("_named_tensors")(), storage); });
    return cause.empty() ? message : message + '\n' + cause;
  }

  static void explaining(py::handle self, const Step& step, const std::function<void()>& action) {
    try {
      action();
    } catch (FloatingPointError& failure) {
      FloatingPointError explained(diagnosed(self, step, failure.what()));
      explained.settle(nullptr);
      throw std::move(explained);
    }
  }

  bool atomic;
  bool updates_last;
  bool may_lag;
  std::vector<std::unique_ptr<Step>> open;
  std::unique_ptr<Step> lagging;
};

struct SwitchScope {
  [[nodiscard]] bool& variable() const {
    return name == "gradients" ? gradients_enabled() : force_eager();
  }
  void enter() { previous.push_back(std::exchange(variable(), setting)); }
  void exit(const py::args& /*error*/) {
    if (previous.empty()) fail<RuntimeError>("the block is not open");
    variable() = previous.back();
    previous.pop_back();
  }

  std::string name;
  bool setting;
  std::vector<bool> previous;
};

void* release_interpreter() { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; }

/// At exit, Python before 3.14 ends a daemon thread here by unwinding its stack, which would abort
/// the process at the first destructor. The thread sleeps instead, as in later versions.
void reacquire_interpreter(void* state) {
  struct SleepIfUnwound {
    bool has_returned = false;
    ~SleepIfUnwound() {
      if (has_returned) return;
      while (true) pause();
    }
  } guard;
  PyEval_RestoreThread(static_cast<PyThreadState*>(state));
  guard.has_returned = true;
}

}  // namespace

void bind_runtime(py::module_& module) {
  blocking_hooks() = {.enter = release_interpreter, .leave = reacquire_interpreter};
  // A daemon thread may be in the middle of a kernel when the libraries are torn down.
  Py_AtExit([] { const std::scoped_lock wait_for_kernel(engine().mutex); });

  py::class_<StepScope>(module, "StepScope")
      .def(py::init<bool, bool, bool>())
      .def_property_readonly("lags",
                             [](const StepScope& scope) { return scope.lagging != nullptr; })
      .def("settle", &StepScope::settle)
      .def("__enter__", &StepScope::enter)
      .def("__exit__", &StepScope::exit);
  py::class_<SwitchScope>(module, "SwitchScope")
      .def(py::init<std::string, bool>())
      .def("__enter__", &SwitchScope::enter)
      .def("__exit__", &SwitchScope::exit);
  static std::array<PyMethodDef, 2> plain{
      {{"call_in_layer", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_in_layer)),
        METH_FASTCALL}}};
  if (PyModule_AddFunctions(module.ptr(), plain.data()) != 0) throw py::error_already_set();
  module.def("current_layer", [] { return current_layer() != nullptr ? *current_layer() : ""; });
  module.def("counters", counters_by_name);
  module.def("reset_counters", reset_counters);
  module.def("last_plan", last_plan);
  module.def("clear_caches", clear_caches);
  module.def("memory", memory_by_name);
  module.def("set_memory_limit",
             [](std::int64_t bytes) { backend(default_device()).allocator().set_limit(bytes); });
  module.def("thread_count", cpu::thread_count);
  module.def("set_thread_count", cpu::set_thread_count);

  const auto as_pair = [](RandomState state) { return std::pair(state.seed, state.counter); };
  module.def("random_state", [=] { return as_pair(random_state()); });
  module.def("next_random_state", [=] { return as_pair(next_random_state()); });
  module.def("set_random_state",
             [](std::uint64_t seed, std::uint64_t counter) { set_random_state({seed, counter}); });
}

}  // namespace sampan::python
