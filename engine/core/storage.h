#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "engine/core/allocator.h"
#include "engine/core/device.h"

namespace sampan {

class Recorder;

/// The memory behind a tensor and its views. It has none until an op writes it, and a value that
/// lives and dies inside one recording never gets any.
struct Storage {
  static constexpr std::size_t kScalarBytes = 64;

  Storage(std::int64_t bytes, Device device) : bytes(bytes), device(device) {}

  [[nodiscard]] std::byte* data() { return is_scalar ? scalar.data() : block.get(); }

  std::int64_t bytes;
  Device device;
  Allocator::Block block;
  /// Counts in-place writes, so that autograd can tell when a saved tensor was overwritten.
  std::uint64_t version = 0;
  /// Grows with each storage made. A step uses it to tell its own values from lasting ones.
  std::uint64_t serial = next_serial.fetch_add(1, std::memory_order_relaxed);
  static inline std::atomic<std::uint64_t> next_serial{0};

  /// Its values came from the host, so a replay of the step cannot compute them again.
  bool is_uploaded = false;
  /// Constants from the host. They are never written, a plan reads them from run-time slots, and
  /// they suit an op on any device.
  bool is_scalar = false;
  alignas(8) std::array<std::byte, kScalarBytes> scalar{};

  /// The recording that uses this storage, and its buffer there. The engine lock guards these.
  Recorder* recorder = nullptr;
  std::size_t buffer = 0;
  bool has_pending_write = false;
  /// The recording that was to compute it could not run.
  bool is_lost = false;
};

}  // namespace sampan
