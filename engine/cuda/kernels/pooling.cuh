#pragma once

// Pooling over channels-last images. `Position` is int, unsigned char or, without positions, void.

#include "engine/cuda/kernels/channel_map.cuh"
#include "engine/cuda/kernels/pooling.h"

namespace sampan::cuda {

struct PoolSpan {
  int begin;
  int end;
  /// What an average divides by.
  int weight;
};

/// Of `parts` parts of `size` places, the places that one overlaps.
inline PoolSpan adaptive_span(Index part, Index parts, Index size) {
  const int begin = part * size / parts;
  const int end = ((part + 1) * size + parts - 1) / parts;
  return {begin, end, end - begin};
}

/// The places that a window covers.
template <bool IsAdaptive>
PoolSpan window_at(const PoolAxis& axis, int window) {
  if (IsAdaptive && axis.size == 0) return adaptive_span(window, axis.output, axis.input);
  const int start = window * static_cast<int>(axis.stride.value) - axis.pad_before;
  const int stop = start + axis.size;
  return {start < 0 ? 0 : start, stop < axis.input ? stop : axis.input,
          (stop < axis.end_counted ? stop : axis.end_counted) -
              (start < axis.first_counted ? axis.first_counted : start)};
}

/// The windows that cover a place.
template <bool IsAdaptive>
PoolSpan windows_over(const PoolAxis& axis, int place) {
  if (IsAdaptive && axis.size == 0) return adaptive_span(place, axis.input, axis.output);
  const int padded = place + axis.pad_before;
  const int begin = padded < axis.size ? 0 : axis.stride.divide(padded - axis.size) + 1;
  const int end = axis.stride.divide(padded) + 1;
  return {begin, end < axis.output ? end : axis.output, 0};
}

template <int Width>
struct PoolItem {
  PoolItem(const PoolParameters& parameters, unsigned item) {
    const unsigned pixel = parameters.vectors.divide(item);
    const unsigned line = parameters.width.divide(pixel);
    const unsigned in_launch = parameters.height.divide(line);
    channel = static_cast<Index>(item - pixel * parameters.vectors.value) * Width;
    column = pixel - line * parameters.width.value;
    row = line - in_launch * parameters.height.value;
    image = parameters.first_image + in_launch;
    at = offset(parameters, parameters.height.value, parameters.width.value) +
         (row * parameters.width.value + column) * parameters.channels;
  }

  /// Where its channels start in its image, among images of this size.
  Index offset(const PoolParameters& parameters, Index height, Index width) const {
    return image * height * width * parameters.channels + channel;
  }

  Index image, channel, at;
  int row, column;
};

/// A byte holds the row and the column within the window.
template <class Position>
int position_of(int row, int column, const PoolSpan& rows, const PoolSpan& columns, int width) {
  if constexpr (kSame<Position, int>) return row * width + column;
  return (row - rows.begin) * 16 + column - columns.begin;
}

/// Loads `Rows` by `Columns` pixels at once, so `Rows` is one unless they cover a window. Past the
/// window's edge it reads the last pixel again, which changes nothing.
template <class T, int Width, class Position, bool IsAdaptive, int Rows, int Columns,
          bool MapsInput, int Activation>
void max_pool(const PoolParameters& parameters) {
  using A = Compute<T>;
  if (thread_in_grid() >= parameters.items) return;
  const PoolItem<Width> item(parameters, thread_in_grid());
  const PoolSpan rows = window_at<IsAdaptive>(parameters.rows, item.row);
  const PoolSpan columns = window_at<IsAdaptive>(parameters.columns, item.column);
  const int width = parameters.columns.input;
  const Index image = item.offset(parameters, parameters.rows.input, width);
  ChannelMap<A, Width> map{};
  if constexpr (MapsInput) map = ChannelMap<A, Width>::from(parameters.map, item.channel);

  Vector<A, Width> best;
  Vector<int, Width> where;
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    best[lane] = -infinity<A>();
    where[lane] = position_of<Position>(rows.begin, columns.begin, rows, columns, width);
  }
  for (int top = rows.begin; top < rows.end; top += Rows) {
    for (int left = columns.begin; left < columns.end; left += Columns) {
      Loaded<T, Width> pixels[Rows * Columns];
      int positions[Rows * Columns];
#pragma unroll
      for (int i = 0; i < Rows * Columns; ++i) {
        const int row = top + i / Columns < rows.end ? top + i / Columns : rows.end - 1;
        const int column = left + i % Columns < columns.end ? left + i % Columns : columns.end - 1;
        pixels[i] = Loaded<T, Width>::from(parameters.source,
                                           image + (row * width + column) * parameters.channels);
        positions[i] = position_of<Position>(row, column, rows, columns, width);
      }
#pragma unroll
      for (int i = 0; i < Rows * Columns; ++i) {
        const auto values = pixels[i].widened();
#pragma unroll
        for (int lane = 0; lane < Width; ++lane) {
          A value = values[lane];
          if constexpr (MapsInput)
            value = as_stored<T>(Gate<T, Activation>::activate(map(value, lane)));
          const bool wins = value > best[lane] || value != value;
          best[lane] = wins ? value : best[lane];
          where[lane] = wins ? positions[i] : where[lane];
        }
      }
    }
  }
  store_as<T>(parameters.result, item.at, best);
  if constexpr (!kSame<Position, void>) store_as<Position>(parameters.positions, item.at, where);
}

