// Choosing a device, moving tensors, and what is known of the GPU. Python names a device by whether
// it is the GPU.

#include <pybind11/stl/filesystem.h>

#include "engine/cuda/driver.h"
#include "engine/ops/copy.h"
#include "engine/runtime/devices.h"
#include "engine/runtime/engine.h"
#include "python/bindings/casters.h"
#include "python/bindings/interpreter.h"

namespace sampan::python {
namespace {

Device device_named(bool is_gpu) { return is_gpu ? Device::Gpu : Device::Cpu; }

/// Enters and leaves in C++, where Ctrl-C cannot come between the two halves.
struct DeviceScope {
  void enter() { previous.push_back(std::exchange(device_override(), device_named(is_gpu))); }
  void exit(const py::args& /*error*/) {
    if (previous.empty()) fail<RuntimeError>("the block is not open");
    device_override() = previous.back();
    previous.pop_back();
  }

  bool is_gpu;
  std::vector<std::optional<Device>> previous;
};

Tensor move(const Tensor& x, bool to_gpu) {
  // History is guarded by the interpreter's lock.
  std::optional<ReleasedInterpreter> released;
  if (x.layout().bytes() >= kLongCopyBytes && !requires_gradient(x)) released.emplace();
  return to_device(x, device_named(to_gpu));
}

void synchronize() {
  if (!cuda::has_context()) return;
  const ReleasedInterpreter released;
  gpu_backend().queue()->drain();
}

void bind_memory(py::module_& module) {
  // Asking about a GPU that is not in use must not start it.
  module.def("gpu_memory", [] {
    const MemoryStatistics bytes =
        cuda::has_context() ? gpu_backend().allocator().statistics() : MemoryStatistics{};
    return std::tuple(bytes.allocated, bytes.peak_allocated, bytes.cached + bytes.arena);
  });
  module.def("reset_gpu_peak", [] {
    if (cuda::has_context()) gpu_backend().allocator().reset_peak();
  });
  module.def("release_gpu_memory", [] {
    const auto lock = lock_engine();
    begin_slow_work();
    if (cuda::has_context()) gpu_backend().allocator().release_unused();
  });
  module.def("free_gpu_bytes", [] {
    using cuda::check;
    cuda::context();
    std::size_t free = 0;
    std::size_t total = 0;
    SAMPAN_CALL(Driver, cuMemGetInfo, &free, &total);
    const MemoryStatistics held = gpu_backend().allocator().statistics();
    return std::min(static_cast<std::int64_t>(free) + held.cached,
                    held.limit - held.allocated - held.arena);
  });
}

void bind_driver(py::module_& module) {
  module.def("count_gpus", cuda::count_gpus);
  module.def("require_usable_gpu", cuda::require_usable);
  module.def("select_gpu", cuda::select_gpu);
  module.def("selected_gpu", cuda::selected_gpu);
  module.def("has_gpu_context", cuda::has_context);
  module.def("gpu_properties", [](int ordinal) {
    const cuda::Properties gpu = cuda::properties_of(ordinal);
    return std::tuple(gpu.name, gpu.architecture / 10, gpu.architecture % 10, gpu.memory_bytes,
                      gpu.multiprocessors);
  });
  module.def("driver_version", [] {
    using cuda::check;
    int version = 0;
    SAMPAN_CALL(Driver, cuDriverGetVersion, &version);
    return version;
  });
  module.def("set_library_folders", cuda::set_library_folders);
  module.def("find_library", [](std::uint8_t index) {
    if (index > static_cast<std::uint8_t>(cuda::Library::Cudnn)) fail("there is no such library");
    return cuda::find_library(static_cast<cuda::Library>(index));
  });
}

}  // namespace

void bind_device(py::module_& module) {
  py::class_<DeviceScope>(module, "DeviceScope")
      .def(py::init<bool>())
      .def("__enter__", &DeviceScope::enter)
      .def("__exit__", &DeviceScope::exit);
  module.def("is_on_gpu", [](const Tensor& x) { return x.device() == Device::Gpu; });
  module.def("to_device", move);
  module.def("gpu_is_default", [] { return default_device() == Device::Gpu; });
  module.def("set_default_device", [](bool is_gpu) { set_default_device(device_named(is_gpu)); });
  module.def("on_falling_to_cpu", [](py::function function) {
    on_falling_to_cpu() = [kept = function.release()] {
      const py::gil_scoped_acquire gil;
      kept();
    };
  });
  module.def("synchronize", synchronize);
  bind_memory(module);
  bind_driver(module);
}

}  // namespace sampan::python
