#pragma once

#include <memory>

#include "engine/graph/op.h"
#include "engine/runtime/diagnosis.h"

namespace sampan {

struct Launch;
struct StepState;

/// While a step is open, this thread's ops are recorded, and run together as a plan. Steps nest,
/// and must close in order on the thread that opened them.
///
///     Step step;
///     backward(loss_of(batch));
///     update_parameters(rule, hyperparameters, updates);
///     step.finish();
class Step {
 public:
  /// An atomic step that fails leaves no trace in tensors that existed before it, in their
  /// gradients or in the random state. With `updates_last`, an optimizer's update must be its last
  /// op. Without, updates may come anywhere, at the price of a copy of all that they write.
  explicit Step(bool atomic = false, bool updates_last = true);
  /// Abandons the step if it is still open.
  ~Step();
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  /// Runs what is left and closes the step. If that throws, the step is abandoned.
  /// With `may_lag`, an outermost atomic step on a GPU does not wait to learn whether it failed.
  /// If it did, this thread's next flush or read throws, until `settle` has been called.
  void finish(bool may_lag = false);
  /// For a step that lags: waits for it, and if it has failed, undoes it and throws its error. No
  /// step may be open.
  void settle();
  [[nodiscard]] bool lags() const { return launch_ != nullptr; }
  /// Closes the step after an error. What was recorded still runs, so tensors stay readable. On
  /// another thread it only closes the step, and undoes nothing.
  void abandon() noexcept;

  /// Right after an outermost atomic step has failed on a NaN or an infinity: says which op made it
  /// first, or which input held it. Otherwise gives nothing.
  [[nodiscard]] std::string diagnose(const Namer& name_of) const;

  /// Whether this thread is inside a step.
  static bool is_open();

  /// Called before an op writes into a tensor, so that the write can be undone.
  static void before_write(const Op& op, const Tensor& tensor);

 private:
  /// Shared with the opening thread, since a garbage collector may destroy a step on any other.
  std::shared_ptr<StepState> state_;
  std::shared_ptr<Journal> journal_;
  std::shared_ptr<Launch> launch_;
};

}  // namespace sampan
