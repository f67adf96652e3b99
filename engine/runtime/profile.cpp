#include "engine/runtime/profile.h"

#include <chrono>

#include "engine/runtime/engine.h"

namespace sampan {

double host_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Profile::Profile() {
  const auto lock = lock_engine();
  engine().profiles.push_back(this);
}

Profile::~Profile() {
  const auto lock = lock_engine();
  std::erase(engine().profiles, this);
}

Profile::Findings Profile::take(std::size_t most_events) {
  const auto lock = lock_engine();
  most_events_ = most_events;
  return std::exchange(findings_, {});
}

bool Profile::watches(std::thread::id thread) {
  return std::ranges::any_of(engine().profiles,
                             [&](const Profile* profile) { return profile->thread_ == thread; });
}

void Profile::report(std::thread::id thread, const Label& label, double start, double end) {
  for (Profile* profile : engine().profiles) {
    if (profile->thread_ != thread) continue;
    auto& [totals, events] = profile->findings_;
    Total& total = totals[label];
    ++total.calls;
    total.seconds += end - start;
    if (events.size() < profile->most_events_) events.push_back({label, start, end - start});
  }
}

}  // namespace sampan
