#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "engine/cpu/kernel.h"
#include "engine/cpu/limits.h"
#include "engine/cpu/threads.h"
#include "engine/plan/target.h"
#include "engine/runtime/profile.h"

namespace sampan {
namespace cpu {
namespace {

class HostMemory : public MemorySource {
 public:
  std::byte* acquire(std::int64_t bytes) override {
    // Linux promises memory that it does not have, and kills the process that then uses it.
    if (bytes >= kCheckedBytes && bytes > available_memory("/").value_or(bytes)) return nullptr;
    const bool is_huge = bytes >= 2 * kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, is_huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
    if (is_huge) madvise(data, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(data);
  }

  void release(std::byte* data) override { std::free(data); }

  [[nodiscard]] std::int64_t capacity() const override {
    const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return std::min(physical, memory_quota("/").value_or(physical));
  }

 private:
  static constexpr std::int64_t kHugePage = 2 << 20;
  static constexpr std::int64_t kCheckedBytes = 16 << 20;
};

KernelTable& kernels() {
  static auto& table = *new KernelTable;
  return table;
}

class CpuBackend : public Backend {
 public:
  Allocator& allocator() override { return allocator_; }
  [[nodiscard]] const Target& target() const override { return target_; }

  std::unique_ptr<Kernel> prepare(const Node& node) override {
    return kernels().prepare(node, make_elementwise);
  }

  void upload(std::byte* device, const void* host, std::int64_t bytes) override {
    if (bytes > 0) std::memcpy(device, host, bytes);
  }

  void download(void* host, const std::byte* device, std::int64_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  std::byte* constant(Storage& scalars) override { return scalars.data(); }

  Fault* fault() override { return &fault_; }

  std::optional<Fault> take_fault() override {
    if (fault_.raised == 0) return std::nullopt;
    return std::exchange(fault_, {});
  }

  void mark_time() override { marks_.push_back(host_seconds()); }
  std::vector<double> take_marks() override { return std::exchange(marks_, {}); }

 private:
  Allocator allocator_{std::make_unique<HostMemory>()};
  Target target_{.unshared_arena_bytes = 40 << 20};
  Fault fault_;
  std::vector<double> marks_;
};

}  // namespace

Registration::Registration(std::initializer_list<std::string_view> ops,
                           KernelFactory factory) noexcept {
  kernels().add(ops, factory);
}

void report_fault(const Arguments& arguments, std::int64_t value) {
  if (std::atomic_ref(arguments.fault->raised).exchange(1) != 0) return;
  arguments.fault->origin = static_cast<std::int64_t>(arguments.origin);
  arguments.fault->value = value;
}

}  // namespace cpu

Backend& cpu_backend() {
  // Never destroyed: tensors may outlive static destructors.
  static auto& instance = *new cpu::CpuBackend;
  return instance;
}

}  // namespace sampan
