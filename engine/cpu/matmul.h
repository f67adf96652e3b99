#pragma once

#include "engine/cpu/kernel.h"

namespace sampan::cpu {

/// A matmul's operands as [batch, rows, columns]. A shared right side makes one tall product.
struct Matrices {
  explicit Matrices(const Node& node);

  Layout left, right, result;
  bool relu;
};

/// For float32. Gives null for shapes at which it is not the fastest.
std::unique_ptr<Kernel> make_small_matmul(const Node& node);

}  // namespace sampan::cpu
