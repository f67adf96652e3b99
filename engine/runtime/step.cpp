#include "engine/runtime/step.h"

#include <limits>
#include <ranges>

#include "engine/ops/copy.h"
#include "engine/ops/history.h"
#include "engine/runtime/recorder.h"

namespace sampan {
namespace {

thread_local Step* innermost = nullptr;

void flush() {
  const auto lock = lock_engine();
  Recorder::of_this_thread().flush(FlushReason::StepBoundary);
}

/// Runs the recording with the fault flag up, so that no optimizer in it writes.
void flush_without_updates() {
  const auto lock = lock_engine();
  const Fault from_host{.raised = 1, .origin = std::numeric_limits<std::int64_t>::max()};
  backend().upload(reinterpret_cast<std::byte*>(backend().fault()), &from_host, sizeof(Fault));
  try {
    Recorder::of_this_thread().flush(FlushReason::StepBoundary);
  } catch (...) {
    backend().take_fault();
    throw;
  }
  backend().take_fault();
}

}  // namespace

Step::Step(bool atomic)
    : atomic_(atomic),
      outer_(innermost),
      first_serial_(Storage::next_serial.load()),
      random_state_(random_state()) {
  if (atomic_ && outer_ != nullptr) flush();
  innermost = this;
}

Step::~Step() { abandon(); }

Step* Step::current() { return innermost; }

void Step::finish() {
  if (innermost != this) fail<RuntimeError>("steps must close in order, on their own thread");
  try {
    if (atomic_ || outer_ == nullptr) flush();
  } catch (...) {
    abandon();
    throw;
  }
  open_ = false;
  innermost = outer_;
  backups_.clear();
}

void Step::abandon() noexcept {
  if (!std::exchange(open_, false)) return;
  for (Step** link = &innermost; *link != nullptr; link = &(*link)->outer_) {
    if (*link != this) continue;
    *link = outer_;
    break;
  }
  // The error that ended the step is the one to report, so later ones are dropped.
  const auto quietly = [](const auto& action) {
    try {
      action();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  };
  if (atomic_) {
    quietly(flush_without_updates);
    quietly([&] { undo(); });
  } else if (outer_ == nullptr) {
    quietly(flush);
  }
}

void Step::before_write(const Tensor& tensor) {
  if (!atomic_) {
    if (outer_ != nullptr) outer_->before_write(tensor);
  } else if (tensor.storage()->serial < first_serial_) {
    const Tensor detached = tensor.detach();
    backups_.emplace_back(detached, clone(detached));
  }
}

void Step::undo() {
  set_random_state(random_state_);
  const Scoped eager(force_eager(), true);
  const auto backups = std::move(backups_);
  for (const auto& [tensor, backup] : backups | std::views::reverse) {
    // A backup is lost together with the write that it was to undo.
    if (!backup.storage()->is_lost) assign(tensor, backup);
  }
}

}  // namespace sampan
