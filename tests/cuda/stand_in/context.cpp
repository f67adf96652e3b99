// The one GPU, its context, and errors.

#include <pthread.h>

#include <cstdio>
#include <map>

#include "tests/cuda/stand_in/driver.h"

struct CUctx_st {};

namespace stand_in {
namespace {

CUctx_st primary;
thread_local CUcontext current = nullptr;
thread_local std::string last_error;
bool is_initialized = false;
bool is_forked = false;

std::map<std::string, long>& counts() {
  static auto& instance = *new std::map<std::string, long>;
  return instance;
}

CUresult ask_device(CUdevice device, const std::function<void()>& body) {
  return call_without_context([&] {
    require(device == 0, "invalid device ordinal", CUDA_ERROR_INVALID_DEVICE);
    body();
  });
}

int attribute(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 4;  // So few that small tensors reach the loops of large ones.
    default:
      throw Error(CUDA_ERROR_NOT_SUPPORTED, "the stand-in lacks this attribute");
  }
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

CUresult call_without_context(const std::function<void()>& body) {
  try {
    require(!is_forked, "the driver does not survive a fork", CUDA_ERROR_NOT_INITIALIZED);
    const auto held = lock();
    require(is_initialized, "cuInit must come first", CUDA_ERROR_NOT_INITIALIZED);
    body();
  } catch (const Error& error) {
    last_error = error.what();
    return error.status;
  }
  return CUDA_SUCCESS;
}

CUresult call(const std::function<void()>& body) {
  return call_without_context([&] {
    require(current != nullptr, "this thread has no context", CUDA_ERROR_INVALID_CONTEXT);
    body();
  });
}

void count(const char* name) { ++counts()[name]; }

std::minstd_rand& chance() {
  static std::minstd_rand generator(1);
  return generator;
}

}  // namespace stand_in

using namespace stand_in;

/// For tests: how many "contexts", "allocations", "uploads", "downloads", "waits", "launches" (of
/// our own kernels, captured ones once), "captures", "graph_launches" or "graph_runs" (launches
/// that a wait has forced to run) there have been.
extern "C" long stand_in_count(const char* name) {
  const auto held = lock();
  return counts()[name];
}

/// For tests that want only the kernels' sources: from now on nothing is computed.
extern "C" void stand_in_rehearse() { is_rehearsing = true; }

CUresult cuGetErrorString(CUresult /*status*/, const char** meaning) {
  *meaning = last_error.c_str();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  [[maybe_unused]] static const int once = [] {
    is_initialized = true;
    return pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  }();
  return call_without_context([&] { require(flags == 0, "the flags must be zero"); });
}

CUresult cuDeviceGetCount(int* count) {
  return call_without_context([&] { *count = 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ask_device(ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return ask_device(device, [&] { std::snprintf(name, length, "Stand-in GPU"); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  return ask_device(device, [&] { *value = attribute(which); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return ask_device(device, [&] {
    count("contexts");
    *context = &primary;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call_without_context([&] {
    require(context == nullptr || context == &primary, "no such context",
            CUDA_ERROR_INVALID_CONTEXT);
    current = context;
  });
}

CUresult cuCtxSynchronize() { return call(wait_for_all); }
