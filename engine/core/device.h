#pragma once

#include <cstddef>
#include <cstdint>

namespace sampan {

/// A process uses at most one GPU.
enum class Device : std::uint8_t { Cpu, Gpu };

inline constexpr std::size_t kDeviceCount = 2;

}  // namespace sampan
