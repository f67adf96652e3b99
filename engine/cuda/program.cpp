#include "engine/cuda/program.h"

#include <array>
#include <cstdlib>
#include <limits>
#include <unordered_map>

#include "engine/core/error.h"
#include "engine/cuda/compiler.h"
#include "engine/cuda/driver.h"

namespace sampan::cuda {

struct Program::Module {
  std::string name;
  int threads = 0;
  std::shared_future<std::string> code;
  CUfunction function = nullptr;
};

Program::Program(std::string_view header, std::string_view function, int threads,
                 std::string_view generated, int blocks_per_multiprocessor) {
  // Kept for good, since a captured graph may still use one. The engine lock guards them.
  static auto& modules = *new std::unordered_map<std::string, Module>;
  [[maybe_unused]] static const int is_registered = std::atexit([] {
    // After an error some may never have been launched, and NVRTC must not be unloaded under them.
    for (const auto& [source, module] : modules) {
      if (module.code.valid()) module.code.wait();
    }
  });
  const std::string name = text("sampan_", function.substr(0, function.find('<')));
  const std::string source =
      text("#include \"engine/cuda/kernels/", header, "\"\nnamespace sampan::cuda {\n", generated,
           "\nSAMPAN_KERNEL(", name, ", ", threads, ", ", blocks_per_multiprocessor, ", ", function,
           ")\n}\n");
  module_ = &modules[source];
  if (module_->threads != 0) return;
  *module_ = {name, threads, compile(source, context().properties.architecture)};
}

void Program::launch(Grid grid, const void* parameters, std::size_t bytes) const {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  if (grid.x > std::numeric_limits<std::int32_t>::max() || std::max(grid.y, grid.z) > 65535) {
    fail("the operands are too large for the GPU's kernel");
  }
  CUstream stream = context().stream;
  if (module_->function == nullptr) {
    CUmodule loaded = nullptr;
    SAMPAN_CALL(Driver, cuModuleLoadData, &loaded, module_->code.get().data());
    SAMPAN_CALL(Driver, cuModuleGetFunction, &module_->function, loaded, module_->name.c_str());
    module_->code = {};
  }
  std::array<void*, 5> packed{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<void*>(parameters),
                              CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  SAMPAN_CALL(Driver, cuLaunchKernel, module_->function, grid.x, grid.y, grid.z, module_->threads,
              1, 1, 0, stream, nullptr, packed.data());
}

std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kNames{
      "Flag",  "unsigned char", "signed char", "short", "int",
      "Index", "Half",          "BFloat",      "float", "double"};
  return kNames[static_cast<std::size_t>(dtype)];
}

}  // namespace sampan::cuda
