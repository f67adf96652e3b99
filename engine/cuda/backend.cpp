#include <algorithm>
#include <unordered_map>

#include "engine/cuda/copies.h"
#include "engine/cuda/depthwise.h"
#include "engine/cuda/kernel.h"
#include "engine/cuda/queue.h"
#include "engine/cuda/uploader.h"
#include "engine/plan/target.h"
#include "engine/runtime/profile.h"

namespace sampan {
namespace cuda {
namespace {

/// All kernels are on one stream, so the allocator can hand out a freed block at once.
class DeviceMemory : public MemorySource {
 public:
  std::byte* acquire(std::int64_t bytes) override {
    context();
    CUdeviceptr address = 0;
    const CUresult status = SAMPAN_FUNCTION(Driver, cuMemAlloc)(&address, bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(status, "cuMemAlloc");
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(std::byte* data) override {
    SAMPAN_CALL(Driver, cuStreamSynchronize, context().main_stream);
    SAMPAN_CALL(Driver, cuMemFree, on_device(data));
  }

  [[nodiscard]] std::int64_t capacity() const override { return context().properties.memory_bytes; }
};

/// The scalars of eager ops. Most repeat, and are uploaded only once.
class Constants {
 public:
  std::byte* find(Storage& scalars) {
    const std::string bytes(reinterpret_cast<const char*>(scalars.data()), scalars.bytes);
    const auto [found, is_new] = slots_.try_emplace(bytes, next_);
    // A slot that is about to be given away might go to another operand of this op.
    if (is_new || (found->second + kSlots - next_) % kSlots < kSlots / 2) {
      if (!is_new) owners_[found->second].clear();
      slots_.erase(std::exchange(owners_[next_], bytes));
      found->second = std::exchange(next_, (next_ + 1) % kSlots);
      SAMPAN_CALL(Driver, cuMemcpyHtoDAsync, on_device(address_of(found->second)), bytes.data(),
                  bytes.size(), context().main_stream);
    }
    return address_of(found->second);
  }

 private:
  static constexpr std::size_t kSlots = 1024;

  std::byte* address_of(std::size_t slot) const { return memory_ + slot * Storage::kScalarBytes; }

  std::byte* memory_ = allocate_zeros_for_good(kSlots * Storage::kScalarBytes);
  std::unordered_map<std::string, std::size_t> slots_;
  std::vector<std::string> owners_{kSlots};
  std::size_t next_ = 0;
};

KernelTable& kernels() {
  static auto& table = *new KernelTable;
  return table;
}

class CudaBackend : public Backend {
 public:
  Allocator& allocator() override { return allocator_; }
  [[nodiscard]] const Target& target() const override { return target_; }
  Queue* queue() override { return &queue_; }

  std::unique_ptr<Kernel> prepare(const Node& node) override {
    return kernels().prepare(node, make_elementwise);
  }

  void upload(std::byte* device, const void* host, std::int64_t bytes) override {
    uploader_.upload(device, host, bytes);
  }

  void download(void* host, const std::byte* device, std::int64_t bytes) override {
    SAMPAN_CALL(Driver, cuMemcpyDtoHAsync, host, on_device(device), bytes, context().main_stream);
    queue_.drain();
  }

  std::byte* constant(Storage& scalars) override { return constants_.find(scalars); }

  Fault* fault() override { return reinterpret_cast<Fault*>(fault_); }

  std::optional<Fault> take_fault() override {
    Fault fault;
    download(&fault, fault_, sizeof(Fault));
    if (fault.raised == 0) return std::nullopt;
    SAMPAN_CALL(Driver, cuMemsetD8Async, on_device(fault_), 0, sizeof(Fault),
                context().main_stream);
    return fault;
  }

  void mark_time() override {
    if (marked_ == marks_.size()) {
      context();
      SAMPAN_CALL(Driver, cuEventCreate, &marks_.emplace_back(), CU_EVENT_DEFAULT);
    }
    SAMPAN_CALL(Driver, cuEventRecord, marks_[marked_++], context().main_stream);
  }

  std::vector<double> take_marks() override {
    queue_.drain();
    const double now = host_seconds();
    std::vector<double> seconds;
    for (std::size_t i = 0; i < marked_; ++i) {
      float milliseconds = 0;
      SAMPAN_CALL(Driver, cuEventElapsedTime, &milliseconds, marks_[i], marks_[marked_ - 1]);
      seconds.push_back(now - milliseconds / 1e3);
    }
    marked_ = 0;
    return seconds;
  }

  unsigned* borrow_counters(std::int64_t count) {
    if (next_counter_ + count > kCounters) next_counter_ = 0;
    return reinterpret_cast<unsigned*>(counters_) +
           std::exchange(next_counter_, next_counter_ + count);
  }

 private:
  /// So many that no two launches that overlap share one.
  static constexpr std::int64_t kCounters = 1 << 20;

  /// First, because it starts the context.
  Allocator allocator_{std::make_unique<DeviceMemory>()};
  Target target_{.has_image_stages = false,
                 .has_norm_stages = true,
                 .has_stages_for = suits_depthwise,
                 .can_gather = can_gather,
                 .recomputes_from_bytes = context().properties.memory_bytes / 2,
                 .alignment = 256,
                 .unshared_bytes = 256 << 10};
  StreamQueue queue_;
  Uploader uploader_;
  Constants constants_;
  std::byte* fault_ = allocate_zeros_for_good(sizeof(Fault));
  std::byte* counters_ = allocate_zeros_for_good(bytes_of<unsigned>(kCounters));
  std::int64_t next_counter_ = 0;
  std::vector<CUevent> marks_;
  std::size_t marked_ = 0;
};

CudaBackend& instance() {
  // Never destroyed: tensors may outlive static destructors.
  static auto& backend = *new CudaBackend;
  return backend;
}

const Registration concat({"concat"},
                          [](const Node& node) { return make_concat(Device::Gpu, node); });

}  // namespace

Registration::Registration(std::initializer_list<std::string_view> ops,
                           KernelFactory factory) noexcept {
  kernels().add(ops, factory);
}

bool serves(const Op& op) { return kernels().serves(op); }

unsigned* borrow_counters(std::int64_t count) { return instance().borrow_counters(count); }

}  // namespace cuda

Backend& gpu_backend() { return cuda::instance(); }

bool has_usable_gpu() {
  try {
    cuda::require_usable(cuda::selected_gpu());
  } catch (const RuntimeError&) {
    return false;
  }
  return true;
}

}  // namespace sampan
