#pragma once

#include <functional>

namespace sampan {

/// Called once, if nobody chose a device and the CPU is taken for want of a usable GPU.
std::function<void()>& on_falling_to_cpu();

}  // namespace sampan
