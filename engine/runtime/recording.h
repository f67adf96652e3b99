#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/runtime/backend.h"
#include "engine/runtime/journal.h"

namespace sampan {

/// A graph of calls, with the storages behind its buffers and the places that the calls came from.
struct Recording {
  struct Held {
    std::shared_ptr<Storage> storage;
    /// Offsets in the graph count from here, so that a moving slice of a dataset keeps its plan.
    std::int64_t origin_bytes = 0;
  };

  /// Hands over the nodes, up to the one that failed.
  void move_into(Journal& journal, std::optional<std::size_t> failed);
  /// Gives the journal what led to the fault, and throws its error.
  [[noreturn]] void raise(const Fault& fault, Journal* journal);

  Device device = Device::Cpu;
  Graph graph{.buffers = {{.role = Buffer::Role::Scalars}}};
  std::vector<Held> held{1};
  std::vector<Site> sites;
  std::vector<std::byte> scalars;
  /// The device's copy, once the recording has run.
  Allocator::Block uploaded_scalars;
};

/// A recording that the GPU was given, and that nobody waited for.
struct Launch {
  Recording recording;
  /// Known once this is no longer the engine's unchecked launch.
  std::optional<Fault> fault;
};

/// Waits for the unchecked launch, if there is one, so that the fault flag is free for other work.
void check_launch();

}  // namespace sampan
