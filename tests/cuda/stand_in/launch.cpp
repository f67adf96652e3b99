// Modules, and launches of their kernels.

#include <dlfcn.h>

#include <cstring>
#include <deque>
#include <limits>
#include <vector>

#include "tests/cuda/stand_in/blocks.h"
#include "tests/cuda/stand_in/driver.h"

using namespace stand_in;

struct CUfunc_st {
  /// The options and the source that NVRTC was given.
  std::string program;
  /// Null in a rehearsal.
  const Module* module = nullptr;
};

namespace {

std::deque<CUfunc_st>& loaded() {
  static auto& functions = *new std::deque<CUfunc_st>;
  return functions;
}

void check_fit(const Module& module, unsigned threads, std::size_t bytes) {
  require(threads <= module.most_threads, "the kernel cannot have so many threads");
  if (bytes == module.parameter_bytes) return;
  throw Error(CUDA_ERROR_INVALID_VALUE,
              module.name + (" takes " + std::to_string(module.parameter_bytes) +
                             " bytes of parameters, not " + std::to_string(bytes)));
}

}  // namespace

/// For tests: the programs that have been loaded, and null past the last.
extern "C" const char* stand_in_program(unsigned index) {
  const auto held = lock();
  return index < loaded().size() ? loaded()[index].program.c_str() : nullptr;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call([&] {
    const std::string code = static_cast<const char*>(image);
    CUfunc_st function{code.substr(0, code.find(kEndOfProgram))};
    if (!is_rehearsing) {
      void* library = dlopen(library_for(code).c_str(), RTLD_NOW);
      if (library == nullptr) throw Error(CUDA_ERROR_INVALID_IMAGE, dlerror());
      function.module = static_cast<const Module*>(dlsym(library, "stand_in_module"));
    }
    *module = reinterpret_cast<CUmodule>(&loaded().emplace_back(std::move(function)));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&] {
    *function = reinterpret_cast<CUfunction>(module);
    require(is_rehearsing || std::strcmp((*function)->module->name, name) == 0,
            "the module has no such kernel", CUDA_ERROR_NOT_FOUND);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return call([&] {
    const Module* module = function->module;
    require(grid_x > 0 && grid_y > 0 && grid_z > 0 && grid_y <= 65535 && grid_z <= 65535 &&
                grid_x <= std::numeric_limits<int>::max(),
            "no grid has this size");
    require(block_x > 0 && block_x <= 1024, "no block has this size");
    require(block_y == 1 && block_z == 1 && shared_bytes == 0 && parameters == nullptr,
            "the stand-in has only rows of threads, static shared memory and packed parameters");
    require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
                extra[4] == CU_LAUNCH_PARAM_END,
            "the parameters need an address and a size");
    const std::size_t bytes = *static_cast<const std::size_t*>(extra[3]);
    require(bytes <= 4096, "not every driver takes so many bytes of parameters");
    if (!is_rehearsing) check_fit(*module, block_x, bytes);
    const auto* first = static_cast<const std::byte*>(extra[1]);
    enqueue(stream, [=, packed = std::vector(first, first + bytes)] {
      run_blocks(*module, {grid_x, grid_y, grid_z}, block_x, packed.data());
    });
    count("launches");
  });
}
