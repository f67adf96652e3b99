// Convolution with a group for each channel. The lanes hold channels.

#include <cstdlib>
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
const Dim kAheadShare = std::getenv("K_A") ? std::atol(std::getenv("K_A")) : 100;
const Dim kAheadOut = std::getenv("K_O") ? std::atol(std::getenv("K_O")) : 1;

/// Fetches consecutive lines of memory, a few at each call.
struct Stream {
  Stream(const float* start, Dim floats, Dim calls)
      : next(reinterpret_cast<std::uintptr_t>(start)), bytes(ceil_divide(4 * floats, calls)) {}

  HWY_INLINE void advance() {
    for (Dim at = 0; at < bytes; at += kLine) fetch(next + at);
    next += bytes;
  }

  std::uintptr_t next;
  Dim bytes;
};

/// The lines of the source that one line of a phase's results reads. With a map, they are copies
/// in a ring, so that each is mapped once.
class Lines {
 public:
  Lines(const Convolution& shape, const Phase& phase)
      : down_(phase[0]),
        lines_(std::max<Dim>(down_.taps - 1, 0) * down_.gap + 1),
        line_(shape.options.maps_input * spaced(shape.sweeps[1].input * shape.channels + kLanes)) {}

  [[nodiscard]] Dim ring_floats() const { return lines_ * line_; }

  /// Gives the line for each of the taps down, or null in the padding. Unless `is_first`, the ring
  /// is as the line before left it.
  void move_to(const Source& source, Dim image, Dim y, bool is_first, float* ring,
               const float** starts) const {
    const Dim top = down_.source + y * down_.source_step;
    const Dim kept = is_first || y == 0 ? 0 : std::max<Dim>(lines_ - down_.source_step, 0);
    const auto pixel = [&](Dim line) { return (image * source.height + line) * source.width; };
    const Dim end = line_ > 0 ? std::min(top + lines_, source.height) : 0;
    for (Dim line = std::max<Dim>(top + kept, 0); line < end; ++line) {
      source.copy({pixel(line), source.width, 1, 0, source.channels}, ring + line % lines_ * line_,
                  source.channels);
    }
    for (Dim tap = 0; tap < down_.taps; ++tap) {
      const Dim line = top + tap * down_.gap;
      starts[tap] = nullptr;
      if (line < 0 || line >= source.height) continue;
      starts[tap] =
          line_ > 0 ? ring + line % lines_ * line_ : source.data + pixel(line) * source.channels;
    }
  }

  /// What the line after `y` will read.
  [[nodiscard]] Stream after(const Source& source, Dim image, Dim y, Dim calls) const {
    const Dim line = image * source.height + down_.source + y * down_.source_step + lines_;
    const Dim floats = source.width * source.channels;
    return {source.data + std::clamp<Dim>(line, 0, source.batch * source.height) * floats,
            std::min(down_.source_step, line_ > 0 ? 1 : kAheadShare) * floats, calls};
  }

 private:
  Gather down_;
  Dim lines_, line_;
};

/// The phases take turns line by line, since their results lie between one another.
class Depthwise : public Kernel {
 public:
  explicit Depthwise(const Convolution& shape)
      : shape_(shape),
        moments_(reserve_scratch(Sink::scratch_bytes(shape))),
        starts_(reserve_scratch(bytes_of<float*>(spaced(shape.taps()) * thread_count()))) {
    for (const Phase& phase : shape.phases()) {
      const Lines lines(shape, phase);
      const Dim taps = phase[0].taps * phase[1].taps;
      parts_.push_back(
          {phase, lines, taps, tap_places(shape, phase),
           reserve_scratch(bytes_of<float>(taps * round_up(shape.channels, kLanes))),
           reserve_scratch(bytes_of<float>(lines.ring_floats() * thread_count()))});
    }
  }

  void run(const Arguments& arguments) const override {
    for (const Part& part : parts_) arrange_weights(arguments, part);
    const Source source = Source::windowed(shape_, arguments);
    const Sink sink(shape_, arguments, moments_);
    const Dim height = parts_[0].phase[0].count;
    sink.begin();
    parallel_for(shape_.batch * height, 2 * sink.height * sink.width * sink.channels / height,
                 [&](Dim begin, Dim end, int thread) {
                   for (Dim line = begin; line < end; ++line) {
                     for (const Part& part : parts_) {
                       if (line % height >= part.phase[0].count) continue;
                       run_line(arguments, source, sink, part, line / height, line % height,
                                line == begin, thread);
                     }
                   }
                 });
    sink.end();
  }

