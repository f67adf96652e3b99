// Convolution with a group for each channel. The lanes hold channels.

#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/phases.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {
namespace {

/// The results of a line that are held in registers together.
constexpr Dim kRun = 7;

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

/// The lines of the source that one line of a phase's results reads. They are copies in a ring if
/// there is a map, so that each is mapped once, or if their pixels would meet in the cache's sets.
class Lines {
 public:
  Lines(const Convolution& shape, const Phase& phase)
      : down_(phase[0]),
        lines_(std::max<Dim>(down_.taps - 1, 0) * down_.gap + 1),
        step_(shape.channels % 256 == 0 ? spaced(shape.channels) : shape.channels) {
    const Sweep& across = shape.sweeps[1];
    width_ = shape.pass == Convolution::Pass::GradInput ? across.output : across.input;
    if (shape.options.maps_input != 0 || step_ != shape.channels) {
      line_ = spaced(width_ * step_ + kLanes);
    }
  }

  [[nodiscard]] Dim ring_floats() const { return lines_ * line_; }
  [[nodiscard]] Dim step() const { return step_; }
  [[nodiscard]] Dim floats() const { return width_ * step_; }

  /// Gives the line for each of the taps down, or null in the padding. Unless `is_first`, the ring
  /// is as the line before left it.
  void move_to(const Source& source, Dim image, Dim y, bool is_first, float* ring,
               const float** starts) const {
    const Dim top = down_.source + y * down_.source_step;
    const Dim kept = is_first || y == 0 ? 0 : std::max<Dim>(lines_ - down_.source_step, 0);
    const auto pixel = [&](Dim line) { return (image * source.height + line) * width_; };
    const Dim end = line_ > 0 ? std::min(top + lines_, source.height) : 0;
    for (Dim line = std::max<Dim>(top + kept, 0); line < end; ++line) {
      source.copy({pixel(line), width_, 1, 0, source.channels}, ring + line % lines_ * line_,
                  step_);
    }
    for (Dim tap = 0; tap < down_.taps; ++tap) {
      const Dim line = top + tap * down_.gap;
      starts[tap] = nullptr;
      if (line < 0 || line >= source.height) continue;
      starts[tap] = line_ > 0 ? ring + line % lines_ * line_ : source.data + pixel(line) * step_;
    }
  }

  /// What the line after `y` will read. A copy at a stride is faster without help.
  [[nodiscard]] Stream after(const Source& source, Dim image, Dim y, Dim calls) const {
    const Dim line = image * source.height + down_.source + y * down_.source_step + lines_;
    const Dim floats = width_ * source.channels;
    return {source.data + std::clamp<Dim>(line, 0, source.batch * source.height) * floats,
            line_ > 0 && down_.source_step > 1 ? 0 : down_.source_step * floats, calls};
  }

 private:
  Gather down_;
  Dim lines_, step_, width_;
  Dim line_ = 0;
};

/// `Taps` adjacent taps of a run of windows that are `Stride` apart, which share most of their
/// pixels. Any other window is done one tap at a time.
template <Dim Taps, Dim Stride>
struct Span {
  static constexpr Dim kTaps = Taps;
  static constexpr Dim kPixels = (kRun - 1) * Stride + Taps;

  Span(const Lines& lines, const Gather& across)
      : step(lines.step() * (Taps == 1 ? across.source_step : 1)), floats(lines.floats()) {}

  /// Calls `visit(window, tap, pixel)` for the pixels from `place` on that are inside the line.
  template <class Visit>
  HWY_INLINE void for_each(const float* line, Dim place, Dim count, const Visit& visit) const {
    const auto visit_all = [&](bool is_inside) SAMPAN_INLINE {
      HWY_UNROLL(16)
      for (Dim i = 0; i < kPixels; ++i, place += step) {
        if (!is_inside && static_cast<std::uint64_t>(place) >= static_cast<std::uint64_t>(floats)) {
          continue;
        }
        const P pixel = P::load(line + place, count);
        HWY_UNROLL(5)
        for (Dim tap = 0; tap < Taps; ++tap) {
          if (i >= tap && (i - tap) % Stride == 0 && (i - tap) / Stride < kRun) {
            visit((i - tap) / Stride, tap, pixel);
          }
        }
      }
    };
    place >= 0 && place + (kPixels - 1) * step < floats ? visit_all(true) : visit_all(false);
  }

