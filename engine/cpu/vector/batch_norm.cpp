// Images are [rows, channels] here. A result may take the place of an input that is an image.

#include "engine/ops/batch_norm.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/channel_map.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// One pack of channels in one row or two, which share the loads of its factors and sums.
struct Strip {
  Dim channel;
  Dim count;
  Dim first;
  Dim rows;
  Dim stride;

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    HWY_UNROLL(2)
    for (Dim row = 0; row < rows; ++row) visit(first + row * stride);
  }
};

/// Walks rows [begin, end), each with the row that is `distance` further on if `Rows` is two. The
/// pair must be far apart: going to and fro between neighbours halves what the prefetcher delivers.
template <class T, Dim Rows, class Body>
HWY_INLINE void for_each_strip(Dim begin, Dim end, Dim distance, Dim channels, const Body& body) {
  for (Dim row = begin; row < end; ++row) {
    for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      body(Strip{at, count, row * channels + at, Rows, distance * channels});
    });
  }
}

template <class T, class Body>
void for_all_strips(Dim rows, Dim channels, const Body& body) {
  parallel_for(rows, channels, [&](Dim begin, Dim end, int) HWY_ATTR {
    // A copy, which the compiler knows that no store changes.
    const Body local = body;
    const Dim half = (end - begin) / 2;
    for_each_strip<T, 2>(begin, begin + half, half, channels, local);
    for_each_strip<T, 1>(begin + 2 * half, end, 0, channels, local);
  });
}

/// Takes two sums for each channel: over blocks of rows, and then over the blocks in float64.
template <class T>
class ChannelSums : public Kernel {
 protected:
  using P = Pack<T>;
  using Sums = std::array<P, 2>;

  explicit ChannelSums(const Node& node)
      : channels_(node.inputs[0].layout.shape[1]),
        rows_(node.inputs[0].layout.count() / channels_),
        parts_(std::min<Dim>(ceil_divide(rows_, kBlockPairs), thread_count())),
        padded_(round_up(channels_, kAlignment / static_cast<Dim>(sizeof(T)))),
        sums_(reserve_scratch(bytes_of<T>(2 * parts_ * padded_))),
        totals_(reserve_scratch(bytes_of<double>(2 * parts_ * padded_))) {}

  /// `terms(strip, start)` gives a strip's sums, where `start` is its block's first element.
  /// `share(start, rows, channel, first, second)` turns a block's sums into its share of the
  /// totals. Returns the first totals and the second.
  template <class Terms, class Share>
  std::array<const double*, 2> add_up(const Arguments& arguments, const Terms& terms,
                                      const Share& share) const {
    auto* totals = scratch_at<double>(arguments, totals_);
    parallel_for(parts_, rows_ * channels_ / parts_, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim part = begin; part < end; ++part) {
        add_part(part, scratch_at<T>(arguments, sums_) + 2 * part * padded_,
                 totals + 2 * part * padded_, terms, share);
      }
    });
    for (Dim part = 1; part < parts_; ++part) {
      for (Dim i = 0; i < 2 * padded_; ++i) totals[i] += totals[2 * part * padded_ + i];
    }
    return {totals, totals + padded_};
  }

  Dim channels_;
  Dim rows_;

 private:
  static constexpr Dim kBlockPairs = 64;

  template <class Terms, class Share>
  void add_part(Dim part, T* sums, double* totals, const Terms terms, const Share share) const {
    const Dim channels = channels_;
    const Dim padded = padded_;
    const Dim first = part * rows_ / parts_;
    const Dim last = (part + 1) * rows_ / parts_;
    const Dim half = (last - first) / 2;
    const auto add_block = [&]<Dim Rows>(Dim begin, Dim end) SAMPAN_INLINE {
      std::fill_n(sums, 2 * padded, T{0});
      for_each_strip<T, Rows>(begin, end, half, channels, [&](const Strip& strip) SAMPAN_INLINE {
        const Sums added = terms(strip, begin * channels);
        T* at = sums + strip.channel;
        (P::load(at) + added[0]).store(at);
        (P::load(at + padded) + added[1]).store(at + padded);
      });
      const auto rows = static_cast<double>(Rows * (end - begin));
      for (Dim channel = 0; channel < channels; ++channel) {
        const auto shares =
            share(begin * channels, rows, channel, sums[channel], sums[padded + channel]);
        totals[channel] += shares.first;
        totals[padded + channel] += shares.second;
      }
    };
    std::fill_n(totals, 2 * padded, 0.0);
    if (first + 2 * half < last) add_block.template operator()<1>(last - 1, last);
    // Backwards, since the cache has the end of the image, and the next pass needs its start.
    for (Dim end = first + half; end > first; end -= kBlockPairs) {
      add_block.template operator()<2>(std::max(first, end - kBlockPairs), end);
    }
  }

  Dim parts_;
  Dim padded_;
  std::int64_t sums_, totals_;
};

