#pragma once

#include <functional>

namespace sampan {

/// Runs `forward` with history but keeps none of the tensors that its ops save. When a backward
/// pass first needs one, `again` must make the same calls. It sees the auto-cast, the random state
/// (with `replays_random`) and the earlier values of what `forward` overwrote, and its own writes
/// to tensors from outside are undone.
void recompute(const std::function<void()>& forward, std::function<void()> again,
               bool replays_random);

}  // namespace sampan
