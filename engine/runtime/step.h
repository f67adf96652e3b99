#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "engine/core/random.h"
#include "engine/core/tensor.h"

namespace sampan {

/// While a step is open, this thread's ops are recorded, and run together as a plan. Steps nest,
/// and must close in order on the thread that opened them.
///
///     Step step;
///     backward(loss_of(batch));
///     update_parameters(rule, hyperparameters, updates);
///     step.finish();
class Step {
 public:
  /// An atomic step that fails leaves no trace in tensors that existed before it, nor in the random
  /// state. An optimizer's update must be its last op.
  explicit Step(bool atomic = false);
  /// Abandons the step if it is still open.
  ~Step();
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  /// Runs what is left and closes the step. If that throws, the step is abandoned.
  void finish();
  /// Closes the step after an error. What was recorded still runs, so tensors stay readable.
  void abandon() noexcept;

  /// The innermost open step of this thread, or null.
  static Step* current();

  /// Called before an op writes into an existing tensor, so that the write can be undone.
  void before_write(const Tensor& tensor);

 private:
  void undo();

  bool atomic_;
  bool open_ = true;
  Step* outer_;
  std::uint64_t first_serial_;
  RandomState random_state_;
  std::vector<std::pair<Tensor, Tensor>> backups_;
};

}  // namespace sampan