template <class T, int Width, bool IsAdaptive>
void average_pool(const PoolParameters& parameters) {
  using A = Compute<T>;
  constexpr int kDepth = 4;
  const unsigned in_block = 1U << parameters.block_shift;
  const unsigned number = blockIdx.x * in_block + (threadIdx.x & (in_block - 1));
  const bool is_busy = number < parameters.items;
  const PoolItem<Width> item(parameters, is_busy ? number : 0);
  const PoolSpan rows = window_at<IsAdaptive>(parameters.rows, item.row);
  const PoolSpan columns = window_at<IsAdaptive>(parameters.columns, item.column);
  const unsigned width = parameters.columns.input;
  const Index corner = item.offset(parameters, parameters.rows.input, width) +
                       (rows.begin * width + columns.begin) * parameters.channels;
  const unsigned across = columns.end - columns.begin;
  const unsigned taps = is_busy ? (rows.end - rows.begin) * across : 0;
  const unsigned sharers = PoolParameters::kThreads >> parameters.block_shift;

  Vector<A, Width> sum{};
  const auto add = [&](const Vector<A, Width>& values) {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) sum[lane] += values[lane];
  };
  for (unsigned first = threadIdx.x >> parameters.block_shift; first < taps;
       first += kDepth * sharers) {
    Loaded<T, Width> pixels[kDepth]{};
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      const unsigned tap = first + i * sharers;
      const unsigned pixel = tap + tap / across * (width - across);
      if (tap < taps)
        pixels[i] = Loaded<T, Width>::from(parameters.source, corner + pixel * parameters.channels);
    }
#pragma unroll
    for (int i = 0; i < kDepth; ++i) add(pixels[i].widened());
  }

  __shared__ Vector<A, Width> sums[PoolParameters::kThreads];
  for (unsigned half = PoolParameters::kThreads / 2; half >= in_block; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < half) add(sums[threadIdx.x + half]);
  }
  if (!is_busy || threadIdx.x >= in_block) return;
  const A weight = static_cast<Index>(rows.weight) * columns.weight;
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) sum[lane] /= weight;
  store_as<T>(parameters.result, item.at, sum);
}

/// The gradient of a max pool or, without positions, of an average. Each pixel gathers from the
/// windows that cover it.
template <class T, int Width, class Position, bool IsAdaptive>
void unpool(const PoolParameters& parameters) {
  using A = Compute<T>;
  if (thread_in_grid() >= parameters.items) return;
  const PoolItem<Width> item(parameters, thread_in_grid());
  const PoolSpan down = windows_over<IsAdaptive>(parameters.rows, item.row);
  const PoolSpan across = windows_over<IsAdaptive>(parameters.columns, item.column);
  const Index image = item.offset(parameters, parameters.rows.output, parameters.columns.output);

  Vector<A, Width> sum{};
#pragma unroll 1
  for (int y = down.begin; y < down.end; ++y) {
    const PoolSpan rows = window_at<IsAdaptive>(parameters.rows, y);
#pragma unroll 1
    for (int x = across.begin; x < across.end; ++x) {
      const PoolSpan columns = window_at<IsAdaptive>(parameters.columns, x);
      const Index at = image + (y * parameters.columns.output + x) * parameters.channels;
      const auto gradient = Loaded<T, Width>::from(parameters.source, at).widened();
      if constexpr (kSame<Position, void>) {
        const A share = 1 / static_cast<A>(static_cast<Index>(rows.weight) * columns.weight);
#pragma unroll
        for (int lane = 0; lane < Width; ++lane) sum[lane] = fma(gradient[lane], share, sum[lane]);
      } else {
        const auto where = load<Width>(static_cast<const Position*>(parameters.positions) + at);
        const int here =
            position_of<Position>(item.row, item.column, rows, columns, parameters.columns.input);
#pragma unroll
        for (int lane = 0; lane < Width; ++lane) {
          if (where[lane] == here) sum[lane] += gradient[lane];
        }
      }
    }
  }
  store_as<T>(parameters.result, item.at, sum);
}

}  // namespace sampan::cuda
