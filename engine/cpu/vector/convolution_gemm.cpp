// Convolution as one matrix product, whose rows are windows that are gathered a block at a time.

#include "engine/cpu/convolution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_gemm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/phases.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

/// The windows of a phase. Each is a row of its taps in order, with all the channels of each.
struct Patches {
  Patches(const Convolution& shape, const Phase& phase) : down(phase[0]), across(phase[1]) {
    const bool is_backward = shape.pass == Convolution::Pass::GradInput;
    const auto extent = [&](const Sweep& along) {
      return is_backward ? along.output : along.input;
    };
    are_pixels =
        down.is_identity(extent(shape.sweeps[0])) && across.is_identity(extent(shape.sweeps[1]));
  }

  void gather(const Source& source, Range rows, Planes to) const {
    if (are_pixels) {
      return source.copy({rows.first, rows.count, 1, 0, source.channels}, to.data, to.row_step);
    }
    for_each_run(rows, down.count, across.count, rows.count,
                 [&](Dim image, Dim y, Dim x, Dim count, Dim done) {
                   for (Dim tap = 0; tap < down.taps; ++tap) {
                     gather_line(source, image, down.source + y * down.source_step + tap * down.gap,
                                 {x, count}, to.at(0, done) + tap * across.taps * source.channels,
                                 to.row_step);
                   }
                 });
  }

  /// Inside the image, adjacent taps are one piece of memory.
  void gather_line(const Source& source, Dim image, Dim y, Range run, float* to, Dim step) const {
    const auto start = [&](Dim i) { return across.source + (run.first + i) * across.source_step; };
    const bool joins = across.gap == 1 && source.map.scale == nullptr;
    Dim begin = 0;
    Dim end = joins && y >= 0 && y < source.height ? run.count : 0;
    while (begin < end && start(begin) < 0) ++begin;
    while (begin < end && start(end - 1) + across.taps > source.width) --end;
    if (begin < end) {
      source.copy({(image * source.height + y) * source.width + start(begin), end - begin,
                   across.source_step, 0, across.taps * source.channels},
                  to + begin * step, step);
    }
    for (const Range edge : {Range{0, begin}, Range{end, run.count - end}}) {
      for (Dim tap = 0; tap < across.taps && edge.count > 0; ++tap) {
        source.copy_row(image, y, start(edge.first) + tap * across.gap, edge.count,
                        across.source_step, to + edge.first * step + tap * source.channels, step);
      }
    }
  }

  void fetch(const Source& source, Range rows, Ahead& ahead) const {
    if (are_pixels) {
      return ahead.add(source.data + rows.first * source.channels, rows.count * source.channels);
    }
    if (down.taps * across.taps == 0) return;
    // Only the lines that the row before has not reached are new.
    const auto reach = [&](Dim row) {
      const Dim line = row / across.count;
      return line / down.count * source.height + down.source +
             line % down.count * down.source_step + (down.taps - 1) * down.gap + 1;
    };
    source.fetch_rows(reach(rows.first - 1), reach(rows.end() - 1), ahead);
  }

  Gather down, across;
  bool are_pixels;
};

bool is_plain(const Convolution& shape, const Phase& phase) {
  return Patches(shape, phase).are_pixels && shape.options.maps_input == 0;
}

bool fills_image(const Phase& phase) {
  return phase[0].target_step == 1 && phase[1].target_step == 1;
}

class GemmConvolution : public RowsTimesWeights {
 public:
  GemmConvolution(const Convolution& shape, const Phase& phase)
      : RowsTimesWeights(shape, {.planes = 1,
                                 .rows = shape.batch * phase[0].count * phase[1].count,
                                 .depth = phase[0].taps * phase[1].taps * shape.source_channels(),
                                 .columns = shape.target_channels(),
                                 .is_direct = is_plain(shape, phase),
                                 .fills_image = fills_image(phase)}),
        patches_(shape, phase),
        places_(tap_places(shape, phase)),
        fills_image_(fills_image(phase)) {}