 private:
  struct Part {
    Phase phase;
    Lines lines;
    Dim taps;
    std::vector<Dim> places;
    std::int64_t weights, rings;
  };

  void arrange_weights(const Arguments& arguments, const Part& part) const {
    const Dim taps = shape_.taps();
    for_each_pack<float>(shape_.channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      float* to = scratch_at<float>(arguments, part.weights) + at * part.taps;
      read_columns(arguments.input<float>(1) + at * taps, taps, count, taps,
                   [&](Dim tap, P value) SAMPAN_INLINE {
                     if (part.places[tap] >= 0) value.store(to + part.places[tap] * kLanes);
                   });
    });
  }

  void run_line(const Arguments& arguments, const Source& source, const Sink& sink,
                const Part& part, Dim image, Dim y, bool is_first, int thread) const {
    float* ring = scratch_at<float>(arguments, part.rings) + thread * part.lines.ring_floats();
    auto* starts = scratch_at<const float*>(arguments, starts_) + thread * spaced(shape_.taps());
    part.lines.move_to(source, image, y, is_first, ring, starts);

    const Dim channels = shape_.channels;
    const Dim width = part.phase[1].count;
    const Gather across = part.phase[1];
    const Dim lines = part.phase[0].taps;
    const Dim window_step = across.source_step * channels;
    const auto row_floats = static_cast<std::uint64_t>(source.width * channels);
    const Dim result_step = part.phase[1].target_step * channels;
    const Dim calls = ceil_divide(width, kRun) * ceil_divide(channels, kLanes);
    const float* weights = scratch_at<float>(arguments, part.weights);
    const Dim first = piece_of(part.phase, sink, image, y, 0, 0, {}).pixel;
    float* const results = sink.data + first * channels;
    Stream reads = part.lines.after(source, image, y, calls);
    if (&part != &parts_.back()) reads.bytes = 0;
    // The phases of a line share the fetching of their next one.
    const Dim next = first - part.phase[1].target + part.phase[0].target_step * sink.width +
                     part.phase[1].target * width;
    Stream writes(sink.data + std::min(next, shape_.batch * sink.height * sink.width) * channels,
                  width * channels * kAheadOut, calls);
    for (Dim x = 0; x < width; x += kRun) {
      const Dim run = std::min(kRun, width - x);
      for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        reads.advance();
        writes.advance();
        std::array<P, kRun> sums{};
        for (Dim line = 0; line < lines; ++line) {
          const float* from = starts[line];
          if (from == nullptr) continue;
          const float* taps = weights + at * part.taps + line * across.taps * kLanes;
          Dim place = (across.source + x * across.source_step) * channels + at;
          for (Dim tap = 0; tap < across.taps; ++tap, place += across.gap * channels) {
            const P weight = P::load(taps + tap * kLanes);
            const auto add = [&](bool is_inside) SAMPAN_INLINE {
              HWY_UNROLL(7)
              for (Dim i = 0; i < kRun; ++i) {
                const Dim own = place + i * window_step;
                if (!is_inside && static_cast<std::uint64_t>(own) >= row_floats) continue;
                sums[i] = multiply_add(P::load(from + own, count), weight, sums[i]);
              }
            };
            const Dim last = place + (kRun - 1) * window_step;
            place >= 0 && static_cast<std::uint64_t>(last) < row_floats ? add(true) : add(false);
          }
        }
        HWY_UNROLL(7)
        for (Dim i = 0; i < kRun; ++i) {
          if (i < run) sums[i].store(results + (x + i) * result_step + at, count);
        }
      });
      // A few runs at a time are still in the first-level cache.
      if (const Dim done = x % (kRuns * kRun) + run; done == kRuns * kRun || x + run == width) {
        const Dim start = x + run - done;
        sink.write(piece_of(part.phase, sink, image, y, start, done, {0, channels}),
                   results + start * result_step, result_step, thread);
      }
    }
  }

  static constexpr Dim kRuns = 4;
  Convolution shape_;
  std::int64_t moments_, starts_;
  std::vector<Part> parts_;
};

