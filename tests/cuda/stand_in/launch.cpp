// Modules, and launches of their kernels.

#include <dlfcn.h>

#include <cstring>
#include <limits>
#include <vector>

#include "tests/cuda/stand_in/blocks.h"
#include "tests/cuda/stand_in/driver.h"

using namespace stand_in;

CUresult cuModuleLoadData(CUmodule* module, const void* code) {
  return call([&] {
    void* library = dlopen(library_for(static_cast<const char*>(code)).c_str(), RTLD_NOW);
    if (library == nullptr) throw Error(CUDA_ERROR_INVALID_IMAGE, dlerror());
    *module = static_cast<CUmodule>(dlsym(library, "stand_in_module"));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&] {
    require(std::strcmp(reinterpret_cast<const Module*>(module)->name, name) == 0,
            "the module has no such kernel", CUDA_ERROR_NOT_FOUND);
    *function = reinterpret_cast<CUfunction>(module);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return call([&] {
    const auto* module = reinterpret_cast<const Module*>(function);
    require(grid_x > 0 && grid_y > 0 && grid_z > 0 && grid_y <= 65535 && grid_z <= 65535 &&
                grid_x <= std::numeric_limits<int>::max(),
            "no grid has this size");
    require(block_x > 0 && block_x <= std::min(module->most_threads, 1024U),
            "the kernel cannot have so many threads");
    require(block_y == 1 && block_z == 1 && shared_bytes == 0 && parameters == nullptr,
            "the stand-in has only rows of threads, static shared memory and packed parameters");
    require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
                extra[4] == CU_LAUNCH_PARAM_END,
            "the parameters need an address and a size");
    const std::size_t bytes = *static_cast<const std::size_t*>(extra[3]);
    if (bytes != module->parameter_bytes) {
      throw Error(CUDA_ERROR_INVALID_VALUE,
                  module->name + (" takes " + std::to_string(module->parameter_bytes) +
                                  " bytes of parameters, not " + std::to_string(bytes)));
    }
    const auto* first = static_cast<const std::byte*>(extra[1]);
    enqueue(stream, [=, packed = std::vector(first, first + bytes)] {
      run_blocks(*module, {grid_x, grid_y, grid_z}, block_x, packed.data());
    });
    count("launches");
  });
}