 private:
  void arrange_rows(const Worker& worker, Range rows, Planes to) const override {
    patches_.gather(Source::windowed(shape_, worker.arguments), rows, to);
  }

  void arrange_weights(const Worker& worker, Range depth, Range columns, Planes to) const override {
    const float* weight = worker.arguments.input<float>(1);
    const Dim taps = shape_.taps();
    const Dim channels = shape_.channels;
    const Dim filters = shape_.filters;
    const Dim* places = places_.data();
    if (shape_.pass == Convolution::Pass::Forward) {
      for_each_pack<float>(columns.count, [&](Dim at, Dim count) SAMPAN_INLINE {
        const float* from = weight + (columns.first + at) * depth.count;
        if (taps == 1) {
          return read_columns(from, channels, count, channels, [&](Dim k, P value) SAMPAN_INLINE {
            value.store(to.data + k * kPanel + at);
          });
        }
        for (Dim channel = 0; channel < channels; ++channel) {
          read_columns(from + channel * taps, depth.count, count, taps,
                       [&](Dim tap, P value) SAMPAN_INLINE {
                         value.store(to.data + (tap * channels + channel) * kPanel + at);
                       });
        }
      });
      return;
    }
    for (Dim filter = 0; filter < filters && depth.count > 0; ++filter) {
      for_each_pack<float>(columns.count, [&](Dim at, Dim count) SAMPAN_INLINE {
        const float* from = weight + (filter * channels + columns.first + at) * taps;
        if (taps == 1) return P::load(from, count).store(to.data + filter * kPanel + at);
        read_columns(from, taps, count, taps, [&](Dim tap, P value) SAMPAN_INLINE {
          if (places[tap] < 0) return;
          value.store(to.data + (places[tap] * filters + filter) * kPanel + at);
        });
      });
    }
  }

  void finish(const Worker& worker, const Sink& sink, Range rows, Range columns,
              Planes from) const override {
    if (fills_image_) {
      return sink.write({rows.first, rows.count, 1, columns.first, columns.count}, from.data,
                        from.row_step, worker.thread);
    }
    const Phase phase{patches_.down, patches_.across};
    for_each_run(rows, phase[0].count, phase[1].count, rows.count,
                 [&](Dim image, Dim y, Dim x, Dim count, Dim done) {
                   sink.write(piece_of(phase, sink, image, y, x, count, columns), from.at(0, done),
                              from.row_step, worker.thread);
                 });
  }

  void fetch_source(Worker& worker, Range rows) const override {
    patches_.fetch(Source::windowed(shape_, worker.arguments), rows, worker.ahead);
  }

  void fetch_sink(Worker& worker, const Sink& sink, Range rows, Range columns) const override {
    if (!fills_image_) return;
    sink.fetch({rows.first, rows.count, 1, columns.first, columns.count}, worker.ahead);
  }

  Patches patches_;
  std::vector<Dim> places_;
  bool fills_image_;
};

/// Runs a kernel for each phase in turn.
class Phases : public Kernel {
 public:
  explicit Phases(const Convolution& shape) {
    std::int64_t bytes = 0;
    for (const Phase& phase : shape.phases()) {
      kernels_.push_back(std::make_unique<GemmConvolution>(shape, phase));
      bytes = std::max(bytes, kernels_.back()->scratch_bytes());
    }
    reserve_scratch(bytes);
  }

  void run(const Arguments& arguments) const override {
    for (const auto& kernel : kernels_) kernel->run(arguments);
  }

 private:
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

class GemmWeightGradient : public RowsTimesRows {
 public:
  explicit GemmWeightGradient(const Convolution& shape)
      : RowsTimesRows(shape, {.planes = shape.taps(),
                              .rows = shape.output_pixels(),
                              .channels = shape.channels,
                              .filters = shape.filters,
                              .has_plain_input = is_plain(shape, shape.phases()[0])}),
        patches_(shape, shape.phases()[0]) {}

 private:
  void arrange_input(const Worker& worker, Range rows, Planes to) const override {
    patches_.gather(Source::windowed(shape_, worker.arguments), rows, to);
  }

