#pragma once

#include <cstdint>

namespace sampan {

/// How an elementwise op types its result.
enum class ElementwiseKind : std::uint8_t {
  Number,  ///< The operands' common type.
  Real,    ///< The same, but integers become float32.
  Whole,   ///< The same, but floats are refused.
  Test,    ///< Compares in the common type and gives bool.
  Choice,  ///< The first operand is a bool condition, and has no say in the type.
};

}  // namespace sampan
