#pragma once

#include <map>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "engine/runtime/site.h"

namespace sampan {

/// Seconds on the host's steady clock.
double host_seconds();

/// While it exists, times the kernels and the planning of the thread that made it.
class Profile {
 public:
  /// Planning has the name "planning", and a fused node that of its ops, as in "matmul+add".
  struct Label {
    std::string name;
    LayerName layer = nullptr;
    Pass pass = Pass::Other;

    auto operator<=>(const Label&) const = default;
  };
  struct Total {
    std::int64_t calls = 0;
    double seconds = 0;
  };
  struct Event {
    Label label;
    double start = 0;
    double seconds = 0;
  };
  struct Findings {
    std::map<Label, Total> totals;
    std::vector<Event> events;
  };

  Profile();
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Gives what was timed since the last call. Until the next, up to this many events are kept.
  Findings take(std::size_t most_events);

  // These two need the engine lock.
  static bool watches(std::thread::id thread);
  static void report(std::thread::id thread, const Label& label, double start, double end);

 private:
  std::thread::id thread_ = std::this_thread::get_id();
  std::size_t most_events_ = 0;
  Findings findings_;
};

}  // namespace sampan
