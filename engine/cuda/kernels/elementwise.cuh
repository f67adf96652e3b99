#pragma once

// The loops around a generated `Run`. That has `Parameters`, `kRank`, the integer type `Offset`,
// and `at(place)`, which reads all its inputs from a `Place` and then writes its outputs.

#include "engine/cuda/kernels/elementwise.h"
#include "engine/cuda/kernels/functions.cuh"

namespace sampan::cuda {

/// How a thread reaches its elements of an operand.
enum class Access {
  Scalar,     ///< There is only one.
  Dense,      ///< A vector, at the position itself.
  Row,        ///< A vector within the innermost axis.
  Repeated,   ///< One for the whole innermost axis.
  Scattered,  ///< One by one.
  Tiled,      ///< From shared memory.
};

template <class Run>
struct Coordinates {
  using Offset = typename Run::Offset;

  static Coordinates of(const typename Run::Parameters& parameters, Offset position) {
    Coordinates result;
#pragma unroll
    for (int axis = 0; axis + 1 < Run::kRank; ++axis) {
      const Offset rest = parameters.extents[axis].divide(position);
      result.along[axis] = position - rest * static_cast<Offset>(parameters.extents[axis].size);
      position = rest;
    }
    result.along[Run::kRank - 1] = position;
    return result;
  }

  template <class T>
  T* address(const typename Run::Parameters& parameters, int operand) const {
    Offset offset = 0;
#pragma unroll
    for (int axis = Run::kRank - 1; axis >= 0; --axis) {
      offset += along[axis] * static_cast<Offset>(parameters.strides[operand][axis]);
    }
    return static_cast<T*>(parameters.data[operand]) + offset;
  }

  Offset along[Run::kRank];
};

/// `Width` elements that follow each other in the first output.
template <class Run, int Width>
struct Place {
  static constexpr int kWidth = Width;

  template <class T, Access How>
  T* address(int operand, int lane) const {
    if constexpr (How == Access::Tiled) return static_cast<T*>(in_tile);
    if constexpr (How == Access::Scalar) return static_cast<T*>(parameters.data[operand]);
    if constexpr (How == Access::Dense) return static_cast<T*>(parameters.data[operand]) + position;
    const bool is_first = How != Access::Scattered || lane == 0;
    return (is_first ? first : Coordinates<Run>::of(parameters, position + lane))
        .template address<T>(parameters, operand);
  }

  template <class T, Access How>
  Vector<T, Width> read(int operand) const {
    if constexpr (How == Access::Dense || How == Access::Row) {
      return load<Width>(address<T, How>(operand, 0));
    } else {
      Vector<T, Width> values;
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) values[lane] = *address<T, How>(operand, lane);
      return values;
    }
  }

  template <class T, Access How>
  void write(int operand, const Vector<T, Width>& values) const {
    if constexpr (How == Access::Dense || How == Access::Row) {
      store(address<T, How>(operand, 0), values);
    } else {
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) *address<T, How>(operand, lane) = values[lane];
    }
  }

  const typename Run::Parameters& parameters;
  typename Run::Offset position;
  Coordinates<Run> first;
  void* in_tile;
};

template <class Run, int Width>
void run_at(const typename Run::Parameters& parameters, typename Run::Offset position) {
  Run::at(Place<Run, Width>{parameters, position, Coordinates<Run>::of(parameters, position), {}});
}

/// A thread for each whole vector, and then one for each element that is left.
template <class Run, int Width>
void elementwise(const typename Run::Parameters& parameters) {
  using Offset = typename Run::Offset;
  const Index vectors = static_cast<unsigned long>(parameters.count) / Width;
  const Index thread = thread_in_grid();
  if (thread < vectors) return run_at<Run, Width>(parameters, static_cast<Offset>(thread) * Width);
  if constexpr (Width > 1) {
    const Index position = vectors * (Width - 1) + thread;
    if (position < parameters.count) run_at<Run, 1>(parameters, static_cast<Offset>(position));
  }
}

/// A block for each tile. It reads input `Turned` along the second axis, and all else along the
/// first.
template <class Run, class T, int Turned>
void elementwise_in_tiles(const typename Run::Parameters& parameters) {
  using Offset = typename Run::Offset;
  constexpr int kRounds = Tile::kElements / kElementwiseThreads;
  __shared__ T turned[Tile::kPlaces];
  const Tile& tile = parameters.tile;

  auto corner = Coordinates<Run>::of(parameters, static_cast<Offset>(blockIdx.x));
  unsigned limits[2];
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) {
    corner.along[axis] *= static_cast<Offset>(tile.sides[axis].value);
    const Index left = tile.sizes[axis] - corner.along[axis];
    limits[axis] = left < tile.sides[axis].value ? left : tile.sides[axis].value;
  }
  // Neighbouring threads take neighbours along the axis `fast`.
  const auto visit = [&](int round, int fast, const auto& body) {
    const unsigned element = round * kElementwiseThreads + threadIdx.x;
    unsigned within[2];
    within[1 - fast] = tile.sides[fast].divide(element);
    within[fast] = element - within[1 - fast] * tile.sides[fast].value;
    if (within[0] >= limits[0] || within[1] >= limits[1]) return;
    Coordinates<Run> at = corner;
    at.along[0] += static_cast<Offset>(within[0]);
    at.along[1] += static_cast<Offset>(within[1]);
    body(at, turned[within[0] * tile.steps[0] + within[1] * tile.steps[1]]);
  };

  T loaded[kRounds] = {};
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    visit(round, 1, [&](const Coordinates<Run>& at, T&) {
      loaded[round] = *at.template address<T>(parameters, Turned);
    });
  }
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    visit(round, 1, [&](const Coordinates<Run>&, T& place) { place = loaded[round]; });
  }
  __syncthreads();
#pragma unroll 4
  for (int round = 0; round < kRounds; ++round) {
    visit(round, 0, [&](const Coordinates<Run>& at, T& place) {
      Run::at(Place<Run, 1>{parameters, 0, at, &place});
    });
  }
}

}  // namespace sampan::cuda
