#pragma once

#include "engine/graph/op.h"

namespace sampan {

/// A sparse linear map along one axis, and its transpose. Each is a table [outputs, taps, 2] of
/// places in the input and their weights, in the image's compute type. An output's taps end at the
/// first weight of zero, or place outside the input.
struct AxisMap {
  Tensor table;
  Tensor transposed;
};

/// The most places along an axis, which is as many as float32 can count.
inline constexpr Dim kMostPlaces = Dim{1} << 24;

/// Applies one map down and one across [N, C, H, W] images. The result is channels-last in memory.
/// The gradient is this op with the transposed maps, so it gathers and needs no atomics.
Tensor resample2d(const Tensor& input, const AxisMap& rows, const AxisMap& columns);

}  // namespace sampan
