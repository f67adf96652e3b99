// Convolution of small images with few channels, where oneDNN's vectors of channels are mostly
// empty. Here each lane holds another image of the batch.

#include <vector>

#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_narrow.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// One side of the convolution, as a pack for each element of an image with its padding.
struct Side {
  /// The packs of an image's own elements, in channels-last order.
  std::vector<Dim> elements;
  /// Where each window starts, and where its values lie from there.
  std::vector<Dim> windows;
  std::vector<Dim> values;
  Dim packs = 0;

  void load(const float* images, Dim count, float* packed) const {
    const Dim size = std::ssize(elements);
    for_each_pack<float>(size, [&](Dim at, Dim length) SAMPAN_INLINE {
      std::array<P, kLanes> rows{};
      HWY_UNROLL(16)
      for (Dim i = 0; i < kLanes; ++i)
        rows[i] = P::load(images + std::min(i, count - 1) * size + at, length);
      transpose(rows);
      HWY_UNROLL(16)
      for (Dim i = 0; i < kLanes; ++i) {
        if (i < length) rows[i].store(packed + elements[at + i] * kLanes);
      }
    });
  }

  void store(const float* packed, Dim count, float* images) const {
    const Dim size = std::ssize(elements);
    for_each_pack<float>(size, [&](Dim at, Dim length) SAMPAN_INLINE {
      std::array<P, kLanes> rows{};
      HWY_UNROLL(16)
      for (Dim i = 0; i < kLanes; ++i)
        rows[i] = P::load(packed + elements[at + std::min(i, length - 1)] * kLanes);
      transpose(rows);
      HWY_UNROLL(16)
      for (Dim i = 0; i < kLanes; ++i) {
        if (i < count) rows[i].store(images + i * size + at, length);
      }
    });
  }
};

Dim padded(const Sweep& along) { return along.pad_before + along.input + along.pad_after; }

Side input_side(const Convolution& shape) {
  const auto& [down, across] = shape.sweeps;
  const auto place = [&, width = padded(across)](Dim y, Dim x) {
    return (y * width + x) * shape.channels;
  };
  Side side{.packs = place(padded(down), 0)};
  for (Dim y = 0; y < down.input; ++y) {
    for (Dim i = 0; i < across.input * shape.channels; ++i) {
      side.elements.push_back(place(y + down.pad_before, across.pad_before) + i);
    }
  }
  for (Dim i = 0; i < down.output * across.output; ++i) {
    side.windows.push_back(
        place(i / across.output * down.stride, i % across.output * across.stride));
  }
  const Dim area = down.size * across.size;
  for (Dim i = 0; i < shape.channels * area; ++i) {
    side.values.push_back(i / area + place(i % area / across.size * down.dilation,
                                           i % across.size * across.dilation));
  }
  return side;
}

Side output_side(const Convolution& shape) {
  Side side{.packs = shape.sweeps[0].output * shape.sweeps[1].output * shape.filters};
  for (Dim i = 0; i < side.packs; ++i) {
    side.elements.push_back(i);
    if (i % shape.filters == 0) side.windows.push_back(i);
    if (i < shape.filters) side.values.push_back(i);
  }
  return side;
}

