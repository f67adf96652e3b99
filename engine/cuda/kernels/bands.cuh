#pragma once

// Walking an image by `Bands`, and summing its channels.

#include "engine/cuda/kernels/batch_norm.h"
#include "engine/cuda/kernels/channel_map.cuh"

namespace sampan::cuda {

/// Two sums for each of some channels.
template <class A, int Width>
struct ChannelSums {
  Vector<A, Width> first, second;
};

/// One thread's place in its band.
template <class A, int Width>
class BandThread {
 public:
  using Sums = ChannelSums<A, Width>;
  struct Totals {
    A first, second;
  };

  explicit BandThread(const Bands& bands)
      : bands_(bands),
        span_(bands.across.value * Width),
        row_(bands.across.divide(threadIdx.x)),
        place_((threadIdx.x - row_ * bands.across.value) * Width),
        start_(static_cast<Index>(blockIdx.x) * span_),
        is_busy_(row_ < bands.down && start_ + place_ < bands.channels) {}

  /// The first of the channels that it walks, and that channel's place in the band. Even an idle
  /// thread's can be read.
  Index channel() const { return start_ + place(); }
  int place() const { return is_busy_ ? place_ : 0; }

  /// The first threads of a block each get the totals of one channel.
  bool has_totals() const { return threadIdx.x < span_ && own_channel() < bands_.channels; }
  Index own_channel() const { return start_ + threadIdx.x; }

  /// Calls `use(at, fetch(at))` for its vectors, with `Depth` fetches in flight.
  template <int Depth, bool Backwards, class Fetch, class Use>
  void walk(const Fetch& fetch, const Use& use) const {
    const Index row = static_cast<Index>(blockIdx.y) * bands_.down + row_;
    const Index stride = bands_.channels * bands_.down * gridDim.y * (Backwards ? -1 : 1);
    const Index count = bands_.rows * bands_.channels;
    const auto is_inside = [&](Index at) { return Backwards ? at >= 0 : at < count; };
    Index at = (Backwards ? bands_.rows - 1 - row : row) * bands_.channels + channel();
    for (; is_busy_ && is_inside(at); at += Depth * stride) {
      decltype(fetch(at)) fetched[Depth];
#pragma unroll
      for (int i = 0; i < Depth; ++i) {
        if (is_inside(at + i * stride)) fetched[i] = fetch(at + i * stride);
      }
#pragma unroll
      for (int i = 0; i < Depth; ++i) {
        if (is_inside(at + i * stride)) use(at + i * stride, fetched[i]);
      }
    }
  }

  /// Adds up the block's sums. All of the block must call it.
  Totals add_up(const Sums& sums) const {
    __shared__ Vector<A, Width> vectors[2][Bands::kThreads];
    __syncthreads();
    vectors[0][threadIdx.x] = sums.first;
    vectors[1][threadIdx.x] = sums.second;
    __syncthreads();
    // Each is [down, span]. All threads fold it into its first few rows, and then those into one.
    A* firsts = reinterpret_cast<A*>(vectors[0]);
    A* seconds = reinterpret_cast<A*>(vectors[1]);
    const auto add_column = [&](unsigned step, unsigned end) {
      Totals totals{};
#pragma unroll 4
      for (unsigned at = threadIdx.x; at < end; at += step) {
        totals = {totals.first + firsts[at], totals.second + seconds[at]};
      }
      return totals;
    };
    const unsigned folded = bands_.across.divide(Bands::kThreads / Width) * span_;
    if (threadIdx.x < folded) {
      const Totals totals = add_column(folded, bands_.down * span_);
      firsts[threadIdx.x] = totals.first;
      seconds[threadIdx.x] = totals.second;
    }
    __syncthreads();
    return threadIdx.x < span_ ? add_column(span_, folded) : Totals{};
  }

  void leave_part(void* partial_sums, const Totals& totals) const {
    if (!has_totals()) return;
    A* to = static_cast<A*>(partial_sums) + 2 * bands_.channels * blockIdx.y + own_channel();
    to[0] = totals.first;
    to[bands_.channels] = totals.second;
  }

  /// Its share of what all the band's blocks left.
  Sums collect_parts(const void* partial_sums) const {
    Sums sums{};
    if (!is_busy_) return sums;
#pragma unroll 2
    for (unsigned part = row_; part < gridDim.y; part += bands_.down) {
      const Index at = 2 * bands_.channels * part + channel();
      const auto first = of_channels<A, Width>(partial_sums, at);
      const auto second = of_channels<A, Width>(partial_sums, at + bands_.channels);
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) {
        sums.first[lane] += first[lane];
        sums.second[lane] += second[lane];
      }
    }
    return sums;
  }

 private:
  const Bands& bands_;
  /// Channels in a band.
  unsigned span_;
  int row_;
  int place_;
  Index start_;
  bool is_busy_;
};

}  // namespace sampan::cuda
