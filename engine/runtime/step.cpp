#include "engine/runtime/step.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <unordered_map>

#include "engine/core/random.h"
#include "engine/graph/dispatch.h"
#include "engine/ops/copy.h"
#include "engine/ops/history.h"
#include "engine/runtime/recorder.h"

namespace sampan {

struct StepState {
  struct EarlierGradient {
    Tensor leaf;
    Tensor gradient;
    bool is_zero;
  };

  /// Whether a failure must put this tensor back as it was.
  [[nodiscard]] bool protects(const Tensor& tensor) const {
    return atomic && tensor.storage()->serial < first_serial;
  }

  /// Whether the op's write into this tensor has yet to be made undoable.
  [[nodiscard]] bool needs_backup(const Op& op, const Tensor& tensor) const {
    // An optimizer's state lasts, even if this step made it.
    const bool is_lasting =
        op.is(kSkipsOnFault) ? !updates_last : protects(tensor) || tensor.storage()->is_uploaded;
    if (!atomic || !is_lasting) return false;
    const auto found = latest_backups.find(tensor.storage().get());
    if (found == latest_backups.end()) return true;
    const auto& [original, backup] = backups[found->second];
    return backup.storage()->is_lost || !original.layout().same_elements(tensor.layout());
  }

  bool atomic = false;
  bool updates_last = true;
  std::atomic<bool> is_open = true;
  std::uint64_t first_serial = Storage::next_serial.load();
  RandomState random = random_state();
  std::vector<std::pair<Tensor, Tensor>> backups;
  std::unordered_map<const Storage*, std::size_t> latest_backups;
  std::vector<EarlierGradient> gradients;
};

namespace {

/// This thread's, from the outermost to the innermost.
std::vector<std::shared_ptr<StepState>>& open_steps() {
  thread_local std::vector<std::shared_ptr<StepState>> steps;
  // Another thread can only mark a step as closed.
  if (!steps.empty()) std::erase_if(steps, [](const auto& step) { return !step->is_open; });
  return steps;
}

void flush() {
  const auto lock = lock_engine();
  Recorder::of_this_thread().flush(FlushReason::StepBoundary);
}

/// Runs the recording with the fault flag up, so that no optimizer in it writes.
void flush_without_updates() {
  const auto lock = lock_engine();
  Backend& runner = backend(Recorder::of_this_thread().device());
  check_launch();
  const Fault from_host{.raised = 1, .origin = std::numeric_limits<std::int64_t>::max()};
  runner.upload(reinterpret_cast<std::byte*>(runner.fault()), &from_host, sizeof(Fault));
  try {
    Recorder::of_this_thread().flush(FlushReason::StepBoundary);
  } catch (...) {
    runner.take_fault();
    throw;
  }
  runner.take_fault();
}

/// A step that lags keeps the inputs of its last plan. After an earlier plan those are activations,
/// which would then take their room twice during the next step.
bool has_used_gpu(const Journal& journal) {
  const auto lock = lock_engine();
  return !journal.is_open() ||
         std::ranges::count(journal.entries(), Device::Gpu, &Journal::Entry::device) > 0;
}

void undo(const StepState& step) {
  set_random_state(step.random);
  for (const auto& [leaf, gradient, is_zero] : step.gradients | std::views::reverse) {
    leaf.state().gradient = gradient;
    leaf.state().gradient_is_zero = is_zero;
  }
  const Scoped eager(force_eager(), true);
  for (const auto& [tensor, backup] : step.backups | std::views::reverse) {
    // A backup is lost together with the write that it was to undo.
    if (!backup.storage()->is_lost) assign(tensor, backup);
  }
}

}  // namespace

Step::Step(bool atomic, bool updates_last) : state_(std::make_shared<StepState>()) {
  state_->atomic = atomic;
  state_->updates_last = updates_last;
  if (atomic && is_open()) flush();
  if (atomic && std::ranges::none_of(open_steps(), [](const auto& step) { return step->atomic; })) {
    journal_ = std::make_shared<Journal>();
    const auto lock = lock_engine();
    Recorder::of_this_thread().journal = journal_;
  }
  open_steps().push_back(state_);
}

Step::~Step() { abandon(); }

bool Step::is_open() { return !open_steps().empty(); }

void Step::finish(bool may_lag) {
  if (!is_open() || open_steps().back() != state_) {
    fail<RuntimeError>("steps must close in order, on their own thread");
  }
  if (journal_) journal_->is_closing = true;
  try {
    if (may_lag && journal_ && open_steps().size() == 1 && !has_used_gpu(*journal_)) {
      const auto lock = lock_engine();
      launch_ = Recorder::of_this_thread().launch();
      Recorder::of_this_thread().journal.reset();
    } else if (state_->atomic || open_steps().size() == 1) {
      flush();
    }
  } catch (...) {
    abandon();
    throw;
  }
  open_steps().pop_back();
  if (launch_) return;
  state_.reset();
  journal_.reset();
}

void Step::settle() {
  if (!launch_) return;
  const std::shared_ptr<StepState> state = std::move(state_);
  try {
    const auto lock = lock_engine();
    const std::shared_ptr<Launch> launch = std::move(launch_);
    if (launch == engine().unchecked_launch) check_launch();
    if (launch->fault) launch->recording.raise(*launch->fault, journal_.get());
  } catch (...) {
    undo(*state);
    throw;
  }
  journal_.reset();
}

void Step::abandon() noexcept {
  const std::shared_ptr<StepState> state = std::move(state_);
  if (!state) return;
  const bool is_own = std::erase(open_steps(), state) > 0;
  state->is_open = false;
  if (!is_own) {
    journal_.reset();
    return;
  }
  // The error that ended the step is the one to report, so later ones are dropped.
  const auto quietly = [](const auto& action) {
    try {
      action();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  };
  if (state->atomic) {
    if (journal_) {
      const auto lock = lock_engine();
      Recorder::of_this_thread().journal.reset();
    }
    quietly(flush_without_updates);
    quietly([&] { undo(*state); });
  } else if (!is_open()) {
    quietly(flush);
  }
}

std::string Step::diagnose(const Namer& name_of) const {
  return journal_ && !state_ ? find_first_bad_op(*journal_, name_of) : "";
}

void Step::before_write(const Op& op, const Tensor& tensor) {
  const auto needs_backup = [&](const auto& step) { return step->needs_backup(op, tensor); };
  if (std::ranges::none_of(open_steps(), needs_backup)) return;
  const Tensor detached = tensor.detach();
  const Tensor backup = clone(detached);
  for (const auto& step : open_steps()) {
    if (!needs_backup(step)) continue;
    step->latest_backups[tensor.storage().get()] = step->backups.size();
    step->backups.emplace_back(detached, backup);
  }
}

void before_gradient_change(const Tensor& leaf) {
  const TensorState& state = leaf.state();
  for (const auto& step : open_steps()) {
    // Holding a gradient that the step itself made would keep it out of the arena.
    if (step->protects(leaf) && (!state.gradient.defined() || step->protects(state.gradient))) {
      step->gradients.push_back({leaf, state.gradient, state.gradient_is_zero});
    }
  }
}

}  // namespace sampan
