#include "engine/ops/sample_norm.h"

#include <cmath>
#include <numeric>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/sample_norm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {
namespace {

/// So many terms are added in a lane before they join a sum in double precision.
constexpr Dim kRun = 64;

template <class T>
struct Statistics {
  T centre;
  T rest;
  T scale;

  /// From the sums of `count` distances to the centre, and of their squares.
  static Statistics of(T centre, double sum, double squares, Dim count, T epsilon) {
    const double share = 1 / static_cast<double>(count);
    const double rest = sum * share;
    const auto variance = static_cast<T>(std::max(squares * share - rest * rest, 0.0));
    return {centre, static_cast<T>(rest), 1 / std::sqrt(variance + epsilon)};
  }
};

template <class T>
using Terms = std::array<Pack<T>, 2>;

template <class T>
HWY_INLINE Pack<T> load_or(const T* values, Dim at, Dim count, T absent) {
  return values == nullptr ? Pack<T>(absent) : Pack<T>::load(values + at, count);
}

/// The sums of both `terms(at, count)` along a row.
template <class T, class Compute>
HWY_INLINE std::array<double, 2> sum_row(Dim length, const Compute& terms) {
  using P = Pack<T>;
  std::array<double, 2> totals{};
  for (Dim start = 0; start < length; start += kRun * P::kLanes) {
    P first;
    P second;
    const Dim run = std::min(kRun * P::kLanes, length - start);
    for_each_pack<T>(run, [&](Dim at, Dim count) SAMPAN_INLINE {
      const Terms<T> both = terms(start + at, count);
      first = first + (count < P::kLanes ? select(P::first(count), both[0], 0) : both[0]);
      second = second + (count < P::kLanes ? select(P::first(count), both[1], 0) : both[1]);
    });
    totals[0] += sum_of_lanes(first);
    totals[1] += sum_of_lanes(second);
  }
  return totals;
}

/// A thread's values for each channel, while it works on a sample with several groups or positions.
template <class T>
struct Columns {
  static Dim bytes(Dim channels) {
    return round_up(bytes_of<double>(2 * channels) + bytes_of<T>(4 * channels), kAlignment);
  }

  Columns(std::byte* scratch, int thread, Dim channels)
      : channels(channels),
        sums(reinterpret_cast<double*>(scratch + thread * bytes(channels))),
        products(sums + channels),
        centres(reinterpret_cast<T*>(products + channels)),
        slopes(centres + channels),
        shifts(slopes + channels),
        gains(shifts + channels) {}

  /// Sums both `terms(position, channel, count)` over the positions, into `sums` and `products`.
  template <class Compute>
  HWY_INLINE void add_up(Dim positions, const Compute& terms) const {
    std::fill_n(sums, 2 * channels, 0.0);
    for (Dim start = 0; start < positions; start += kRun) {
      const Dim stop = std::min(start + kRun, positions);
      for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        Terms<T> totals{};
        for (Dim position = start; position < stop; ++position) {
          const Terms<T> both = terms(position, at, count);
          totals = {totals[0] + both[0], totals[1] + both[1]};
        }
        for (std::size_t i = 0; i < 2; ++i) {
          std::array<T, Pack<T>::kLanes> lanes{};
          totals[i].store(lanes.data());
          double* to = (i == 0 ? sums : products) + at;
          for (Dim lane = 0; lane < count; ++lane) to[lane] += lanes[lane];
        }
      });
    }
  }

  /// Stores (x - centre) * slope + shift, and adds gradient * gain if there is a gradient.
  HWY_INLINE void map(Dim positions, const T* x, const T* gradient, T* result) const {
    using P = Pack<T>;
    const Columns own = *this;
    for (Dim row = 0; row < positions * own.channels; row += own.channels) {
      for_each_pack<T>(own.channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        const auto load = [&](const T* from) SAMPAN_INLINE { return P::load(from + at, count); };
        P value = (load(x + row) - load(own.centres)) * load(own.slopes) + load(own.shifts);
        if (gradient != nullptr) value = value + load(gradient + row) * load(own.gains);
        value.store(result + row + at, count);
      });
    }
  }

  Dim channels;
  double* sums;
  double* products;
  T* centres;
  T* slopes;
  T* shifts;
  T* gains;
};

template <class T>
class SampleKernel : public Kernel {
 public:
  explicit SampleKernel(const Node& node)
      : sizes_(node.inputs[0].layout.shape, node.attributes),
        length_(sizes_.positions * sizes_.channels) {
    if (!has_rows()) reserve_scratch(thread_count() * Columns<T>::bytes(sizes_.channels));
  }

 protected:
  [[nodiscard]] const SampleNormSizes& sizes() const { return sizes_; }
  /// The elements in a sample.
  [[nodiscard]] Dim length() const { return length_; }
  [[nodiscard]] bool has_rows() const { return sizes_.width == length_; }

 private:
  SampleNormSizes sizes_;
  Dim length_;
};