  Dim step, floats;
};

template <class Body>
HWY_INLINE void with_span(const Lines& lines, const Gather& across, const Body& body) {
  const auto is = [&](Dim taps, Dim stride) {
    return across.gap == 1 && across.taps == taps && across.source_step == stride;
  };
  if (is(3, 1)) return body(Span<3, 1>(lines, across));
  if (is(2, 1)) return body(Span<2, 1>(lines, across));
  if (is(3, 2)) return body(Span<3, 2>(lines, across));
  if (is(5, 1)) return body(Span<5, 1>(lines, across));
  body(Span<1, 1>(lines, across));
}

Dim calls_in_line(Dim width, Dim channels) {
  return ceil_divide(width, kRun) * ceil_divide(channels, kLanes);
}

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
      parts_.push_back({phase, lines, taps, tap_places(shape, phase),
                        reserve_scratch(bytes_of<float>(taps * round_up(shape.channels, kLanes))),
                        reserve_scratch(bytes_of<float>(lines.ring_floats() * thread_count()))});
    }
  }

  void run(const Arguments& arguments) const override {
    for (const Part& part : parts_) arrange_weights(arguments, part);
    const Source source = Source::windowed(shape_, arguments);
    const Sink sink(shape_, arguments, moments_);
    const Dim height = parts_[0].phase[0].count;
    const Dim cost = 2 * sink.height * sink.width * sink.channels / height;
    sink.begin();
    parallel_for(shape_.batch * height, cost, [&](Dim begin, Dim end, int thread) {
      auto* starts = scratch_at<const float*>(arguments, starts_) + thread * spaced(shape_.taps());
      for (Dim line = begin; line < end; ++line) {
        const Dim image = line / height;
        const Dim y = line % height;
        for (const Part& part : parts_) {
          if (y >= part.phase[0].count) continue;
          auto* ring = scratch_at<float>(arguments, part.rings) + thread * part.lines.ring_floats();
          part.lines.move_to(source, image, y, line == begin, ring, starts);
          const Line work{part,  starts, scratch_at<float>(arguments, part.weights),
                          image, y,      thread};
          with_span(part.lines, part.phase[1],
                    [&](auto span) { run_line(span, work, source, sink); });
        }
      }
    });
    sink.end();
  }

 private:
  /// This many results at a time are still in the first-level cache for the sink.
  static constexpr Dim kPiece = 4 * kRun;

  struct Part {
    Phase phase;
    Lines lines;
    Dim taps;
    std::vector<Dim> places;
    std::int64_t weights, rings;
  };

  struct Line {
    const Part& part;
    const float* const* starts;
    const float* weights;
    Dim image, y;
    int thread;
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

  template <class Taps>
  HWY_NOINLINE void run_line(Taps span, Line line, const Source& source, const Sink& sink) const {
    const Phase& phase = line.part.phase;
    const Gather across = phase[1];
    const Dim lines = phase[0].taps;
    const Dim channels = shape_.channels;
    const Dim step = line.part.lines.step();
    const Dim result_step = across.target_step * channels;
    const Dim first = piece_of(phase, sink, line.image, line.y, 0, 0, {}).pixel;
    float* const results = sink.data + first * channels;

    // The phases of a line share the fetching for the next one.
    const Dim calls = calls_in_line(across.count, channels);
    Stream reads = line.part.lines.after(source, line.image, line.y, calls);
    if (&line.part != &parts_.back()) reads.bytes = 0;
    const Dim next = first + phase[0].target_step * sink.width + across.target * (across.count - 1);
    Stream writes(sink.data + std::min(next, shape_.batch * sink.height * sink.width) * channels,
                  across.count * channels, calls);

    for (Dim x = 0; x < across.count; x += kRun) {
      const Dim run = std::min(kRun, across.count - x);
      const Dim start = (across.source + x * across.source_step) * step;
      const float* weights = line.weights;
      for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        reads.advance();
        writes.advance();
        std::array<P, kRun> sums{};
        for (Dim i = 0; i < lines; ++i, weights += across.taps * kLanes) {
          if (line.starts[i] == nullptr) continue;
          for (Dim tap = 0; tap < (Taps::kTaps == 1 ? across.taps : 1); ++tap) {
            std::array<P, Taps::kTaps> own{};
            HWY_UNROLL(5)
            for (Dim j = 0; j < Taps::kTaps; ++j) own[j] = P::load(weights + (tap + j) * kLanes);
            span.for_each(line.starts[i], start + tap * across.gap * step + at, count,
                          [&](Dim window, Dim j, P pixel) SAMPAN_INLINE {
                            sums[window] = multiply_add(pixel, own[j], sums[window]);
                          });
          }
        }
        HWY_UNROLL(7)
        for (Dim i = 0; i < kRun; ++i) {
          if (i < run) sums[i].store(results + (x + i) * result_step + at, count);
        }
      });
      if (const Dim done = x % kPiece + run; done == kPiece || x + run == across.count) {
        const Dim from = x + run - done;
        sink.write(piece_of(phase, sink, line.image, line.y, from, done, {0, channels}),
                   results + from * result_step, result_step, line.thread);
      }
    }
  }

  Convolution shape_;
  std::int64_t moments_, starts_;
  std::vector<Part> parts_;
};

