#pragma once

// Precompiled loops over contiguous elements, for this processor's instruction set.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/core/dtype.h"

namespace sampan::cpu {

/// The result may be the very elements of an operand. Operands past the op's arity are not read.
using Loop = void (*)(std::byte* result, const std::byte* a, const std::byte* b, const std::byte* c,
                      std::int64_t count);

/// The loop of a row of elementwise.inc, in a compute type. A test gives one or zero in that type.
Loop elementwise_loop(std::string_view op, DType dtype);

/// The types must be equal, or one must be a compute type. Floats saturate as integers.
Loop conversion_loop(DType from, DType to);

}  // namespace sampan::cpu