template <class T>
class SampleNorm : public SampleKernel<T> {
 public:
  using SampleKernel<T>::SampleKernel;

  void run(const Arguments& arguments) const override {
    const SampleNormSizes& sizes = this->sizes();
    const Dim length = this->length();
    parallel_for(sizes.samples, length, [&](Dim begin, Dim end, int thread) HWY_ATTR {
      for (Dim n = begin; n < end; ++n) {
        const Sample sample{arguments.input<T>(0) + n * length,
                            *arguments.input<T>(1),
                            arguments.input<T>(2),
                            arguments.input<T>(3),
                            arguments.output<T>(0) + n * length,
                            arguments.output<Statistics<T>>(1) + n * sizes.options.groups};
        if (this->has_rows()) {
          run_row(sample);
        } else {
          run_groups(sample, Columns<T>(arguments.scratch, thread, sizes.channels));
        }
      }
    });
  }

 private:
  using P = Pack<T>;

  struct Sample {
    const T* x;
    T epsilon;
    const T* weight;
    const T* bias;
    T* result;
    Statistics<T>* statistics;
  };

  HWY_INLINE void run_row(const Sample sample) const {
    const Dim length = this->length();
    const bool centres = this->sizes().options.subtracts_mean != 0;
    const auto values = [&](Dim at, Dim count)
                            SAMPAN_INLINE { return Terms<T>{P::load(sample.x + at, count), P()}; };
    const T centre = centres ? static_cast<T>(sum_row<T>(length, values)[0]) / length : 0;
    const auto sums = sum_row<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE {
      const P distance = P::load(sample.x + at, count) - centre;
      return Terms<T>{distance, distance * distance};
    });
    const auto own =
        Statistics<T>::of(centre, centres ? sums[0] : 0, sums[1], length, sample.epsilon);
    *sample.statistics = own;
    for_each_pack<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE {
      const P unit = (P::load(sample.x + at, count) - centre - own.rest) * own.scale;
      (unit * load_or<T>(sample.weight, at, count, 1) + load_or<T>(sample.bias, at, count, 0))
          .store(sample.result + at, count);
    });
  }

  void run_groups(const Sample sample, const Columns<T>& columns) const {
    const SampleNormSizes& sizes = this->sizes();
    const Dim channels = sizes.channels;
    const auto total = [&](const double* sums, Dim first) {
      return std::accumulate(sums + first, sums + first + sizes.width, 0.0);
    };
    // A few positions give a centre that is near enough, and save a pass.
    const Dim few = std::min(sizes.positions, kRun);
    const Dim step = sizes.positions / few * channels;
    columns.add_up(few, [&](Dim position, Dim at, Dim count) SAMPAN_INLINE {
      return Terms<T>{P::load(sample.x + position * step + at, count), P()};
    });
    for (Dim first = 0; first < channels; first += sizes.width) {
      const double centre = total(columns.sums, first) / static_cast<double>(few * sizes.width);
      std::fill_n(columns.centres + first, sizes.width, static_cast<T>(centre));
    }
    columns.add_up(sizes.positions, [&](Dim position, Dim at, Dim count) SAMPAN_INLINE {
      const P distance = P::load(sample.x + position * channels + at, count) -
                         P::load(columns.centres + at, count);
      return Terms<T>{distance, distance * distance};
    });
    for (Dim first = 0; first < channels; first += sizes.width) {
      const auto own = Statistics<T>::of(columns.centres[first], total(columns.sums, first),
                                         total(columns.products, first),
                                         sizes.positions * sizes.width, sample.epsilon);
      sample.statistics[first / sizes.width] = own;
      for (Dim c = first; c < first + sizes.width; ++c) {
        columns.slopes[c] = own.scale * (sample.weight == nullptr ? 1 : sample.weight[c]);
        columns.shifts[c] =
            (sample.bias == nullptr ? 0 : sample.bias[c]) - own.rest * columns.slopes[c];
      }
    }
    columns.map(sizes.positions, sample.x, nullptr, sample.result);
  }
};

template <class T>
class SampleNormGradient : public SampleKernel<T> {
 public:
  using SampleKernel<T>::SampleKernel;

  void run(const Arguments& arguments) const override {
    const SampleNormSizes& sizes = this->sizes();
    const Dim cost = sizes.samples * this->length() / sizes.slabs;
    parallel_for(sizes.slabs, cost, [&](Dim begin, Dim end, int thread) HWY_ATTR {
      for (Dim slab = begin; slab < end; ++slab) run_slab(arguments, slab, thread);
    });
  }

 private:
  using P = Pack<T>;

  struct Sample {
    const T* x;
    const T* gradient;
    const Statistics<T>* statistics;
    const T* weight;
    T* result;
    /// The slab's sums, if there is a weight.
    T* of_weight;
    T* of_bias;
  };

