#pragma once

// Sums walk backwards and maps forwards. So each pass begins where the one before it ended, with
// what the cache still holds. A result may take the place of an input that is an image.

#include "engine/cuda/kernels/bands.cuh"
#include "engine/cuda/kernels/functions.cuh"

namespace sampan::cuda {

/// How many vectors of each image a thread fetches at once.
template <int Images>
inline constexpr int kFetchDepth = (8 + Images - 1) / Images;

/// Measuring from a typical value keeps the variance exact when the mean is large. This is the
/// median of three, so that no single outlier is taken for one.
template <class T, int Width>
Vector<Compute<T>, Width> typical_values(const StatisticsParameters& parameters, Index channel) {
  const auto sample = [&](int elevenths) {
    const Index row = parameters.bands.rows * elevenths / 11;
    return Loaded<T, Width>::from(parameters.input, row * parameters.bands.channels + channel)
        .widened();
  };
  auto a = sample(2);
  const auto b = sample(5);
  const auto c = sample(9);
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    a[lane] = fmax(fmin(a[lane], b[lane]), fmin(fmax(a[lane], b[lane]), c[lane]));
  }
  return a;
}

/// The thread that has stored a channel's statistics goes on to `Arithmetic::run`.
template <class T, int Width, class Arithmetic>
void batch_statistics(const StatisticsParameters& parameters) {
  using A = Compute<T>;
  const BandThread<A, Width> thread(parameters.bands);
  const auto origins = typical_values<T, Width>(parameters, thread.channel());
  const A own_origin =
      typical_values<T, 1>(parameters, thread.has_totals() ? thread.own_channel() : 0)[0];

  ChannelSums<A, Width> sums{};
  thread.template walk<kFetchDepth<1>, true>(
      [&](Index at) { return Loaded<T, Width>::from(parameters.input, at); },
      [&](Index, const Loaded<T, Width>& loaded) {
        const auto x = loaded.widened();
#pragma unroll
        for (int lane = 0; lane < Width; ++lane) {
          const A distance = x[lane] - origins[lane];
          sums.first[lane] += distance;
          sums.second[lane] = fma(distance, distance, sums.second[lane]);
        }
      });
  auto totals = thread.add_up(sums);
  if (gridDim.y > 1) {
    thread.leave_part(parameters.partial_sums, totals);
    if (!is_last_block(parameters.counters + blockIdx.x, gridDim.y)) return;
    totals = thread.add_up(thread.collect_parts(parameters.partial_sums));
  }
  if (!thread.has_totals()) return;

  const A rows = parameters.bands.rows;
  const A offset = totals.first / rows;
  const A variance = fma(-offset, offset, totals.second / rows);
  static_cast<A*>(parameters.mean)[thread.own_channel()] = own_origin + offset;
  static_cast<A*>(parameters.variance)[thread.own_channel()] = variance < 0 ? 0 : variance;
  Arithmetic::run(parameters, thread.own_channel());
}

template <class T, int Width, int Activation, bool HasResidual, bool MapsResidual, bool StoresBits>
void batch_norm(const NormParameters& parameters) {
  using A = Compute<T>;
  using Map = ChannelMap<A, Width>;
  const BandThread<A, Width> thread(parameters.bands);
  const Map map = Map::from(parameters.map, thread.channel());
  const Map residual_map =
      MapsResidual ? Map::from(parameters.residual_map, thread.channel()) : map;
  struct Fetched {
    Loaded<T, Width> input, residual;
  };
  thread.template walk<kFetchDepth<1 + HasResidual>, false>(
      [&](Index at) {
        Fetched fetched{Loaded<T, Width>::from(parameters.input, at)};
        if constexpr (HasResidual)
          fetched.residual = Loaded<T, Width>::from(parameters.residual, at);
        return fetched;
      },
      [&](Index at, const Fetched& fetched) {
        auto values = fetched.input.widened();
        const auto residual = fetched.residual.widened();
        unsigned bits = 0;
#pragma unroll
        for (int lane = 0; lane < Width; ++lane) {
          A value = map(values[lane], lane);
          if constexpr (HasResidual) {
            value =
                as_stored<T>(value) +
                (MapsResidual ? as_stored<T>(residual_map(residual[lane], lane)) : residual[lane]);
          }
          if (Gate<T, Activation>::is_open(value)) bits |= 1U << lane;
          values[lane] = Gate<T, Activation>::activate(value);
        }
        store_as<T>(parameters.output, at, values);
        if constexpr (StoresBits)
          parameters.open_bits[static_cast<unsigned long>(at) / Width] = bits;
      });
}

template <class T, int Width, int Activation, MaskSource Source, bool HasAddend>
class NormGradient {
 public:
  using A = Compute<T>;
  using Thread = BandThread<A, Width>;

  NormGradient(const NormGradientParameters& parameters, const Thread& thread)
      : parameters_(parameters),
        thread_(thread),
        map_(ChannelMap<A, Width>::from(parameters.map, thread.channel())) {}

