#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/allocator.h"
#include "engine/graph/graph.h"

namespace sampan {

struct Target;

/// The flag that guards a step's lasting writes. It lives on the device. The first kernel to meet
/// a bad value raises it and carries on harmlessly; the host reads it afterwards.
struct Fault {
  std::int64_t raised = 0;
  std::int64_t origin = 0;  ///< The recorded node.
  std::int64_t value = 0;   ///< For the op's `raise_fault`.
};

struct Arguments {
  /// Each operand's element at index zero: the inputs, then the outputs.
  std::span<std::byte* const> operands;
  std::size_t input_count = 0;
  std::byte* scratch = nullptr;
  Fault* fault = nullptr;
  std::size_t origin = 0;

  template <class T>
  [[nodiscard]] const T* input(std::size_t index) const {
    return index < input_count ? reinterpret_cast<const T*>(operands[index]) : nullptr;
  }
  template <class T>
  [[nodiscard]] T* output(std::size_t index) const {
    return reinterpret_cast<T*>(operands[input_count + index]);
  }
};

/// A node made ready to run on any operands with its types, shapes, strides and alignment. Eager
/// calls and plans share kernels. Running one neither allocates nor changes what it computes.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Arguments& arguments) const = 0;
  /// For an asynchronous op: waits for the work that `run` started on these arguments.
  virtual void wait(const Arguments& /*arguments*/) const {}

  [[nodiscard]] std::int64_t scratch_bytes() const { return scratch_bytes_; }

 protected:
  /// Sets aside scratch space, and returns its offset from `Arguments::scratch`.
  std::int64_t reserve_scratch(std::int64_t bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, kAlignment));
  }

 private:
  std::int64_t scratch_bytes_ = 0;
};

/// Work that a device has noted down, and can do again at the same addresses.
class Capture {
 public:
  virtual ~Capture() = default;
  virtual void launch() const = 0;
};

struct Move {
  std::byte* to;
  const std::byte* from;
  std::int64_t bytes;
};

/// What only a device that works behind the host's back has. It does things in the order given.
class Queue {
 public:
  virtual ~Queue() = default;
  /// Calls `issue` for each task in turn, and notes down the kernels that it runs. A task waits
  /// only for the earlier ones that `predecessors` lists for it.
  virtual std::unique_ptr<Capture> capture(
      const std::vector<std::vector<std::size_t>>& predecessors,
      const std::function<void(std::size_t)>& issue) = 0;
  /// Copies within the device.
  virtual void move(std::span<const Move> moves) = 0;
  /// Waits until all is done.
  virtual void drain() = 0;
};

/// All that the runtime knows of a device. Calls come under the engine lock, but for `allocator`
/// and `upload`.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Allocator& allocator() = 0;
  [[nodiscard]] virtual const Target& target() const = 0;
  /// Null if a kernel has finished when it returns.
  virtual Queue* queue() { return nullptr; }
  /// Accepts operands with any strides. Of their places, it may rely only on `is_aligned`.
  virtual std::unique_ptr<Kernel> prepare(const Node& node) = 0;

  virtual void upload(std::byte* device, const void* host, std::int64_t bytes) = 0;
  virtual void download(void* host, const std::byte* device, std::int64_t bytes) = 0;

  /// Where the next kernel can read a storage of scalars.
  virtual std::byte* constant(Storage& scalars) = 0;

  virtual Fault* fault() = 0;
  /// Returns the fault, if there was one, and lowers the flag.
  virtual std::optional<Fault> take_fault() = 0;

  /// Has the device note the time when it has done the work that it was given so far.
  virtual void mark_time() = 0;
  /// Waits for the marks since the last call, and gives them as `host_seconds` would have.
  virtual std::vector<double> take_marks() = 0;
};

/// Each back end defines its own. The GPU's starts on first use, and throws if it cannot.
Backend& cpu_backend();
Backend& gpu_backend();
/// Whether `gpu_backend` should work. Asking does not start it.
bool has_usable_gpu();

inline Backend& backend(Device device) {
  return device == Device::Cpu ? cpu_backend() : gpu_backend();
}

}  // namespace sampan
