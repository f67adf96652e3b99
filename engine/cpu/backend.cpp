#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>

#include "engine/cpu/kernel.h"
#include "engine/cpu/limits.h"
#include "engine/cpu/threads.h"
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

std::map<std::string_view, KernelFactory>& factories() {
  static auto& table = *new std::map<std::string_view, KernelFactory>;
  return table;
}

class Nothing : public Kernel {
  void run(const Arguments& /*arguments*/) const override {}
};

class CpuBackend : public Backend {
 public:
  Allocator& allocator() override { return allocator_; }

  std::unique_ptr<Kernel> prepare(const Node& node) override {
    const auto is_empty = [](const Operand& output) { return output.layout.count() == 0; };
    if (!node.outputs.empty() && std::ranges::all_of(node.outputs, is_empty)) {
      return std::make_unique<Nothing>();
    }
    if (node.op->is(kElementwise)) return make_elementwise(node);
    const auto found = factories().find(node.op->name);
    if (found == factories().end()) fail<RuntimeError>(node.op->name, " has no CPU kernel");
    return found->second(node);
  }

  void upload(std::byte* device, const void* host, std::int64_t bytes) override {
    if (bytes > 0) std::memcpy(device, host, bytes);
  }

  void download(void* host, const std::byte* device, std::int64_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  Fault* fault() override { return &fault_; }

  std::optional<Fault> take_fault() override {
    if (fault_.raised == 0) return std::nullopt;
    return std::exchange(fault_, {});
  }

  void mark_time() override { marks_.push_back(host_seconds()); }
  std::vector<double> take_marks() override { return std::exchange(marks_, {}); }

 private:
  Allocator allocator_{std::make_unique<HostMemory>()};
  Fault fault_;
  std::vector<double> marks_;
};

}  // namespace

Registration::Registration(std::initializer_list<std::string_view> ops,
                           KernelFactory factory) noexcept {
  for (const std::string_view op : ops) factories()[op] = factory;
}

void report_fault(const Arguments& arguments, std::int64_t value) {
  if (std::atomic_ref(arguments.fault->raised).exchange(1) != 0) return;
  arguments.fault->origin = static_cast<std::int64_t>(arguments.origin);
  arguments.fault->value = value;
}

}  // namespace cpu

Backend& backend() {
  // Never destroyed: tensors may outlive static destructors.
  static auto& instance = *new cpu::CpuBackend;
  return instance;
}

}  // namespace sampan
