#pragma once

#include "engine/cuda/kernels/channel_map.cuh"
#include "engine/cuda/kernels/resampling.h"

namespace sampan::cuda {

/// Calls `visit(place, weight)` for each tap of one output.
template <class A, class Visit>
void for_each_tap(const ResampleAxis& axis, Index output, const Visit& visit) {
  const A* pairs = static_cast<const A*>(axis.table) + 2 * output * axis.taps;
#pragma unroll 1
  for (Index tap = 0; tap < axis.taps; ++tap) {
    const Vector<A, 2> pair = load<2>(pairs + 2 * tap);
    if (!(pair[1] != 0 && pair[0] >= 0 && pair[0] < static_cast<A>(axis.input))) return;
    visit(static_cast<int>(pair[0]), pair[1]);
  }
}

template <class T, int Width>
void resample(const ResampleParameters& parameters) {
  using A = Compute<T>;
  const Index item = thread_in_grid();
  if (item >= parameters.items) return;
  const ResampleAxis& rows = parameters.rows;
  const ResampleAxis& columns = parameters.columns;
  const Index pixel = parameters.vectors.divide(item);
  const Index line = columns.output.divide(pixel);
  const Index image = rows.output.divide(line);
  const Index vector = item - pixel * parameters.vectors.size;

  Vector<A, Width> sum{};
  for_each_tap<A>(rows, line - image * rows.output.size, [&](int y, A down) {
    const Index start = (image * rows.input + y) * columns.input;
    for_each_tap<A>(columns, pixel - line * columns.output.size, [&](int x, A across) {
      const Index at = ((start + x) * parameters.vectors.size + vector) * Width;
      const auto values = Loaded<T, Width>::from(parameters.source, at).widened();
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) {
        sum[lane] = fma(values[lane], down * across, sum[lane]);
      }
    });
  });
  store_as<T>(parameters.result, item * Width, sum);
}

}  // namespace sampan::cuda
