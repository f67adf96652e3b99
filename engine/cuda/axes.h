#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/core/layout.h"
#include "engine/cuda/kernels/walk.h"

namespace sampan::cuda {

struct MergedAxis {
  Dim size = 1;
  /// One for each operand.
  std::vector<Index> strides;
};

/// Innermost first, and at least one.
using MergedAxes = std::vector<MergedAxis>;

/// The fewest axes that visit operands of this shape in row-major order.
MergedAxes merge_axes(const Shape& shape, std::span<const Strides> strides);

/// Whether every step of the operand along the outer axes is a multiple of `width`.
bool has_aligned_rows(const MergedAxes& axes, std::size_t operand, Dim width);
/// Whether the operand's elements come in aligned groups of `width` neighbours, if its first does.
bool has_vectors(const MergedAxes& axes, std::size_t operand, Dim width);

template <int Operands>
Walk<Operands> make_walk(const MergedAxes& axes) {
  static_assert(Walk<Operands>::kMostAxes == kMaxRank);
  Walk<Operands> walk{.axes = {}, .rank = 0, .count = 1};
  for (const auto& [size, strides] : axes) {
    auto& axis = walk.axes[walk.rank++];
    axis.extent = Extent::of(size);
    std::copy_n(strides.begin(), Operands, axis.strides.of);
    walk.count *= size;
  }
  return walk;
}

}  // namespace sampan::cuda
