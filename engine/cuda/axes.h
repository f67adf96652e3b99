#pragma once

#include <array>
#include <span>
#include <utility>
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

/// With a `width`, the innermost axis counts vectors.
template <int Operands>
Walk<Operands> make_walk(MergedAxes axes, Dim width = 1) {
  static_assert(Walk<Operands>::kMostAxes == kMaxRank);
  axes[0].size /= width;
  for (Index& stride : axes[0].strides) stride *= width;
  Walk<Operands> walk{.axes = {}, .rank = 0, .count = 1};
  std::array<Index, Operands> passes{};
  for (const auto& [size, strides] : axes) {
    auto& axis = walk.axes[walk.rank++];
    axis.extent = Extent::of(size);
    for (int i = 0; i < Operands; ++i) {
      axis.strides.of[i] = strides[i] - std::exchange(passes[i], strides[i] * size);
    }
    walk.count *= size;
  }
  return walk;
}

}  // namespace sampan::cuda