class DepthwiseWeightGradient : public Kernel {
 public:
  explicit DepthwiseWeightGradient(const Convolution& shape)
      : shape_(shape),
        lines_(shape, shape.phases()[0]),
        sum_floats_(round_up(shape.taps() * round_up(shape.channels, kLanes), 16)),
        starts_(reserve_scratch(bytes_of<float*>(spaced(shape.taps()) * thread_count()))),
        sums_(reserve_scratch(bytes_of<float>(2 * sum_floats_ * thread_count()))),
        rings_(reserve_scratch(bytes_of<float>(lines_.ring_floats() * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = shape_.channels;
    const Dim taps = shape_.taps();
    const Dim height = shape_.sweeps[0].output;
    const Dim floats = shape_.sweeps[1].output * channels;
    const Source source = Source::windowed(shape_, arguments);
    auto* totals = scratch_at<float>(arguments, sums_);
    std::fill_n(totals, 2 * sum_floats_ * thread_count(), 0.0F);
    parallel_for(shape_.batch * height, 2 * floats, [&](Dim begin, Dim end, int thread) HWY_ATTR {
      float* ring = scratch_at<float>(arguments, rings_) + thread * lines_.ring_floats();
      auto* starts = scratch_at<const float*>(arguments, starts_) + thread * spaced(taps);
      // Summing in two stages keeps the rounding of long sums small.
      float* total = totals + 2 * sum_floats_ * thread;
      float* recent = total + sum_floats_;
      for (Dim line = begin; line < end; ++line) {
        lines_.move_to(source, line / height, line % height, line == begin, ring, starts);
        add_line(starts, arguments.input<float>(0) + line * floats, recent,
                 lines_.after(source, line / height, line % height, calls()));
        if (line % 64 != 63 && line + 1 != end) continue;
        for (Dim i = 0; i < sum_floats_; ++i) total[i] += std::exchange(recent[i], 0);
      }
    });
    for (Dim thread = 1; thread < thread_count(); ++thread) {
      for (Dim i = 0; i < sum_floats_; ++i) totals[i] += totals[2 * sum_floats_ * thread + i];
    }
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      write_columns(arguments.output<float>(0) + at * taps, taps, count, taps, false,
                    [&](Dim tap) SAMPAN_INLINE { return P::load(totals + at * taps + tap * kLanes); });
    });
  }

 private:
  [[nodiscard]] Dim calls() const {
    return ceil_divide(shape_.sweeps[1].output, kRun) * ceil_divide(shape_.channels, kLanes);
  }

  /// A run of the gradient stays in registers while each tap's inputs go past.
  void add_line(const float* const* starts, const float* gradient, float* totals,
                Stream inputs) const {
    const Sweep across = shape_.sweeps[1];
    const Dim lines = shape_.sweeps[0].size;
    const Dim channels = shape_.channels;
    const Dim window_step = across.stride * channels;
    const auto row_floats = static_cast<std::uint64_t>(across.input * channels);
    Stream gradients(gradient + across.output * channels, across.output * channels, calls());
    for (Dim x = 0; x < across.output; x += kRun) {
      const Dim run = std::min(kRun, across.output - x);
      for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        inputs.advance();
        gradients.advance();
        std::array<P, kRun> values{};
        HWY_UNROLL(7)
        for (Dim i = 0; i < kRun; ++i) {
          if (i < run) values[i] = P::load(gradient + (x + i) * channels + at, count);
        }
        for (Dim line = 0; line < lines; ++line) {
          const float* from = starts[line];
          if (from == nullptr) continue;
          float* to = totals + (at * lines + line * kLanes) * across.size;
          Dim place = (x * across.stride - across.pad_before) * channels + at;
          for (Dim tap = 0; tap < across.size; ++tap, place += across.dilation * channels) {
            const auto add = [&](bool is_inside) SAMPAN_INLINE {
              P sum = P::load(to + tap * kLanes);
              HWY_UNROLL(7)
              for (Dim i = 0; i < kRun; ++i) {
                const Dim own = place + i * window_step;
                if (!is_inside && (static_cast<std::uint64_t>(own) >= row_floats || i >= run)) continue;
                sum = multiply_add(P::load(from + own, count), values[i], sum);
              }
              sum.store(to + tap * kLanes);
            };
            const auto last = static_cast<std::uint64_t>(place + (kRun - 1) * window_step);
            place >= 0 && last < row_floats && run == kRun ? add(true) : add(false);
          }
        }
      });
    }
  }

  Convolution shape_;
  Lines lines_;
  Dim sum_floats_;
  std::int64_t starts_, sums_, rings_;
};

}  // namespace

std::unique_ptr<Kernel> try_depthwise(const Convolution& shape) {
  if (shape.groups == 1 || shape.groups != shape.channels || shape.groups != shape.filters) {
    return nullptr;
  }
  if (shape.pass == Convolution::Pass::GradWeight) {
    return std::make_unique<DepthwiseWeightGradient>(shape);
  }
  return std::make_unique<Depthwise>(shape);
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