template <class T>
class BatchStatistics : public ChannelSums<T> {
 public:
  explicit BatchStatistics(const Node& node) : ChannelSums<T>(node) {}

  void run(const Arguments& arguments) const override {
    using P = Pack<T>;
    const T* input = arguments.input<T>(0);
    // Measuring from a nearby value keeps the variance exact when the mean is large.
    const auto [distances, squares] = this->add_up(
        arguments,
        [=](const Strip& strip, Dim start) SAMPAN_INLINE {
          const P origin = P::load(input + start + strip.channel, strip.count);
          std::array sums{P(), P()};
          strip.for_each([&](Dim element) SAMPAN_INLINE {
            const P distance = P::load(input + element, strip.count) - origin;
            sums = {sums[0] + distance, hn::MulAdd(distance.lanes, distance.lanes, sums[1].lanes)};
          });
          return sums;
        },
        [=](Dim start, double rows, Dim channel, double sum, double of_squares) SAMPAN_INLINE {
          const double shift = static_cast<double>(input[start + channel]) - input[channel];
          const double shifted = sum + shift * rows;
          return std::pair{shifted, of_squares + shift * (sum + shifted)};
        });
    const auto rows = static_cast<double>(this->rows_);
    for (Dim channel = 0; channel < this->channels_; ++channel) {
      const double offset = distances[channel] / rows;
      arguments.output<T>(0)[channel] = static_cast<T>(input[channel] + offset);
      arguments.output<T>(1)[channel] =
          static_cast<T>(std::max(squares[channel] / rows - offset * offset, 0.0));
    }
  }
};

template <class T>
class BatchNorm : public Kernel {
 public:
  explicit BatchNorm(const Node& node)
      : activation_(unpack<BatchNormOptions>(node.attributes).activation),
        channels_(node.inputs[0].layout.shape[1]),
        rows_(node.inputs[0].layout.count() / channels_) {}

  void run(const Arguments& arguments) const override {
    using P = Pack<T>;
    const T* input = arguments.input<T>(0);
    const MapArrays<T> arrays{arguments.input<T>(1), arguments.input<T>(2), arguments.input<T>(3)};
    const T* residual = arguments.input<T>(4);
    T* output = arguments.output<T>(0);
    const Bounds<T> bounds(activation_);
    for_all_strips<T>(rows_, channels_, [=](const Strip& strip) SAMPAN_INLINE {
      const MapPack<T> map = arrays.load(strip.channel, strip.count);
      strip.for_each([&](Dim element) SAMPAN_INLINE {
        P value = map(P::load(input + element, strip.count));
        if (residual != nullptr) value = value + P::load(residual + element, strip.count);
        bounds.activate(value).store(output + element, strip.count);
      });
    });
  }

 private:
  Activation activation_;
  Dim channels_;
  Dim rows_;
};

template <class T>
class BatchNormGradient : public ChannelSums<T> {
 public:
  explicit BatchNormGradient(const Node& node)
      : ChannelSums<T>(node),
        options_(unpack<BatchNormOptions>(node.attributes)),
        factors_(this->reserve_scratch(bytes_of<T>(2 * this->channels_))) {}