class DepthwiseWeightGradient : public Kernel {
 public:
  explicit DepthwiseWeightGradient(const Convolution& shape)
      : shape_(shape),
        phase_(shape.phases()[0]),
        lines_(shape, phase_),
        sum_floats_(round_up(shape.taps() * round_up(shape.channels, kLanes), 16)),
        starts_(reserve_scratch(bytes_of<float*>(spaced(shape.taps()) * thread_count()))),
        sums_(reserve_scratch(bytes_of<float>(2 * sum_floats_ * thread_count()))),
        rings_(reserve_scratch(bytes_of<float>(lines_.ring_floats() * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = shape_.channels;
    const Dim taps = shape_.taps();
    const Dim height = phase_[0].count;
    const Dim floats = phase_[1].count * channels;
    const Dim calls = calls_in_line(phase_[1].count, channels);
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
        with_span(lines_, phase_[1], [&](auto span) {
          add_line(span, starts, arguments.input<float>(0) + line * floats, recent,
                   lines_.after(source, line / height, line % height, calls));
        });
        if (line % 64 != 63 && line + 1 != end) continue;
        for (Dim i = 0; i < sum_floats_; ++i) total[i] += std::exchange(recent[i], 0);
      }
    });
    for (Dim thread = 1; thread < thread_count(); ++thread) {
      for (Dim i = 0; i < sum_floats_; ++i) totals[i] += totals[2 * sum_floats_ * thread + i];
    }
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
      const float* own = totals + at * taps;
      write_columns(arguments.output<float>(0) + at * taps, taps, count, taps, false,
                    [&](Dim tap) SAMPAN_INLINE { return P::load(own + tap * kLanes); });
    });
  }

 private:
  /// A run of the gradient stays in registers while the inputs go past.
  template <class Taps>
  HWY_NOINLINE void add_line(Taps span, const float* const* starts, const float* gradient,
                             float* totals, Stream inputs) const {
    const Gather across = phase_[1];
    const Dim lines = phase_[0].taps;
    const Dim channels = shape_.channels;
    const Dim step = lines_.step();
    Stream gradients(gradient + across.count * channels, across.count * channels,
                     calls_in_line(across.count, channels));
    for (Dim x = 0; x < across.count; x += kRun) {
      const Dim run = std::min(kRun, across.count - x);
      const Dim start = (across.source + x * across.source_step) * step;
      float* to = totals;
      for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        inputs.advance();
        gradients.advance();
        std::array<P, kRun> values{};
        HWY_UNROLL(7)
        for (Dim i = 0; i < kRun; ++i) {
          if (i < run) values[i] = P::load(gradient + (x + i) * channels + at, count);
        }
        for (Dim i = 0; i < lines; ++i, to += across.taps * kLanes) {
          if (starts[i] == nullptr) continue;
          for (Dim tap = 0; tap < (Taps::kTaps == 1 ? across.taps : 1); ++tap) {
            std::array<P, Taps::kTaps> sums{};
            span.for_each(starts[i], start + tap * across.gap * step + at, count,
                          [&](Dim window, Dim j, P pixel) SAMPAN_INLINE {
                            sums[j] = multiply_add(pixel, values[window], sums[j]);
                          });
            HWY_UNROLL(5)
            for (Dim j = 0; j < Taps::kTaps; ++j) {
              (P::load(to + (tap + j) * kLanes) + sums[j]).store(to + (tap + j) * kLanes);
            }
          }
        }
      });
    }
  }

  Convolution shape_;
  Phase phase_;
  Lines lines_;
  Dim sum_floats_;
  std::int64_t starts_, sums_, rings_;
};

/// oneDNN is ahead on narrow images whose runs are part empty, and with taps that share no pixels.
/// Its weight gradient is fast only for 3x3 without dilation.
bool suits(const Convolution& shape) {
  const Sweep& across = shape.sweeps[1];
  if (shape.groups == 1 || shape.groups != shape.channels || shape.groups != shape.filters) {
    return false;
  }
  if (shape.pass == Convolution::Pass::GradWeight && (across.size > 3 || across.dilation > 1)) {
    return true;
  }
  const bool shares = across.dilation == 1 && (across.size == 3 || across.size == 5) &&
                      across.stride <= (across.size == 3 ? 2 : 1);
  const bool fills_runs = 4 * across.output >= 3 * round_up(across.output, kRun);
  return shares && fills_runs && shape.channels % 8 == 0;
}

}  // namespace

std::unique_ptr<Kernel> try_depthwise(const Convolution& shape) {
  if (!suits(shape)) return nullptr;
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