/// At each window, the weight maps one side's values to the other's. The forward pass goes from the
/// input to the output, and the input's gradient goes back, adding up where windows overlap.
template <bool IsForward, Dim Results>
class NarrowConvolution : public Kernel {
 public:
  explicit NarrowConvolution(const Convolution& shape)
      : batch_(shape.batch),
        relu_(shape.relu),
        from_(IsForward ? input_side(shape) : output_side(shape)),
        to_(IsForward ? output_side(shape) : input_side(shape)),
        terms_(std::ssize(from_.values)),
        results_(std::ssize(to_.values)),
        floats_per_thread_((from_.packs + to_.packs) * kLanes),
        weights_(reserve_scratch(bytes_of<float>(terms_ * round_up(results_, Results)))),
        packed_(reserve_scratch(bytes_of<float>(floats_per_thread_ * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    auto* weights = scratch_at<float>(arguments, weights_);
    arrange(arguments.input<float>(1), weights);
    const Dim cost = std::ssize(from_.windows) * terms_ * results_;
    parallel_for(ceil_divide(batch_, kLanes), cost, [&](Dim begin, Dim end, int thread) HWY_ATTR {
      float* from = scratch_at<float>(arguments, packed_) + thread * floats_per_thread_;
      float* to = from + from_.packs * kLanes;
      if (from_.packs > std::ssize(from_.elements)) std::fill(from, to, 0.0F);
      for (Dim image = begin * kLanes; image < std::min(end * kLanes, batch_); image += kLanes) {
        const Dim count = std::min(kLanes, batch_ - image);
        from_.load(arguments.input<float>(0) + image * std::ssize(from_.elements), count, from);
        if (!IsForward) std::fill_n(to, to_.packs * kLanes, 0.0F);
        const Dim windows = std::ssize(from_.windows);
        Dim window = 0;
        for (; window + kWindows <= windows; window += kWindows) {
          multiply<kWindows>(window, from, weights, arguments.input<float>(2), to);
        }
        for (; window < windows; ++window)
          multiply<1>(window, from, weights, arguments.input<float>(2), to);
        to_.store(to, count, arguments.output<float>(0) + image * std::ssize(to_.elements));
      }
    });
  }

 private:
  // The sums of this many windows and results fill most of the registers.
  static constexpr Dim kWindows = HWY_REGISTERS * 3 / 4 / Results;

  /// Lays the weight out in the order that `multiply` reads it.
  void arrange(const float* weight, float* arranged) const {
    for (Dim first = 0; first < results_; first += Results) {
      for (Dim term = 0; term < terms_; ++term) {
        for (Dim result = first; result < first + Results; ++result) {
          const Dim index = IsForward ? result * terms_ + term : term * results_ + result;
          *arranged++ = result < results_ ? weight[index] : 0;
        }
      }
    }
  }

  template <Dim Windows>
  HWY_INLINE void multiply(Dim window, const float* from, const float* weights, const float* bias,
                           float* to) const {
    std::array<const float*, Windows> sources;
    std::array<float*, Windows> targets;
    for (Dim i = 0; i < Windows; ++i) {
      sources[i] = from + from_.windows[window + i] * kLanes;
      targets[i] = to + to_.windows[window + i] * kLanes;
    }
    for (Dim first = 0; first < results_; first += Results) {
      std::array<std::array<P, Windows>, Results> sums{};
      for (const Dim offset : from_.values) {
        std::array<P, Windows> terms{};
        for (Dim i = 0; i < Windows; ++i) terms[i] = P::load(sources[i] + offset * kLanes);
        HWY_UNROLL(6)
        for (std::array<P, Windows>& row : sums) {
          const P weight = *weights++;
          for (Dim i = 0; i < Windows; ++i)
            row[i] = hn::MulAdd(terms[i].lanes, weight.lanes, row[i].lanes);
        }
      }
      HWY_UNROLL(6)
      for (Dim j = 0; j < Results; ++j) {
        if (first + j >= results_) continue;
        const Dim offset = to_.values[first + j] * kLanes;
        const P shift = bias != nullptr ? bias[first + j] : 0.0F;
        HWY_UNROLL(6)
        for (Dim i = 0; i < Windows; ++i) {
          const P value = sums[j][i] + (IsForward ? shift : P::load(targets[i] + offset));
          (IsForward && relu_ ? select(value <= 0, 0, value) : value).store(targets[i] + offset);
        }
      }
    }
  }

  Dim batch_;
  bool relu_;
  Side from_, to_;
  Dim terms_, results_, floats_per_thread_;
  std::int64_t weights_, packed_;
};

/// Each lane sums the products over its own images, and the lanes are added up at the end.
template <Dim Filters>
class NarrowWeightGradient : public Kernel {
 public:
  explicit NarrowWeightGradient(const Convolution& shape)
      : batch_(shape.batch),
        filters_(shape.filters),
        input_(input_side(shape)),
        windows_(std::ssize(input_.windows)),
        values_(std::ssize(input_.values)),
        parts_(std::min<Dim>(ceil_divide(batch_, kLanes), thread_count())) {
    // The filters of a tile lie together, window after window.
    gradient_.packs = round_up(filters_, Filters) * windows_;
    for (Dim i = 0; i < windows_ * filters_; ++i) {
      const Dim filter = i % filters_;
      gradient_.elements.push_back((filter / Filters * windows_ + i / filters_) * Filters +
                                   filter % Filters);
    }
    floats_per_part_ = (filters_ * values_ + input_.packs + gradient_.packs) * kLanes;
    packed_ = reserve_scratch(bytes_of<float>(floats_per_part_ * parts_));
  }

  void run(const Arguments& arguments) const override {
    auto* packed = scratch_at<float>(arguments, packed_);
    const Dim weights = filters_ * values_;
    parallel_for(parts_, windows_ * weights, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim part = begin; part < end; ++part) sum_part(arguments, part, packed);
    });
    auto* result = arguments.output<float>(0);
    std::copy_n(packed, weights, result);
    for (Dim part = 1; part < parts_; ++part) {
      for (Dim i = 0; i < weights; ++i) result[i] += packed[part * floats_per_part_ + i];
    }
  }

 private:
  static constexpr Dim kValues = 3;

