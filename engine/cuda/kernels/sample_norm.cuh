#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/sample_norm.h"

namespace sampan::cuda {

template <class C>
struct GroupStatistics {
  C centre;
  C rest;
  C scale;

  C unit(C value) const { return (value - centre - rest) * scale; }
};

/// A thread's place among those that share one group of one sample.
template <class T, int Width>
struct GroupTeam {
  using C = Compute<T>;
  using Values = Vector<C, Width>;

  explicit GroupTeam(const SampleGroups& groups)
      : groups(groups),
        size(1 << groups.team_bits),
        lane(threadIdx.x & (size - 1)),
        number(thread_in_grid() >> groups.team_bits),
        has_work(number < groups.samples * groups.groups),
        count(groups.positions * groups.width),
        sample_start(number / groups.groups * groups.groups * count),
        first_channel(number % groups.groups * groups.width) {}

  /// Calls `visit(place, channel)` for this thread's share of the vectors.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (!has_work) return;
#pragma unroll 4
    for (Index i = lane * Width; i < count; i += size * Width) {
      const Index position = groups.positions == 1 ? 0 : i / groups.width;
      const Index channel = first_channel + i - position * groups.width;
      visit(sample_start + position * groups.groups * groups.width + channel, channel);
    }
  }

  /// The mean over the group of what the threads have summed. The whole block must call it.
  C mean(C value) const {
    if (size > kWarp) return reduce_block(value, [](C a, C b) { return a + b; }) / count;
    for (int mask = size / 2; mask > 0; mask /= 2) value += exchange(value, mask);
    return value / count;
  }

  static Values read(const void* elements, Index place) {
    return convert_all<C>(load<Width>(static_cast<const T*>(elements) + place));
  }

  static Values parameter(const void* values, Index channel, C absent) {
    if (values != nullptr) return load<Width>(static_cast<const C*>(values) + channel);
    Values filled;
    for (C& value : filled.lanes) value = absent;
    return filled;
  }

  const SampleGroups& groups;
  int size;
  int lane;
  Index number;
  bool has_work;
  Index count;
  Index sample_start;
  Index first_channel;
};

template <class T, int Width>
void sample_norm(const SampleNormParameters& parameters) {
  using C = Compute<T>;
  const SampleGroups& groups = parameters.groups;
  const GroupTeam<T, Width> team(groups);
  GroupStatistics<C> own{};
  if (groups.subtracts_mean) {
    team.for_each([&](Index place, Index) {
      const auto values = team.read(groups.input, place);
      for (const C value : values.lanes) own.centre += value;
    });
    own.centre = team.mean(own.centre);
  }
  C sum = 0;
  C squares = 0;
  team.for_each([&](Index place, Index) {
    const auto values = team.read(groups.input, place);
    for (const C value : values.lanes) {
      sum += value - own.centre;
      squares = fma(value - own.centre, value - own.centre, squares);
    }
  });
  if (groups.subtracts_mean) own.rest = team.mean(sum);
  const C variance = team.mean(squares) - own.rest * own.rest;
  own.scale = 1 / sqrt((variance < 0 ? 0 : variance) + *static_cast<const C*>(parameters.epsilon));
  if (team.has_work && team.lane == 0) {
    static_cast<GroupStatistics<C>*>(parameters.statistics)[team.number] = own;
  }
  team.for_each([&](Index place, Index channel) {
    auto values = team.read(groups.input, place);
    const auto weights = team.parameter(groups.weight, channel, 1);
    const auto biases = team.parameter(parameters.bias, channel, 0);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] = fma(own.unit(values[i]), weights[i], biases[i]);
    store(static_cast<T*>(parameters.result) + place, convert_all<T>(values));
  });
}

template <class T, int Width>
void sample_norm_gradient(const SampleNormGradientParameters& parameters) {
  using C = Compute<T>;
  const SampleGroups& groups = parameters.groups;
  const GroupTeam<T, Width> team(groups);
  const GroupStatistics<C> own = static_cast<const GroupStatistics<C>*>(
      parameters.statistics)[team.has_work ? team.number : 0];
  // What `use(normalised value, weighted gradient)` gives for each lane of a vector.
  const auto map = [&](Index place, Index channel, const auto& use) {
    auto values = team.read(groups.input, place);
    const auto gradients = team.read(parameters.gradient, place);
    const auto weights = team.parameter(groups.weight, channel, 1);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] = use(own.unit(values[i]), gradients[i] * weights[i]);
    return values;
  };
  C shift = 0;
  C slope = 0;
  team.for_each([&](Index place, Index channel) {
    map(place, channel, [&](C unit, C weighted) {
      shift += weighted;
      return slope = fma(unit, weighted, slope);
    });
  });
  shift = groups.subtracts_mean ? team.mean(shift) : 0;
  slope = team.mean(slope);
  team.for_each([&](Index place, Index channel) {
    const auto values = map(place, channel, [&](C unit, C weighted) {
      return (weighted - shift - unit * slope) * own.scale;
    });
    store(static_cast<T*>(parameters.result) + place, convert_all<T>(values));
  });
}

/// A block sums a warp's width of channels over one slab of samples.
template <class T>
void sample_norm_parameter_gradients(const SampleNormGradientParameters& parameters) {
  using C = Compute<T>;
  constexpr int kWarps = kSampleNormThreads / kWarp;
  __shared__ C parts[2][kSampleNormThreads];
  const SampleGroups& groups = parameters.groups;
  const Index channels = groups.groups * groups.width;
  const Index channel = static_cast<Index>(blockIdx.x) * kWarp + threadIdx.x % kWarp;
  const Index slab = blockIdx.y;
  const Index begin = groups.samples * slab / gridDim.y * groups.positions;
  const Index end = groups.samples * (slab + 1) / gridDim.y * groups.positions;
  const Index group = channel / groups.width;
  const auto* statistics = static_cast<const GroupStatistics<C>*>(parameters.statistics);
  C of_weight = 0;
  C of_bias = 0;
#pragma unroll 4
  for (Index row = begin + threadIdx.x / kWarp; row < end && channel < channels; row += kWarps) {
    const Index sample = groups.positions == 1 ? row : row / groups.positions;
    const Index place = row * channels + channel;
    const C value = convert<C>(static_cast<const T*>(groups.input)[place]);
    const C gradient = convert<C>(static_cast<const T*>(parameters.gradient)[place]);
    of_weight = fma(gradient, statistics[sample * groups.groups + group].unit(value), of_weight);
    of_bias += gradient;
  }
  parts[0][threadIdx.x] = of_weight;
  parts[1][threadIdx.x] = of_bias;
  __syncthreads();
  if (threadIdx.x >= kWarp || channel >= channels) return;
  for (int warp = 1; warp < kWarps; ++warp) {
    of_weight += parts[0][warp * kWarp + threadIdx.x];
    of_bias += parts[1][warp * kWarp + threadIdx.x];
  }
  static_cast<C*>(parameters.of_weight)[slab * channels + channel] = of_weight;
  static_cast<C*>(parameters.of_bias)[slab * channels + channel] = of_bias;
}

}  // namespace sampan::cuda
