#include "engine/ops/autocast.h"

#include "engine/cpu/bfloat16.h"
#include "engine/ops/elementwise.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

/// A `with` block that is entered and left in C++, so that Ctrl-C cannot leave it half done.
struct AutoCastScope {
  void enter() {
    auto fresh = policy ? std::make_shared<AutoCast>(policy) : nullptr;
    previous.push_back(std::exchange(current_auto_cast(), std::move(fresh)));
  }
  void exit(const py::args& /*error*/) {
    if (previous.empty()) fail<RuntimeError>("the block is not open");
    current_auto_cast() = std::move(previous.back());
    previous.pop_back();
  }

  std::shared_ptr<CastPolicy> policy;
  std::vector<std::shared_ptr<AutoCast>> previous;
};

}  // namespace

void bind_auto_cast(py::module_& module) {
  py::class_<CastPolicy, std::shared_ptr<CastPolicy>>(module, "CastPolicy")
      .def(py::init([](decltype(CastPolicy::types) types, bool promotes, bool by_broadcast) {
        const Promotion promotion = by_broadcast ? Promotion::Always : Promotion::UnlessBroadcast;
        return CastPolicy{std::move(types), promotes ? promotion : Promotion::Never};
      }));
  py::class_<AutoCastScope>(module, "AutoCastScope")
      .def(py::init<std::shared_ptr<CastPolicy>>())
      .def("__enter__", &AutoCastScope::enter)
      .def("__exit__", &AutoCastScope::exit);
  module.def("auto_cast", auto_cast);
  module.def("auto_cast_dtype_index", []() -> std::optional<int> {
    if (!current_auto_cast()) return std::nullopt;
    for (const auto& [op, dtype] : current_auto_cast()->policy().types) {
      if (dtype != DType::Float32) return static_cast<int>(dtype);
    }
    return static_cast<int>(DType::Float32);
  });
  module.def("elementwise_ops", [] {
    std::vector<std::string_view> names;
    for (const ElementwiseOp* op : elementwise_ops()) names.push_back(op->op.name);
    return names;
  });
  module.def("cpu_has_bfloat16", cpu::has_native_bfloat16);
}

}  // namespace sampan::python
