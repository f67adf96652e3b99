#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/site.h"

namespace sampan {

/// The ops that an atomic step has run, kept so that they can be replayed if it fails. It holds the
/// tensors that the step read, but none that it computed. Changes need the engine lock.
class Journal {
 public:
  struct Entry {
    Node node;
    Site site;
    Device device;
  };

  struct Source {
    /// Null for a buffer that an entry computes.
    std::shared_ptr<Storage> storage;
    std::int64_t bytes = 0;
    /// Numbers from the host, which count as a part of the op that takes them.
    bool is_constant = false;
  };

  /// The buffer that stands for a storage. `exists` says whether it had values before this use.
  std::size_t buffer_for(const std::shared_ptr<Storage>& storage, bool exists);
  /// The buffer that stands for a recording's run-time slots.
  std::size_t add_constants(Device device, Allocator::Block block, std::int64_t bytes);
  /// The node's operands are on this journal's buffers.
  void add(Device device, Node node, const Site& site);
  /// Adds an op that is about to run eagerly.
  void add_call(Device device, const Op& op, Tensors inputs, Tensors outputs,
                const Attributes& attributes);
  /// Says that the last entry met a bad value.
  void mark_failure();

  /// Whether the last entry failed, and all before it are here.
  [[nodiscard]] bool ends_in_failure() const { return state_ == State::Failed; }
  [[nodiscard]] bool is_open() const { return state_ == State::Open; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

  /// Set before the step's last flush, which is worth keeping only if it fails.
  std::atomic<bool> is_closing = false;

 private:
  enum class State : std::uint8_t { Open, Failed, GivenUp };

  void give_up();

  State state_ = State::Open;
  std::vector<Entry> entries_;
  std::vector<Source> sources_;
  std::unordered_map<std::uint64_t, std::size_t> buffer_of_serial_;
  std::uint64_t first_serial_ = Storage::next_serial.load();
  /// Of tensors that came from the host during the step, and might otherwise have been freed.
  std::int64_t held_bytes_ = 0;
};

}  // namespace sampan