  /// Sums the masked gradient, and its products with the centred input.
  ChannelSums<A, Width> first_pass() const {
    ChannelSums<A, Width> sums{};
    thread_.template walk<kFetchDepth<2 + HasAddend + (Source == MaskSource::Output)>, true>(
        [&](Index at) {
          Fetched fetched{Image::from(parameters_.gradient, at),
                          Image::from(parameters_.input, at)};
          if constexpr (HasAddend) fetched.addend = Image::from(parameters_.addend, at);
          if constexpr (Source == MaskSource::Output)
            fetched.output = Image::from(parameters_.mask, at);
          if constexpr (Source == MaskSource::Bits) {
            fetched.bits = static_cast<const unsigned char*>(
                parameters_.mask)[static_cast<unsigned long>(at) / Width];
          }
          return fetched;
        },
        [&](Index at, const Fetched& fetched) {
          auto gradient = fetched.gradient.widened();
          const auto x = fetched.input.widened();
          const auto addend = fetched.addend.widened();
          const auto output = fetched.output.widened();
#pragma unroll
          for (int lane = 0; lane < Width; ++lane) {
            A& value = gradient[lane];
            if constexpr (HasAddend) value = as_stored<T>(value + addend[lane]);
            const bool is_open =
                Source == MaskSource::Bits
                    ? (fetched.bits & 1U << lane) != 0
                    : Gate<T, Activation>::is_open(Source == MaskSource::Input ? map_(x[lane], lane)
                                                                               : output[lane]);
            value = is_open ? value : 0;
            sums.first[lane] += value;
            sums.second[lane] = fma(value, x[lane] - map_.centre[lane], sums.second[lane]);
          }
          if constexpr (kStoresMasked) store_as<T>(parameters_.masked, at, gradient);
        });
    return sums;
  }

  /// Takes from the gradient the line that the batch's statistics explain.
  void second_pass(const Vector<A, Width>& levels, const Vector<A, Width>& slopes) const {
    const void* gradients = kStoresMasked ? parameters_.masked : parameters_.gradient;
    thread_.template walk<kFetchDepth<2>, false>(
        [&](Index at) {
          return Fetched{Image::from(gradients, at), Image::from(parameters_.input, at)};
        },
        [&](Index at, const Fetched& fetched) {
          auto gradient = fetched.gradient.widened();
          const auto x = fetched.input.widened();
#pragma unroll
          for (int lane = 0; lane < Width; ++lane) {
            const bool is_open = kStoresMasked || Gate<T, Activation>::is_open(map_(x[lane], lane));
            const A explained = fma(x[lane] - map_.centre[lane], slopes[lane], levels[lane]);
            gradient[lane] = ((is_open ? gradient[lane] : 0) - explained) * map_.scale[lane];
          }
          store_as<T>(parameters_.of_input, at, gradient);
        });
  }

 private:
  using Image = Loaded<T, Width>;
  struct Fetched {
    Image gradient, input, addend, output;
    unsigned bits;
  };

  static constexpr bool kStoresMasked =
      HasAddend || Source == MaskSource::Output || Source == MaskSource::Bits;

  const NormGradientParameters& parameters_;
  const Thread& thread_;
  ChannelMap<A, Width> map_;
};

/// Each block of the second pass adds up the first's parts for itself, which is quicker than for
/// all to wait while one block does.
template <class T, int Width, int Activation, MaskSource Source, bool HasAddend>
void batch_norm_grad(const NormGradientParameters& parameters) {
  using A = Compute<T>;
  const BandThread<A, Width> thread(parameters.bands);
  const NormGradient<T, Width, Activation, Source, HasAddend> passes(parameters, thread);
  const Index channel = thread.has_totals() ? thread.own_channel() : 0;
  const A inverse_deviation = static_cast<const A*>(parameters.inverse_deviation)[channel];
  const auto totals =
      thread.add_up(parameters.makes_first_pass ? passes.first_pass()
                                                : thread.collect_parts(parameters.partial_sums));
  if (!parameters.makes_second_pass) return thread.leave_part(parameters.partial_sums, totals);

  __shared__ Vector<A, Width> levels[Bands::kWidest];
  __shared__ Vector<A, Width> slopes[Bands::kWidest];
  if (thread.has_totals()) {
    const A rows = parameters.bands.rows;
    const A of_weight = totals.second * inverse_deviation;
    levels[threadIdx.x / Width][threadIdx.x % Width] = totals.first / rows;
    slopes[threadIdx.x / Width][threadIdx.x % Width] = of_weight * inverse_deviation / rows;
    if (blockIdx.y == 0) {
      static_cast<A*>(parameters.of_weight)[channel] = of_weight;
      static_cast<A*>(parameters.of_bias)[channel] = totals.first;
    }
  }
  __syncthreads();
  const Vector<A, Width> level = levels[thread.place() / Width];
  const Vector<A, Width> slope = slopes[thread.place() / Width];
  passes.second_pass(level, slope);
}

}  // namespace sampan::cuda
