#include "engine/cuda/driver.h"

#include <array>
#include <atomic>

#include "engine/core/error.h"

namespace sampan::cuda {
namespace {

constexpr int kOldestArchitecture = 80;
constexpr int kOldestDriver = 13000;

std::atomic<int> selected{0};
std::atomic<bool> is_started{false};

CUdevice device_at(int ordinal) {
  SAMPAN_CALL(Driver, cuInit, 0);
  int count = 0;
  SAMPAN_CALL(Driver, cuDeviceGetCount, &count);
  if (ordinal < 0 || ordinal >= count) {
    fail<RuntimeError>("there is no GPU ", ordinal, ": the driver sees ", count);
  }
  CUdevice device = 0;
  SAMPAN_CALL(Driver, cuDeviceGet, &device, ordinal);
  return device;
}

Context start() {
  require_usable(selected);
  Context started{.properties = properties_of(selected)};
  SAMPAN_CALL(Driver, cuDevicePrimaryCtxRetain, &started.handle, device_at(selected));
  SAMPAN_CALL(Driver, cuCtxSetCurrent, started.handle);
  started.stream = started.main_stream = new_stream();
  is_started = true;
  return started;
}

}  // namespace

void check(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* meaning = "an unknown error";
  SAMPAN_FUNCTION(Driver, cuGetErrorString)(status, &meaning);
  const std::string problem =
      text(call, " failed: ", meaning == nullptr ? "" : meaning, " (CUDA error ", status, ')');
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw MemoryError(problem);
  throw RuntimeError(problem);
}

int count_gpus() {
  int count = 0;
  try {
    SAMPAN_CALL(Driver, cuInit, 0);
    SAMPAN_CALL(Driver, cuDeviceGetCount, &count);
  } catch (const RuntimeError&) {
    return 0;
  }
  return count;
}

Properties properties_of(int ordinal) {
  const CUdevice device = device_at(ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    SAMPAN_CALL(Driver, cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  SAMPAN_CALL(Driver, cuDeviceGetName, name.data(), name.size(), device);
  std::size_t bytes = 0;
  SAMPAN_CALL(Driver, cuDeviceTotalMem, &bytes, device);
  return {.name = name.data(),
          .architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .memory_bytes = static_cast<std::int64_t>(bytes)};
}

void require_usable(int ordinal) {
  const Properties gpu = properties_of(ordinal);
  int version = 0;
  SAMPAN_CALL(Driver, cuDriverGetVersion, &version);
  if (version < kOldestDriver) {
    fail<RuntimeError>("the NVIDIA driver supports CUDA ", version / 1000, '.', version % 1000 / 10,
                       ", but CUDA 13 (driver 580 or later) is needed");
  }
  if (gpu.architecture < kOldestArchitecture) {
    fail<RuntimeError>("the ", gpu.name, " has compute capability ", gpu.architecture / 10, '.',
                       gpu.architecture % 10, ", but 8.0 or later is needed");
  }
  for (const Library library : {Library::Nvrtc, Library::CublasLt, Library::Cudnn}) {
    find_library(library);
  }
}

void select_gpu(int ordinal) {
  if (is_started && ordinal != selected) {
    fail<RuntimeError>("this process already uses GPU ", selected_gpu(), ", and can use only one");
  }
  require_usable(ordinal);
  selected = ordinal;
}

int selected_gpu() { return selected; }

Context& context() {
  static Context& instance = *new Context(start());
  // Each time, since another library may have moved this thread to another GPU.
  SAMPAN_CALL(Driver, cuCtxSetCurrent, instance.handle);
  return instance;
}

bool has_context() { return is_started; }

CUstream new_stream() {
  CUstream stream = nullptr;
  SAMPAN_CALL(Driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

std::byte* allocate_zeros_for_good(std::int64_t bytes) {
  CUstream stream = context().main_stream;
  CUdeviceptr address = 0;
  SAMPAN_CALL(Driver, cuMemAlloc, &address, bytes);
  SAMPAN_CALL(Driver, cuMemsetD8Async, address, 0, bytes, stream);
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace sampan::cuda
