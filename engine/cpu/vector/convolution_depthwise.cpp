// Convolution with a group for each channel. The lanes hold channels, and each line of the image is
// read once, into a ring of padded lines.

#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/phases.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

/// The results of a line that are summed together.
constexpr Dim kRun = 7;

/// The lines that the windows of one line of results cover.
class Ring {
 public:
  Ring(const Phase& phase, Dim channels)
      : down_(phase[0]),
        across_(phase[1]),
        step_(round_up(channels, kLanes) + (channels % 128 == 0 ? 16 : 0)),
        pixels_((round_up(across_.count, kRun) - 1) * across_.source_step +
                std::max<Dim>(across_.taps - 1, 0) * across_.gap + 1),
        line_(spaced(pixels_ * step_)),
        lines_(std::max<Dim>(down_.taps - 1, 0) * down_.gap + 1) {}

  [[nodiscard]] Dim floats() const { return lines_ * line_; }
  [[nodiscard]] Dim taps() const { return down_.taps * across_.taps; }
  /// Between pixels, and between the windows of neighbouring results.
  [[nodiscard]] Dim step() const { return step_; }
  [[nodiscard]] Dim window_step() const { return step_ * across_.source_step; }

  /// Calls `body(image, y, next)` for these lines of results, once `offsets` says where each tap
  /// of the first window is. `next` is the part of the source that the next line will read.
  template <class Body>
  void slide(const Source& source, Range results, float* ring, Dim* offsets,
             const Body& body) const {
    Dim loaded = 0;
    for (Dim result = results.first; result < results.end(); ++result) {
      const Dim image = result / down_.count;
      const Dim y = result % down_.count;
      const Dim top = y * down_.source_step;
      if (y == 0 || result == results.first || loaded < top) loaded = top;
      for (; loaded < top + lines_ && taps() > 0; ++loaded) {
        source.copy_row(image, down_.source + loaded, across_.source, pixels_, 1,
                        ring + loaded % lines_ * line_, step_);
      }
      for (Dim i = 0; i < down_.taps; ++i) {
        const Dim line = (top + i * down_.gap) % lines_ * line_;
        for (Dim j = 0; j < across_.taps; ++j) {
          offsets[i * across_.taps + j] = line + j * across_.gap * step_;
        }
      }
      const Dim next = image * source.height + down_.source + loaded;
      body(image, y,
           source.data + std::clamp<Dim>(next, 0, source.batch * source.height - 1) * source.width *
                             source.channels);
    }
  }

 private:
  Gather down_, across_;
  Dim step_, pixels_, line_, lines_;
};

class Depthwise : public Kernel {
 public:
  Depthwise(const Convolution& shape, const Phase& phase)
      : shape_(shape),
        phase_(phase),
        ring_(phase, shape.channels),
        places_(tap_places(shape, phase)),
        thread_floats_(ring_.floats() + spaced(kRuns * kRun * ring_.step())),
        moments_(reserve_scratch(Sink::scratch_bytes(shape))),
        weights_(reserve_scratch(bytes_of<float>(ring_.taps() * ring_.step()))),
        offsets_(reserve_scratch(bytes_of<Dim>(spaced(ring_.taps()) * thread_count()))),
        threads_(reserve_scratch(bytes_of<float>(thread_floats_ * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = shape_.channels;
    const Dim taps = ring_.taps();
    auto* weights = scratch_at<float>(arguments, weights_);
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      read_columns(arguments.input<float>(1) + at * shape_.taps(), shape_.taps(), count,
                   shape_.taps(), [&](Dim tap, P value) SAMPAN_INLINE {
                     if (places_[tap] < 0) return;
                     value.store(weights + at * taps + places_[tap] * kLanes);
                   });
    });
    const Source source = Source::windowed(shape_, arguments);
    const Sink sink(shape_, arguments, moments_);
    const Range line{0, phase_[1].count};
    sink.begin();
    parallel_for(
        shape_.batch * phase_[0].count, line.count * channels * 2,
        [&](Dim begin, Dim end, int thread) {
          float* ring = scratch_at<float>(arguments, threads_) + thread * thread_floats_;
          float* results = ring + ring_.floats();
          Dim* offsets = scratch_at<Dim>(arguments, offsets_) + thread * spaced(taps);
          ring_.slide(
              source, {begin, end - begin}, ring, offsets,
              [&](Dim image, Dim y, const float* next) {
                for (Dim x = 0; x < line.count; x += kRuns * kRun) {
                  const Dim count = line.part(x, kRuns * kRun).count;
                  const Piece piece = piece_of(phase_, sink, image, y, x, count, {0, channels});
                  sum_windows(ring + x * ring_.window_step(), offsets, weights, count, results,
                              next + x * channels * phase_[1].source_step * phase_[0].source_step);
                  sink.write(piece, results, ring_.step(), thread);
                }
              });
        });
    sink.end();
  }

 private:
  static constexpr Dim kRuns = 4;

  void sum_windows(const float* windows, const Dim* offsets, const float* weights, Dim count,
                   float* results, const float* next) const {
    const Dim taps = ring_.taps();
    const Dim step = ring_.step();
    const Dim window_step = ring_.window_step();
    const Dim lines =
        ceil_divide(kRun * kLanes * phase_[0].source_step * phase_[1].source_step, 16);
    for (Dim x = 0; x < count; x += kRun) {
      for (Dim at = 0; at < shape_.channels; at += kLanes) {
        for (Dim i = 0; i < lines; ++i) __builtin_prefetch(next + 16 * i, 0, 2);
        next += kRun * kLanes * phase_[0].source_step * phase_[1].source_step;
        std::array<P, kRun> sums{};
        for (Dim tap = 0; tap < taps; ++tap) {
          const P weight = P::load(weights + at * taps + tap * kLanes);
          const float* from = windows + x * window_step + at + offsets[tap];
          HWY_UNROLL(7)
          for (Dim i = 0; i < kRun; ++i) {
            sums[i] = multiply_add(P::load(from + i * window_step), weight, sums[i]);
          }
        }
        HWY_UNROLL(7)
        for (Dim i = 0; i < kRun; ++i) sums[i].store(results + (x + i) * step + at);
      }
    }
  }

