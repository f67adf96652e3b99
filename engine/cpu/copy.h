#pragma once

#include "engine/cpu/kernel.h"

namespace sampan::cpu {

/// Copies between two layouts of one type. The source broadcasts to the target.
std::unique_ptr<Kernel> make_plain_copy(const Layout& from, const Layout& to);

}  // namespace sampan::cpu