  void arrange_gradient(const Worker& worker, Range rows, Planes to) const override {
    Source::gradient(shape_, worker.arguments)
        .copy({rows.first, rows.count, 1, 0, shape_.filters}, to.data, to.row_step);
  }

  void finish(const Worker& worker, Range channels, Range filters, Planes from,
              bool adds) const override {
    const Dim taps = shape_.taps();
    const Dim step = shape_.channels * taps;
    // With one tap, the channels take the place of the taps.
    const Dim columns = taps == 1 ? channels.count : taps;
    const Dim column_step = taps == 1 ? from.row_step : from.plane_step;
    for_each_pack<float>(filters.count, [&](Dim at, Dim count) SAMPAN_INLINE {
      for (Dim channel = 0; channel < (taps == 1 ? 1 : channels.count); ++channel) {
        float* to = worker.arguments.output<float>(0) + (filters.first + at) * step +
                    (channels.first + channel) * taps;
        const float* sums = from.at(0, channel) + at;
        write_columns(to, step, count, columns, adds, [&](Dim column) SAMPAN_INLINE {
          return P::load(sums + column * column_step);
        });
      }
    });
  }

  void fetch_source(Worker& worker, Range rows) const override {
    patches_.fetch(Source::windowed(shape_, worker.arguments), rows, worker.ahead);
    worker.ahead.add(worker.arguments.input<float>(0) + rows.first * shape_.filters,
                     rows.count * shape_.filters);
  }

  Patches patches_;
};

/// The share of the taps that this kernel visits which meet the image. oneDNN skips the others.
double share_inside(const Convolution& shape) {
  double share = 1;
  for (const Sweep& along : shape.sweeps) {
    Dim inside = 0;
    for (Dim i = 0; i < along.output * along.size; ++i) {
      const Dim at = i / along.size * along.stride + i % along.size * along.dilation;
      inside += static_cast<Dim>(at >= along.pad_before && at < along.pad_before + along.input);
    }
    const bool is_backward = shape.pass == Convolution::Pass::GradInput;
    const Dim windows = is_backward ? ceil_divide(along.input, along.stride) : along.output;
    share *= static_cast<double>(inside) / static_cast<double>(windows * along.size);
  }
  return share;
}

/// Gathering a window must cost little beside its products, and those must fill their lanes.
bool suits(const Convolution& shape) {
  const Dim source = shape.source_channels();
  const Dim target = shape.target_channels();
  const bool is_weight = shape.pass == Convolution::Pass::GradWeight;
  if (shape.groups != 1 || 10 * target < 9 * round_up(target, kLanes)) return false;
  // Results that do not fill their packs are copied, which takes long beside short sums.
  if (!is_weight && target % kLanes != 0 && source * shape.taps() < 256) return false;
  if (shape.taps() == 1) return source >= 16 && target >= 16 && source % 4 == 0;
  // oneDNN spends long on rearranging a weight that few pixels use.
  const bool has_few_pixels = shape.output_pixels() <= 512;
  const bool is_small = has_few_pixels && source * target >= 256 * 256;
  if (is_weight && has_few_pixels && !is_small) return false;
  if (share_inside(shape) < (is_small ? 0.4 : (is_weight ? 0.75 : 0.88))) return false;
  if (source < 16) {
    return target >= (is_weight ? 32 : 64) &&
           (source * shape.taps() >= 128 || (is_weight && shape.sweeps[1].input >= 128));
  }
  return target >= 64;
}

}  // namespace

std::unique_ptr<Kernel> try_gemm(const Convolution& shape) {
  if (!suits(shape)) return nullptr;
  if (shape.pass == Convolution::Pass::GradWeight) {
    return std::make_unique<GemmWeightGradient>(shape);
  }
  return std::make_unique<Phases>(shape);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(try_gemm);

std::unique_ptr<Kernel> make_gemm_convolution(const Node& node) {
  return HWY_DYNAMIC_DISPATCH(try_gemm)(Convolution(node));
}

}  // namespace sampan::cpu
#endif
