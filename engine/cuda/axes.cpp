#include "engine/cuda/axes.h"

#include <algorithm>

namespace sampan::cuda {

MergedAxes merge_axes(const Shape& shape, std::span<const Strides> strides) {
  MergedAxes axes;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    MergedAxis next{shape[axis], {}};
    bool continues = !axes.empty();
    for (std::size_t i = 0; i < strides.size(); ++i) {
      next.strides.push_back(strides[i][axis]);
      continues = continues && next.strides[i] == axes.back().strides[i] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(std::move(next));
    }
  }
  if (axes.empty()) axes.push_back({1, std::vector<Index>(strides.size())});
  return axes;
}

bool has_aligned_rows(const MergedAxes& axes, std::size_t operand, Dim width) {
  return std::all_of(axes.begin() + 1, axes.end(),
                     [&](const MergedAxis& axis) { return axis.strides[operand] % width == 0; });
}

bool has_vectors(const MergedAxes& axes, std::size_t operand, Dim width) {
  return axes[0].strides[operand] == 1 && axes[0].size % width == 0 &&
         has_aligned_rows(axes, operand, width);
}

}  // namespace sampan::cuda