  /// Leaves the sums over the part's images at the start of its scratch space.
  void sum_part(const Arguments& arguments, Dim part, float* packed) const {
    float* sums = packed + part * floats_per_part_;
    float* input = sums + filters_ * values_ * kLanes;
    float* gradient = input + input_.packs * kLanes;
    std::fill(sums, filters_ % Filters == 0 ? gradient : sums + floats_per_part_, 0.0F);
    const Dim groups = ceil_divide(batch_, kLanes);
    for (Dim group = groups * part / parts_; group < groups * (part + 1) / parts_; ++group) {
      const Dim image = group * kLanes;
      const Dim count = std::min(kLanes, batch_ - image);
      gradient_.load(arguments.input<float>(0) + image * windows_ * filters_, count, gradient);
      input_.load(arguments.input<float>(1) + image * std::ssize(input_.elements), count, input);
      for (Dim filter = 0; filter < filters_; filter += Filters) {
        for (Dim value = 0; value < values_; value += kValues) {
          add_tile(filter, value, count, input, gradient + filter * windows_ * kLanes, sums);
        }
      }
    }
    for (Dim i = 0; i < filters_ * values_; ++i) sums[i] = sum_of_lanes(P::load(sums + i * kLanes));
  }

  HWY_NOINLINE void add_tile(Dim filter, Dim value, Dim images, const float* input,
                             const float* gradient, float* sums) const {
    std::array<const float*, kValues> sources;
    for (Dim i = 0; i < kValues; ++i) {
      sources[i] = input + input_.values[std::min(value + i, values_ - 1)] * kLanes;
    }
    std::array<std::array<P, kValues>, Filters> tile{};
    for (const Dim window : input_.windows) {
      std::array<P, kValues> terms{};
      for (Dim i = 0; i < kValues; ++i) terms[i] = P::load(sources[i] + window * kLanes);
      HWY_UNROLL(4)
      for (Dim j = 0; j < Filters; ++j, gradient += kLanes) {
        const P factor = P::load(gradient);
        for (Dim i = 0; i < kValues; ++i) tile[j][i] = multiply_add(factor, terms[i], tile[j][i]);
      }
    }
    const auto has_image = hn::FirstN(P::Tag(), images);
    HWY_UNROLL(4)
    for (Dim j = 0; j < Filters; ++j) {
      HWY_UNROLL(3)
      for (Dim i = 0; i < kValues; ++i) {
        if (filter + j >= filters_ || value + i >= values_) continue;
        float* sum = sums + ((filter + j) * values_ + value + i) * kLanes;
        (P::load(sum) + P(hn::IfThenElseZero(has_image, tile[j][i].lanes))).store(sum);
      }
    }
  }

  Dim batch_, filters_;
  Side input_, gradient_;
  Dim windows_, values_, parts_;
  Dim floats_per_part_ = 0;
  std::int64_t packed_ = 0;
};

bool suits_narrow(const Convolution& shape) {
  constexpr Dim kCachedPacks = (1 << 20) / bytes_of<float>(kLanes);
  const auto& [down, across] = shape.sweeps;
  const bool is_forward = shape.pass == Convolution::Pass::Forward;
  const bool is_narrow = shape.groups == 1 && shape.taps() > 1 && shape.channels <= 8 &&
                         shape.filters <= (is_forward ? 16 : 64);
  if (shape.pass == Convolution::Pass::GradWeight) {
    // With whole packs of filters oneDNN is ahead, unless each of our packs is used many times.
    const bool is_reused = shape.channels >= 6 && across.stride == 1;
    if (shape.filters > 32 || (shape.filters % kLanes == 0 && shape.channels > 2 && !is_reused)) {
      return false;
    }
  }
  const bool fills_lanes = 4 * shape.batch >= 3 * round_up(shape.batch, kLanes * thread_count());
  const Dim packs =
      padded(down) * padded(across) * shape.channels + down.output * across.output * shape.filters;
  return is_narrow && fills_lanes && packs <= kCachedPacks;
}

std::unique_ptr<Kernel> make_narrow(const Convolution& shape) {
  if (shape.pass == Convolution::Pass::Forward) {
    if (round_up(shape.filters, 4) < round_up(shape.filters, 6)) {
      return std::make_unique<NarrowConvolution<true, 4>>(shape);
    }
    return std::make_unique<NarrowConvolution<true, 6>>(shape);
  }
  if (shape.pass == Convolution::Pass::GradInput) {
    return std::make_unique<NarrowConvolution<false, 6>>(shape);
  }
  if (round_up(shape.filters, 3) < round_up(shape.filters, 4)) {
    return std::make_unique<NarrowWeightGradient<3>>(shape);
  }
  return std::make_unique<NarrowWeightGradient<4>>(shape);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(suits_narrow);
HWY_EXPORT(make_narrow);

bool suits_narrow_convolution(const Convolution& shape) {
  return HWY_DYNAMIC_DISPATCH(suits_narrow)(shape);
}

std::unique_ptr<Kernel> make_narrow_convolution(const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_narrow)(Convolution(node));
}

}  // namespace sampan::cpu
#endif
