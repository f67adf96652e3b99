#pragma once

// What the parts of the stand-in's driver share. One lock guards all of it.

#include <atomic>
#include <mutex>
#include <random>
#include <stdexcept>
#include <string>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {

struct Error : std::runtime_error {
  Error(CUresult status, const std::string& why) : std::runtime_error(why), status(status) {}
  CUresult status;
};

inline void require(bool holds, const char* why, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!holds) throw Error(status, why);
}

std::unique_lock<std::recursive_mutex> lock();

/// Runs the body of an entry point, and gives the status of the Error that it throws, if any.
CUresult call_without_context(const std::function<void()>& body);
CUresult call(const std::function<void()>& body);

/// Adds one to what `stand_in_count` gives for this name.
void count(const char* name);

/// Picks the orders that a GPU leaves open. They are the same in every run.
std::minstd_rand& chance();

/// See `stand_in_rehearse`.
inline std::atomic<bool> is_rehearsing = false;

/// As `enqueue`, for work that a rehearsal does too.
void schedule(CUstream stream, std::function<void()> work);
/// Fails a call that this thread may not make while it captures.
void forbid_under_capture();
bool is_capturing(CUstream stream);
/// These run the work that is due.
void wait_for(CUstream stream);
void wait_for_all();

/// Outside the life of one of these, touching device memory is a segmentation fault.
struct DeviceAccess {
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
};

/// What `nvrtcGetCUBIN` gives starts with a line of options and the source, and then this.
inline constexpr char kEndOfProgram = '\f';
/// The shared library that is made from the rest.
std::string library_for(const std::string& code);

}  // namespace stand_in
