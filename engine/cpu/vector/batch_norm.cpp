#include "engine/ops/batch_norm.h"

#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Both directions make two passes over [rows, channels]: one for two sums per channel, and one to
/// write the result. The sums are taken over blocks of rows, and the blocks are added in float64.
template <class T>
class TwoPasses : public Kernel {
 protected:
  using P = Pack<T>;
  static constexpr Dim kBlockRows = 128;

  explicit TwoPasses(const Node& node)
      : relu_(unpack<BatchNormOptions>(node.attributes).relu != 0),
        channels_(node.inputs[0].layout.shape[1]),
        rows_(node.inputs[0].layout.count() / channels_),
        blocks_(ceil_divide(rows_, kBlockRows)),
        padded_(round_up(channels_, P::kLanes)),
        sums_(reserve_scratch(bytes_of<T>(2 * blocks_ * padded_))),
        totals_(reserve_scratch(bytes_of<double>(2 * channels_))),
        factors_(reserve_scratch(bytes_of<T>(3 * channels_))) {}

  /// `terms(element, channel, count, first)` gives the two packs to add, where `first` is the
  /// element of those channels in the block's first row.
  template <class Terms>
  void sum_blocks(const Arguments& arguments, const Terms& terms) const {
    parallel_for(blocks_, kBlockRows * channels_, [&](Dim begin, Dim end, int) HWY_ATTR {
      const Terms local = terms;
      const Dim channels = channels_;
      for (Dim block = begin; block < end; ++block) {
        T* firsts = block_sums(arguments, block);
        T* seconds = firsts + padded_;
        std::fill_n(firsts, 2 * padded_, T{0});
        const Dim start = block * kBlockRows * channels;
        const Dim stop = start + rows_in(block) * channels;
        for (Dim row = start; row < stop; row += channels) {
          for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
            const std::array<P, 2> pair = local(row + at, at, count, start + at);
            (P::load(firsts + at) + pair[0]).store(firsts + at);
            (P::load(seconds + at) + pair[1]).store(seconds + at);
          });
        }
      }
    });
  }

  /// `add(block, channel, first, second)` gives a block's share of the channel's two totals.
  /// Returns the first totals, followed by the second.
  template <class Add>
  const double* total_blocks(const Arguments& arguments, const Add& add) const {
    auto* totals = scratch_at<double>(arguments, totals_);
    std::fill_n(totals, 2 * channels_, 0.0);
    for (Dim block = 0; block < blocks_; ++block) {
      const T* sums = block_sums(arguments, block);
      for (Dim channel = 0; channel < channels_; ++channel) {
        const auto [first, second] = add(block, channel, sums[channel], sums[padded_ + channel]);
        totals[channel] += first;
        totals[channels_ + channel] += second;
      }
    }
    return totals;
  }

  /// Stores `value(element, channel, count)` everywhere.
  template <class Value>
  void write(T* result, const Value& value) const {
    parallel_for(rows_, channels_, [&](Dim begin, Dim end, int) HWY_ATTR {
      const Value local = value;
      const Dim channels = channels_;
      T* const to = result;
      for (Dim row = begin * channels; row < end * channels; row += channels) {
        for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
          local(row + at, at, count).store(to + row + at, count);
        });
      }
    });
  }

  [[nodiscard]] Dim rows_in(Dim block) const {
    return std::min(kBlockRows, rows_ - block * kBlockRows);
  }
  [[nodiscard]] T* block_sums(const Arguments& arguments, Dim block) const {
    return scratch_at<T>(arguments, sums_) + 2 * block * padded_;
  }
  /// One of three spare arrays with an element for each channel.
  [[nodiscard]] T* factor(const Arguments& arguments, Dim index) const {
    return scratch_at<T>(arguments, factors_) + index * channels_;
  }

  bool relu_;
  Dim channels_;
  Dim rows_;

 private:
  Dim blocks_;
  Dim padded_;
  std::int64_t sums_, totals_, factors_;
};

template <class T>
class BatchNorm : public TwoPasses<T> {
 public:
  explicit BatchNorm(const Node& node) : TwoPasses<T>(node) {}

