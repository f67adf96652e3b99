#pragma once

#include "engine/runtime/runtime.h"

namespace sampan::python {

/// From this size, a copy takes longer than handing over the interpreter's lock.
inline constexpr std::int64_t kLongCopyBytes = 1 << 20;

/// Lets other Python threads run while it lives. With pybind11's own guard, a daemon thread that is
/// still at work when Python exits would abort the process.
class ReleasedInterpreter {
 public:
  ReleasedInterpreter() = default;
  ReleasedInterpreter(const ReleasedInterpreter&) = delete;
  ReleasedInterpreter& operator=(const ReleasedInterpreter&) = delete;
  ~ReleasedInterpreter() {
    if (token_ != nullptr) blocking_hooks().leave(token_);
  }

 private:
  void* token_ = blocking_hooks().enter();
};

}  // namespace sampan::python
