#pragma once

// The driver, and the GPU that this process uses.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/cuda/libraries.h"

namespace sampan::cuda {

/// Throws MemoryError or RuntimeError.
void check(CUresult status, const char* call);

struct Properties {
  std::string name;
  int architecture = 0;  ///< 90 for compute capability 9.0.
  int multiprocessors = 0;
  std::int64_t memory_bytes = 0;
};

// None of these five makes a context.

/// Zero without a driver.
int count_gpus();
Properties properties_of(int ordinal);
/// Throws a RuntimeError that says why, if the back end cannot work on this GPU.
void require_usable(int ordinal);
/// Throws if another GPU is in use already.
void select_gpu(int ordinal);
int selected_gpu();

struct Context {
  Properties properties;
  CUcontext handle = nullptr;
  /// All work but the copies of large uploads goes here.
  CUstream main_stream = nullptr;
  /// Where kernels go: the main stream, or one that is being captured.
  CUstream stream = nullptr;
};

/// Starts the GPU on first use, and makes it this thread's. Call it before any NVIDIA library.
Context& context();
bool has_context();

/// One that does not wait for the legacy default stream.
CUstream new_stream();

inline CUdeviceptr on_device(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

/// Memory that lasts as long as the process, outside the allocator's books.
std::byte* allocate_zeros_for_good(std::int64_t bytes);

}  // namespace sampan::cuda