  void run(const Arguments& arguments) const override {
    using P = Pack<T>;
    const T* input = arguments.input<T>(0);
    const T* bias = arguments.input<T>(2);
    const T* residual = arguments.input<T>(4);
    T* mean = arguments.output<T>(1);
    T* scale = this->factor(arguments, 0);
    const Dim channels = this->channels_;

    // Measuring from a nearby value keeps the variance exact when the mean is large.
    this->sum_blocks(arguments, [=](Dim element, Dim, Dim count, Dim first) SAMPAN_INLINE {
      const P distance = P::load(input + element, count) - P::load(input + first, count);
      return std::array{distance, distance * distance};
    });
    const double* totals = this->total_blocks(
        arguments, [&](Dim block, Dim channel, double sum, double squares) HWY_ATTR {
          const double shift =
              static_cast<double>(input[block * this->kBlockRows * channels + channel]) -
              input[channel];
          const double shifted = sum + shift * static_cast<double>(this->rows_in(block));
          return std::pair{shifted, squares + shift * (sum + shifted)};
        });
    const auto rows = static_cast<double>(this->rows_);
    for (Dim channel = 0; channel < channels; ++channel) {
      const double offset = totals[channel] / rows;
      const double variance = std::max(totals[channels + channel] / rows - offset * offset, 0.0);
      mean[channel] = static_cast<T>(input[channel] + offset);
      arguments.output<T>(2)[channel] = static_cast<T>(variance);
      scale[channel] = static_cast<T>(arguments.input<T>(1)[channel] /
                                      std::sqrt(variance + *arguments.input<double>(3)));
    }

    const bool relu = this->relu_;
    this->write(arguments.output<T>(0), [=](Dim element, Dim channel, Dim count) SAMPAN_INLINE {
      const P centred = P::load(input + element, count) - P::load(mean + channel, count);
      P value = centred * P::load(scale + channel, count) + P::load(bias + channel, count);
      if (residual != nullptr) value = value + P::load(residual + element, count);
      return relu ? select(value <= 0, 0, value) : value;
    });
  }
};

template <class T>
class BatchNormGradient : public TwoPasses<T> {
 public:
  explicit BatchNormGradient(const Node& node) : TwoPasses<T>(node) {}

  void run(const Arguments& arguments) const override {
    using P = Pack<T>;
    const T* gradient = arguments.input<T>(0);
    const T* input = arguments.input<T>(1);
    const T* mean = arguments.input<T>(3);
    const T* activation = arguments.input<T>(6);
    T* masked = this->relu_ ? arguments.output<T>(3) : nullptr;
    const Dim channels = this->channels_;

    this->sum_blocks(arguments, [=](Dim element, Dim channel, Dim count, Dim) SAMPAN_INLINE {
      P value = P::load(gradient + element, count);
      if (masked != nullptr) {
        value = select(P::load(activation + element, count) > 0, value, 0);
        value.store(masked + element, count);
      }
      const P centred = P::load(input + element, count) - P::load(mean + channel, count);
      return std::array{value, value * centred};
    });
    const double* totals = this->total_blocks(
        arguments, [](Dim, Dim, double sum, double products) { return std::pair{sum, products}; });

    T* scale = this->factor(arguments, 0);
    T* level = this->factor(arguments, 1);
    T* slope = this->factor(arguments, 2);
    const auto rows = static_cast<double>(this->rows_);
    for (Dim channel = 0; channel < channels; ++channel) {
      const double spread = arguments.input<T>(4)[channel] + *arguments.input<double>(5);
      const double products = totals[channels + channel];
      arguments.output<T>(1)[channel] = static_cast<T>(products / std::sqrt(spread));
      arguments.output<T>(2)[channel] = static_cast<T>(totals[channel]);
      scale[channel] = static_cast<T>(arguments.input<T>(2)[channel] / std::sqrt(spread));
      level[channel] = static_cast<T>(totals[channel] / rows);
      slope[channel] = static_cast<T>(products / spread / rows);
    }

    if (masked != nullptr) gradient = masked;
    this->write(arguments.output<T>(0), [=](Dim element, Dim channel, Dim count) SAMPAN_INLINE {
      const P centred = P::load(input + element, count) - P::load(mean + channel, count);
      const P explained =
          P::load(level + channel, count) + centred * P::load(slope + channel, count);
      return (P::load(gradient + element, count) - explained) * P::load(scale + channel, count);
    });
  }
};

std::unique_ptr<Kernel> make_batch_norm(const Node& node) {
  return stage(node, with_form(node, channels_last),
               node.op->name == "batch_norm" ? make_for_floats<BatchNorm>
                                             : make_for_floats<BatchNormGradient>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_batch_norm);
const Registration batch_norms({"batch_norm", "batch_norm_grad"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_batch_norm)(node);
});

}  // namespace sampan::cpu
#endif
