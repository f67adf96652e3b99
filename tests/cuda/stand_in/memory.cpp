// Device memory, pinned memory, and copies.

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "tests/cuda/stand_in/driver.h"

namespace stand_in {
namespace {

constexpr std::size_t kAddressSpace = std::size_t{64} << 30;
/// Allocations start at multiples of this, and are at least so far apart.
constexpr std::size_t kGap = 512;
/// NaN in every float type.
constexpr int kPoison = 0xFF;

/// Sizes by address.
using Blocks = std::map<const std::byte*, std::size_t>;

std::byte* reserve_addresses() {
  void* base =
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  // Every wait changes the protection of every page.
  madvise(base, kAddressSpace, MADV_HUGEPAGE);
  return static_cast<std::byte*>(base);
}

struct Memory {
  std::byte* base = reserve_addresses();
  std::size_t capacity = std::size_t{4} << 30;
  std::size_t used = 0;
  int accesses = 0;
  Blocks device;
  Blocks pinned;
};

Memory& memory() {
  static auto& instance = *new Memory;
  return instance;
}

std::byte* pointer(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool holds(const Blocks& blocks, const void* address, std::size_t bytes) {
  const auto* start = static_cast<const std::byte*>(address);
  const auto next = blocks.upper_bound(start);
  if (next == blocks.begin()) return false;
  const auto& [first, size] = *std::prev(next);
  return bytes <= size && static_cast<std::size_t>(start - first) <= size - bytes;
}

std::size_t footprint(std::size_t bytes) { return (bytes + 2 * kGap - 1) / kGap * kGap; }

void poison(std::byte* data, std::size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  const DeviceAccess access;
  if (!is_rehearsing) std::memset(data, kPoison, bytes);
}

std::byte* allocate(std::size_t bytes) {
  Memory& all = memory();
  require(bytes > 0, "an allocation cannot be empty");
  require(bytes <= all.capacity && all.used <= all.capacity - bytes, "out of memory",
          CUDA_ERROR_OUT_OF_MEMORY);
  std::size_t offset = kGap;
  for (const auto& [start, size] : all.device) {
    if (all.base + offset + footprint(bytes) <= start) break;
    offset = start - all.base + footprint(size);
  }
  require(offset + footprint(bytes) <= kAddressSpace, "out of memory", CUDA_ERROR_OUT_OF_MEMORY);
  std::byte* data = all.base + offset;
  ASAN_POISON_MEMORY_REGION(data - kGap, kGap + footprint(bytes));
  poison(data, bytes);
  all.device[data] = bytes;
  all.used += bytes;
  return data;
}

void copy_later(CUstream stream, void* to, const void* from, std::size_t bytes) {
  schedule(stream, [=] { std::memcpy(to, from, bytes); });
}

/// Memory that is not pinned is copied before the call returns, so a graph could not repeat it.
bool is_pageable(const void* host, std::size_t bytes, CUstream stream) {
  require(!holds(memory().device, host, 1), "the host's side of a copy is on the device");
  if (holds(memory().pinned, host, bytes)) return false;
  require(!is_capturing(stream), "a copy of pageable memory cannot be captured",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return true;
}

}  // namespace

DeviceAccess::DeviceAccess() {
  if (memory().accesses++ == 0) mprotect(memory().base, kAddressSpace, PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() {
  if (--memory().accesses == 0) mprotect(memory().base, kAddressSpace, PROT_NONE);
}

void require_device_range(const void* address, std::size_t bytes) {
  const auto held = lock();
  require(bytes == 0 || holds(memory().device, address, bytes),
          "a range is not within one allocation on the device");
}

}  // namespace stand_in

using namespace stand_in;

/// For tests: sets the size of the device's memory, and returns what it was.
extern "C" std::size_t stand_in_set_memory(std::size_t bytes) {
  const auto held = lock();
  return std::exchange(memory().capacity, bytes);
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return call_without_context([&] { *bytes = memory().capacity; });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    *total = memory().capacity;
    *free = *total - std::min(*total, memory().used);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call([&] {
    forbid_under_capture();
    *address = reinterpret_cast<CUdeviceptr>(allocate(bytes));
    count("allocations");
  });
}

/// The driver does not promise to wait for work that uses the memory, so this does not.
CUresult cuMemFree(CUdeviceptr address) {
  return call([&] {
    forbid_under_capture();
    const auto block = memory().device.extract(pointer(address));
    require(!block.empty(), "no allocation starts at this address");
    memory().used -= block.mapped();
    poison(pointer(address), block.mapped());
    ASAN_POISON_MEMORY_REGION(pointer(address), block.mapped());
  });
}

CUresult cuMemHostAlloc(void** host, std::size_t bytes, unsigned /*flags*/) {
  return call([&] {
    forbid_under_capture();
    auto* data = new std::byte[bytes];
    std::memset(data, kPoison, bytes);
    memory().pinned[data] = bytes;
    *host = data;
  });
}

CUresult cuMemFreeHost(void* host) {
  return call([&] {
    forbid_under_capture();
    require(memory().pinned.erase(static_cast<std::byte*>(host)) == 1, "this is not pinned memory");
    delete[] static_cast<std::byte*>(host);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  return call_without_context([&] {
    const bool is_on_device = holds(memory().device, pointer(address), 1);
    require(is_on_device || holds(memory().pinned, pointer(address), 1), "an unknown address");
    if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      *static_cast<unsigned*>(value) = is_on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    } else {
      require(which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the stand-in lacks this attribute");
      *static_cast<int*>(value) = 0;
    }
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return call([&] {
    require_device_range(pointer(to), bytes);
    if (bytes > 0) schedule(stream, [=] { std::memset(pointer(to), value, bytes); });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] {
    require_device_range(pointer(to), bytes);
    require_device_range(pointer(from), bytes);
    require(to + bytes <= from || from + bytes <= to, "the sides of a copy overlap");
    if (bytes > 0) copy_later(stream, pointer(to), pointer(from), bytes);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return call([&] {
    if (bytes == 0) return;
    count("uploads");
    require_device_range(pointer(to), bytes);
    if (!is_pageable(from, bytes, stream)) return copy_later(stream, pointer(to), from, bytes);
    schedule(stream, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
      std::memcpy(pointer(to), staged.data(), staged.size());
    });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] {
    if (bytes == 0) return;
    count("downloads");
    require_device_range(pointer(from), bytes);
    const bool must_wait = is_pageable(to, bytes, stream);
    copy_later(stream, to, pointer(from), bytes);
    if (must_wait) wait_for(stream);
  });
}