  Convolution shape_;
  Phase phase_;
  Ring ring_;
  std::vector<Dim> places_;
  Dim thread_floats_;
  std::int64_t moments_, weights_, offsets_, threads_;
};

class DepthwiseWeightGradient : public Kernel {
 public:
  explicit DepthwiseWeightGradient(const Convolution& shape)
      : shape_(shape),
        ring_(shape.phases()[0], shape.channels),
        taps_(round_up(shape.taps(), kTaps)),
        sum_floats_(round_up(taps_ * round_up(shape.channels, kLanes), 16)),
        offsets_(reserve_scratch(bytes_of<Dim>(spaced(taps_) * thread_count()))),
        sums_(reserve_scratch(bytes_of<float>(2 * sum_floats_ * thread_count()))),
        rings_(reserve_scratch(bytes_of<float>(ring_.floats() * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = shape_.channels;
    const Dim height = shape_.sweeps[0].output;
    const Dim width = shape_.sweeps[1].output;
    const Source source = Source::windowed(shape_, arguments);
    auto* totals = scratch_at<float>(arguments, sums_);
    std::fill_n(totals, 2 * sum_floats_ * thread_count(), 0.0F);
    parallel_for(shape_.batch * height, width * channels * 2, [&](Dim begin, Dim end, int thread) {
      float* ring = scratch_at<float>(arguments, rings_) + thread * ring_.floats();
      Dim* offsets = scratch_at<Dim>(arguments, offsets_) + thread * spaced(taps_);
      std::fill_n(offsets, taps_, 0);
      // Summing in two stages keeps the rounding of long sums small.
      float* total = totals + 2 * sum_floats_ * thread;
      float* recent = total + sum_floats_;
      Dim lines = 0;
      ring_.slide(source, {begin, end - begin}, ring, offsets,
                  [&](Dim image, Dim y, const float* next) {
                    const Dim line = image * height + y;
                    add_line(ring, offsets, arguments.input<float>(0) + line * width * channels,
                             recent, next);
                    if (++lines % 64 != 0 && line + 1 != end) return;
                    for (Dim i = 0; i < sum_floats_; ++i) total[i] += std::exchange(recent[i], 0);
                  });
    });
    for (Dim thread = 1; thread < thread_count(); ++thread) {
      for (Dim i = 0; i < sum_floats_; ++i) totals[i] += totals[2 * sum_floats_ * thread + i];
    }
    const Dim taps = shape_.taps();
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      write_columns(arguments.output<float>(0) + at * taps, taps, count, taps, false,
                    [&](Dim tap)
                        SAMPAN_INLINE { return P::load(totals + at * taps_ + tap * kLanes); });
    });
  }

 private:
  /// The taps that are summed together.
  static constexpr Dim kTaps = 9;

  void add_line(const float* ring, const Dim* offsets, const float* gradient, float* totals,
                const float* next) const {
    const Dim channels = shape_.channels;
    const Dim width = shape_.sweeps[1].output;
    const Dim window_step = ring_.window_step();
    const Dim area = shape_.sweeps[0].stride * shape_.sweeps[1].stride;
    const float* next_gradient = gradient + width * channels;
    for (Dim first = 0; first < width; first += 2 * kRun) {
      const Dim end = std::min(first + 2 * kRun, width);
      for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        const Dim floats = (end - first) * kLanes;
        for (Dim i = 0; i < floats * area; i += 16) __builtin_prefetch(next + i, 0, 2);
        for (Dim i = 0; i < floats; i += 16) __builtin_prefetch(next_gradient + i, 0, 2);
        next += floats * area;
        next_gradient += floats;
        for (Dim tap = 0; tap < taps_; tap += kTaps) {
          std::array<P, kTaps> sums{};
          for (Dim x = first; x < end; ++x) {
            const P value = P::load(gradient + x * channels + at, count);
            const float* window = ring + x * window_step + at;
            HWY_UNROLL(9)
            for (Dim i = 0; i < kTaps; ++i) {
              sums[i] = multiply_add(P::load(window + offsets[tap + i]), value, sums[i]);
            }
          }
          float* to = totals + at * taps_ + tap * kLanes;
          HWY_UNROLL(9)
          for (Dim i = 0; i < kTaps; ++i)
            (P::load(to + i * kLanes) + sums[i]).store(to + i * kLanes);
        }
      });
    }
  }

  Convolution shape_;
  Ring ring_;
  Dim taps_, sum_floats_;
  std::int64_t offsets_, sums_, rings_;
};

}  // namespace

std::unique_ptr<Kernel> try_depthwise(const Convolution& shape) {
  if (shape.groups == 1 || shape.groups != shape.channels || shape.groups != shape.filters) {
    return nullptr;
  }
  if (shape.pass == Convolution::Pass::GradWeight) {
    return std::make_unique<DepthwiseWeightGradient>(shape);
  }
  return std::make_unique<Phases<Depthwise>>(shape);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(try_depthwise);

std::unique_ptr<Kernel> make_depthwise_convolution(const Node& node) {
  return HWY_DYNAMIC_DISPATCH(try_depthwise)(Convolution(node));
}

}  // namespace sampan::cpu
#endif