  void run(const Arguments& arguments) const override {
    options_.maps_input != 0 ? run_passes<true>(arguments) : run_passes<false>(arguments);
  }

 private:
  using P = Pack<T>;

  template <bool MapsInput>
  void run_passes(const Arguments& arguments) const {
    const T* gradient = arguments.input<T>(0);
    const T* input = arguments.input<T>(1);
    // Without a shift the map is not applied, and only its centre and scale are used.
    const MapArrays<T> arrays{arguments.input<T>(2), arguments.input<T>(3),
                              arguments.input<T>(MapsInput ? 5 : 3)};
    const T* activated = MapsInput ? nullptr : arguments.input<T>(5);
    T* masked = activated != nullptr ? arguments.output<T>(3) : nullptr;
    const Bounds<T> bounds(options_.activation);

    const auto [sums, products] = this->add_up(
        arguments,
        [=](const Strip& strip, Dim) SAMPAN_INLINE {
          const MapPack<T> map = arrays.load(strip.channel, strip.count);
          std::array added{P(), P()};
          strip.for_each([&](Dim element) SAMPAN_INLINE {
            const P x = P::load(input + element, strip.count);
            P value = P::load(gradient + element, strip.count);
            if constexpr (MapsInput) {
              value = bounds.mask(value, map(x));
            } else if (masked != nullptr) {
              value = bounds.mask(value, P::load(activated + element, strip.count));
              value.store(masked + element, strip.count);
            }
            added = {added[0] + value,
                     hn::MulAdd(value.lanes, (x - map.centre).lanes, added[1].lanes)};
          });
          return added;
        },
        [](Dim, double, Dim, double sum, double product)
            SAMPAN_INLINE { return std::pair{sum, product}; });

    const Dim channels = this->channels_;
    T* levels = scratch_at<T>(arguments, factors_);
    T* slopes = levels + channels;
    const auto rows = static_cast<double>(this->rows_);
    for (Dim channel = 0; channel < channels; ++channel) {
      const double inverse_deviation = arguments.input<T>(4)[channel];
      const double of_weight = products[channel] * inverse_deviation;
      arguments.output<T>(1)[channel] = static_cast<T>(of_weight);
      arguments.output<T>(2)[channel] = static_cast<T>(sums[channel]);
      levels[channel] = static_cast<T>(sums[channel] / rows);
      slopes[channel] = static_cast<T>(of_weight * inverse_deviation / rows);
    }

    if (masked != nullptr) gradient = masked;
    T* result = arguments.output<T>(0);
    for_all_strips<T>(this->rows_, channels, [=](const Strip& strip) SAMPAN_INLINE {
      const MapPack<T> map = arrays.load(strip.channel, strip.count);
      const P level = P::load(levels + strip.channel, strip.count);
      const P slope = P::load(slopes + strip.channel, strip.count);
      strip.for_each([&](Dim element) SAMPAN_INLINE {
        const P x = P::load(input + element, strip.count);
        P value = P::load(gradient + element, strip.count);
        if constexpr (MapsInput) value = bounds.mask(value, map(x));
        const P explained = hn::MulAdd((x - map.centre).lanes, slope.lanes, level.lanes);
        ((value - explained) * map.scale).store(result + element, strip.count);
      });
    });
  }

  BatchNormOptions options_;
  std::int64_t factors_;
};

std::unique_ptr<Kernel> make_batch_norm(const Node& node) {
  KernelFactory factory = make_for_floats<BatchNorm>;
  if (node.op->name == "batch_statistics") factory = make_for_floats<BatchStatistics>;
  if (node.op->name == "batch_norm_grad") factory = make_for_floats<BatchNormGradient>;
  return stage(node, with_form(node, channels_last), factory);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_batch_norm);
const Registration batch_norms({"batch_statistics", "batch_norm", "batch_norm_grad"},
                               [](const Node& node) {
                                 return HWY_DYNAMIC_DISPATCH(make_batch_norm)(node);
                               });

}  // namespace sampan::cpu
#endif
