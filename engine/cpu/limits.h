#pragma once

// What the container allows. `root` is the folder that holds `proc` and `sys`.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace sampan::cpu {

/// The tightest CPU quota of this process's control group and its parents, in whole cores.
std::optional<int> cpu_quota(const std::filesystem::path& root);

/// The tightest memory limit, in bytes.
std::optional<std::int64_t> memory_quota(const std::filesystem::path& root);

/// The bytes that the system could hand out now without swapping.
std::optional<std::int64_t> available_memory(const std::filesystem::path& root);

}  // namespace sampan::cpu
