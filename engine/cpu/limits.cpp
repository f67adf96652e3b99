#include "engine/cpu/limits.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace sampan::cpu {
namespace {

namespace fs = std::filesystem;

/// The folders of this process's group and its parents, for cgroup v2 and for a v1 controller.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    fs::path folder = root / "sys/fs/cgroup" / (is_v2 ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

/// The file's leading numbers. "max" and a missing file give none.
std::vector<std::int64_t> numbers_in(const fs::path& path) {
  std::vector<std::int64_t> numbers;
  std::ifstream file(path);
  for (std::int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

}  // namespace

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> tightest;
  for (const fs::path& folder : group_folders(root, "cpu")) {
    std::vector<std::int64_t> quota;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      std::ranges::copy(numbers_in(folder / name), std::back_inserter(quota));
    }
    if (quota.size() != 2 || quota[0] <= 0 || quota[1] <= 0) continue;
    // Rounded down: threads that overrun the quota are all stopped until the period ends.
    const auto cores = static_cast<int>(std::clamp<std::int64_t>(quota[0] / quota[1], 1, 1 << 20));
    tightest = std::min(tightest.value_or(cores), cores);
  }
  return tightest;
}

std::optional<std::int64_t> memory_quota(const fs::path& root) {
  std::optional<std::int64_t> tightest;
  for (const fs::path& folder : group_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      for (const std::int64_t bytes : numbers_in(folder / name)) {
        tightest = std::min(tightest.value_or(bytes), bytes);
      }
    }
  }
  return tightest;
}

std::optional<std::int64_t> available_memory(const fs::path& root) {
  std::ifstream file(root / "proc/meminfo");
  for (std::string word; file >> word;) {
    if (std::int64_t kibibytes = 0; word == "MemAvailable:" && file >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return std::nullopt;
}

}  // namespace sampan::cpu