  void run_slab(const Arguments& arguments, Dim slab, int thread) const {
    const SampleNormSizes& sizes = this->sizes();
    Sample sample{.weight = arguments.input<T>(3)};
    if (sample.weight != nullptr) {
      sample.of_weight = arguments.output<T>(1) + slab * sizes.channels;
      sample.of_bias = arguments.output<T>(2) + slab * sizes.channels;
      std::fill_n(sample.of_weight, sizes.channels, T{0});
      std::fill_n(sample.of_bias, sizes.channels, T{0});
    }
    const Dim end = sizes.samples * (slab + 1) / sizes.slabs;
    for (Dim n = sizes.samples * slab / sizes.slabs; n < end; ++n) {
      sample.x = arguments.input<T>(0) + n * this->length();
      sample.gradient = arguments.input<T>(1) + n * this->length();
      sample.statistics = arguments.input<Statistics<T>>(2) + n * sizes.options.groups;
      sample.result = arguments.output<T>(0) + n * this->length();
      if (this->has_rows()) {
        run_row(sample);
      } else {
        run_groups(sample, Columns<T>(arguments.scratch, thread, sizes.channels));
      }
    }
  }

  HWY_INLINE void run_row(const Sample sample) const {
    const Dim length = this->length();
    const Statistics<T> own = *sample.statistics;
    const auto unit_at = [&](Dim at, Dim count) SAMPAN_INLINE {
      return (P::load(sample.x + at, count) - own.centre - own.rest) * own.scale;
    };
    const auto weighted_at = [&](Dim at, Dim count) SAMPAN_INLINE {
      return P::load(sample.gradient + at, count) * load_or<T>(sample.weight, at, count, 1);
    };
    const auto sums = sum_row<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE {
      const P weighted = weighted_at(at, count);
      return Terms<T>{weighted, weighted * unit_at(at, count)};
    });
    const T shift =
        this->sizes().options.subtracts_mean != 0 ? static_cast<T>(sums[0]) / length : 0;
    const T slope = static_cast<T>(sums[1]) / length;
    for_each_pack<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE {
      const P unit = unit_at(at, count);
      const P gradient = P::load(sample.gradient + at, count);
      ((weighted_at(at, count) - shift - unit * slope) * own.scale)
          .store(sample.result + at, count);
      if (sample.weight == nullptr) return;
      (P::load(sample.of_weight + at, count) + gradient * unit).store(sample.of_weight + at, count);
      (P::load(sample.of_bias + at, count) + gradient).store(sample.of_bias + at, count);
    });
  }

  void run_groups(const Sample sample, const Columns<T>& columns) const {
    const SampleNormSizes& sizes = this->sizes();
    const Dim channels = sizes.channels;
    for (Dim group = 0; group < sizes.options.groups; ++group) {
      std::fill_n(columns.centres + group * sizes.width, sizes.width,
                  sample.statistics[group].centre);
    }
    columns.add_up(sizes.positions, [&](Dim position, Dim at, Dim count) SAMPAN_INLINE {
      const Dim place = position * channels + at;
      const P gradient = P::load(sample.gradient + place, count);
      const P distance = P::load(sample.x + place, count) - P::load(columns.centres + at, count);
      return Terms<T>{gradient, gradient * distance};
    });
    for (Dim first = 0; first < channels; first += sizes.width) {
      const Statistics<T> own = sample.statistics[first / sizes.width];
      double sum = 0;
      double product = 0;
      for (Dim c = first; c < first + sizes.width; ++c) {
        const T weight = sample.weight == nullptr ? 1 : sample.weight[c];
        const double with_unit = (columns.products[c] - own.rest * columns.sums[c]) * own.scale;
        sum += weight * columns.sums[c];
        product += weight * with_unit;
        columns.gains[c] = weight * own.scale;
        if (sample.weight == nullptr) continue;
        sample.of_weight[c] += static_cast<T>(with_unit);
        sample.of_bias[c] += static_cast<T>(columns.sums[c]);
      }
      const double share = own.scale / static_cast<double>(sizes.positions * sizes.width);
      const double slope = -product * share * own.scale;
      std::fill_n(columns.slopes + first, sizes.width, static_cast<T>(slope));
      std::fill_n(columns.shifts + first, sizes.width,
                  static_cast<T>(-sum * share - own.rest * slope));
    }
    columns.map(sizes.positions, sample.x, sample.gradient, sample.result);
  }
};

}  // namespace

std::unique_ptr<Kernel> make_sample_norm(const Node& node) {
  const bool is_forward = node.op->name == "sample_norm";
  Node wanted = with_form(node, contiguous);
  const Layout& input = wanted.inputs[0].layout;
  const Layout dense =
      SampleNormSizes(input.shape, node.attributes).dense(input.dtype, input.shape);
  wanted.inputs[0].layout = wanted.outputs[0].layout = dense;
  if (!is_forward) wanted.inputs[1].layout = dense;
  return stage(node, wanted,
               is_forward ? make_for_floats<SampleNorm> : make_for_floats<SampleNormGradient>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_sample_norm);
const Registration sample_norms({"sample_norm", "sample_norm_grad"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_sample_norm)(node);
});

}  // namespace sampan::cpu
#endif
