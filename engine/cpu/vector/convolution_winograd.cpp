// 3x3 convolution at stride 1 by Winograd's F(4x4, 3x3), as in Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". A tile of 4x4 results takes 36 products, and not 144.

#include "engine/cpu/convolution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_winograd.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/phases.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

// The polynomials are evaluated at 0, ±kA, ±kB and infinity. These round several times better than
// ±1 and ±2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// What the weight's values at each point are divided by.
constexpr float kOverZero = 1 / (kA2 * kB2);
constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));
constexpr Dim kPlanes = 36;
/// The tiles of a line that are transformed together.
constexpr Dim kRun = 8;

template <std::size_t Count>
using Packs = std::array<P, Count>;

/// Six of the input's values.
HWY_INLINE Packs<6> to_points(const Packs<6>& d) {
  const P even_a = multiply_add(d[2], -kB2, d[4]);
  const P odd_a = multiply_add(d[1], -kB2, d[3]);
  const P even_b = multiply_add(d[2], -kA2, d[4]);
  const P odd_b = multiply_add(d[1], -kA2, d[3]);
  return {multiply_add(multiply_add(d[0], -kB2, d[2]), -kA2, even_a),
          multiply_add(odd_a, kA, even_a),
          multiply_add(odd_a, -kA, even_a),
          multiply_add(odd_b, kB, even_b),
          multiply_add(odd_b, -kB, even_b),
          multiply_add(odd_a, -kA2, multiply_add(d[3], -kB2, d[5]))};
}

/// Four values of the output's gradient. This is the transpose of `to_results`.
HWY_INLINE Packs<6> to_points(const Packs<4>& y) {
  const P even_a = multiply_add(y[2], kA2, y[0]);
  const P odd_a = multiply_add(y[3], kA2, y[1]);
  const P even_b = multiply_add(y[2], kB2, y[0]);
  const P odd_b = multiply_add(y[3], kB2, y[1]);
  return {y[0],
          multiply_add(odd_a, kA, even_a),
          multiply_add(odd_a, -kA, even_a),
          multiply_add(odd_b, kB, even_b),
          multiply_add(odd_b, -kB, even_b),
          y[3]};
}

/// Three taps.
HWY_INLINE Packs<6> to_points(const Packs<3>& g) {
  const P even_a = multiply_add(g[2], kA2 * kOverA, g[0] * kOverA);
  const P even_b = multiply_add(g[2], kB2 * kOverB, g[0] * kOverB);
  return {g[0] * kOverZero,
          multiply_add(g[1], kA * kOverA, even_a),
          multiply_add(g[1], -kA * kOverA, even_a),
          multiply_add(g[1], kB * kOverB, even_b),
          multiply_add(g[1], -kB * kOverB, even_b),
          g[2]};
}

HWY_INLINE Packs<4> to_results(const Packs<6>& m) {
  const P even_a = m[1] + m[2];
  const P even_b = m[3] + m[4];
  const P odd_a = m[1] - m[2];
  const P odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, multiply_add(odd_a, kA, odd_b * kB),
          multiply_add(even_a, kA2, even_b * kB2),
          multiply_add(odd_a, kA2 * kA, multiply_add(odd_b, kB2 * kB, m[5]))};
}

/// The transpose of `to_points` for taps.
HWY_INLINE Packs<3> to_taps(const Packs<6>& m) {
  const P even_a = (m[1] + m[2]) * kOverA;
  const P even_b = (m[3] + m[4]) * kOverB;
  return {multiply_add(m[0], kOverZero, even_a + even_b),
          multiply_add(m[1] - m[2], kA * kOverA, (m[3] - m[4]) * (kB * kOverB)),
          multiply_add(even_a, kA2, multiply_add(even_b, kB2, m[5]))};
}

template <std::size_t Count>
HWY_INLINE Packs<Count> load(const float* from, Dim step) {
  Packs<Count> packs{};
  HWY_UNROLL(6)
  for (P& pack : packs) pack = P::load(std::exchange(from, from + step));
  return packs;
}

template <std::size_t Count>
HWY_INLINE void store(const Packs<Count>& packs, float* to, Dim step) {
  HWY_UNROLL(6)
  for (const P& pack : packs) pack.store(std::exchange(to, to + step));
}

/// The tiles of the image that a pass writes, or whose gradient it reads.
struct Tiles {
  explicit Tiles(const Convolution& shape)
      : phase(shape.phases()[0]),
        height(ceil_divide(phase[0].count, 4)),
        width(ceil_divide(phase[1].count, 4)),
        count(shape.batch * height * width) {}

  /// The floats that a run needs on its way, in six lines.
  static Dim line_floats(Dim channels) {
    return spaced((4 * kRun + 2) * round_up(channels, kLanes));
  }

  /// Transforms the squares of `Size` pixels that start at each tile's corner, moved by `shift`.
  template <std::size_t Size>
  void transform(const Source& source, Pair shift, Range tiles, float* lines, Planes to) const {
    const Dim step = round_up(source.channels, kLanes);
    const Dim line = line_floats(source.channels);
    for_each_run(tiles, height, width, kRun,
                 [&](Dim image, Dim y, Dim x, Dim run, Dim done) HWY_ATTR {
                   const Dim pixels = 4 * (run - 1) + Size;
                   for (Dim i = 0; i < Dim{Size}; ++i) {
                     source.copy_row(image, 4 * y + shift[0] + i, 4 * x + shift[1], pixels, 1,
                                     lines + i * line, step);
                   }
                   transform_run<Size>(lines, line, step, run, to.from(done));
                 });
  }

  template <std::size_t Size>
  static void transform_run(float* lines, Dim line, Dim step, Dim run, Planes to) {
    for (Dim at = 0; at < (4 * (run - 1) + Dim{Size}) * step; at += kLanes) {
      store(to_points(load<Size>(lines + at, line)), lines + at, line);
    }
    for (Dim i = 0; i < 6; ++i) {
      for (Dim tile = 0; tile < run; ++tile) {
        const float* from = lines + i * line + 4 * tile * step;
        float* points = to.at(6 * i, tile);
        for (Dim at = 0; at < step; at += kLanes) {
          store(to_points(load<Size>(from + at, step)), points + at, to.plane_step);
        }
      }
    }
  }

  /// Leaves the results of a run in the first four lines.
  static void transform_back(Planes from, Dim run, float* lines, Dim line, Dim step) {
    for (Dim i = 0; i < 6; ++i) {
      for (Dim tile = 0; tile < run; ++tile) {
        const float* points = from.at(6 * i, tile);
        float* to = lines + i * line + 4 * tile * step;
        for (Dim at = 0; at < step; at += kLanes) {
          store(to_results(load<6>(points + at, from.plane_step)), to + at, step);
        }
      }
    }
    for (Dim at = 0; at < 4 * run * step; at += kLanes) {
      store(to_results(load<6>(lines + at, line)), lines + at, line);
    }
  }

  /// The lines of an image of this height in which these tiles are the first to start.
  [[nodiscard]] Range lines_of(Range tiles, Dim image_height) const {
    const auto start = [&](Dim tile) {
      const Dim line = ceil_divide(tile, width);
      return line / height * image_height + 4 * (line % height);
    };
    return {start(tiles.first), start(tiles.end()) - start(tiles.first)};
  }

  void fetch(const Source& source, Range tiles, Dim shift, Ahead& ahead) const {
    const Range lines = lines_of(tiles, source.height);
    source.fetch_rows(lines.first + shift, lines.end() + shift, ahead);
  }

  [[nodiscard]] Pair shift() const { return {phase[0].source, phase[1].source}; }

  Phase phase;
  Dim height, width, count;
};

class WinogradConvolution : public RowsTimesWeights {
 public:
  explicit WinogradConvolution(const Convolution& shape)
      : RowsTimesWeights(
            shape, {kPlanes, Tiles(shape).count, shape.source_channels(), shape.target_channels(),
                    6 * Tiles::line_floats(std::max(shape.source_channels(), kMostColumns))}),
        tiles_(shape) {}

 private:
  void arrange_rows(const Worker& worker, Range rows, Planes to) const override {
    tiles_.transform<6>(Source::windowed(shape_, worker.arguments), tiles_.shift(), rows,
                        worker.spare, to);
  }

  void arrange_weights(const Worker& worker, Range depth, Range columns, Planes to) const override {
    const float* weight = worker.arguments.input<float>(1);
    const Dim step = 9 * shape_.channels;
    // Four channels' taps make whole blocks of four columns.
    std::array<float, 4 * 9 * kPanel> taps;
    for (Dim first = 0; first < depth.count; first += 4) {
      const Range four = depth.part(depth.first + first, 4);
      for_each_pack<float>(columns.count, [&](Dim at, Dim count) SAMPAN_INLINE {
        if (shape_.pass == Convolution::Pass::Forward) {
          return read_columns(
              weight + (columns.first + at) * step + 9 * four.first, step, count, 9 * four.count,
              [&](Dim tap, P value) SAMPAN_INLINE { value.store(&taps[tap * kPanel + at]); });
        }
        for (Dim k = 0; k < four.count; ++k) {
          const float* from = weight + (four.first + k) * step + 9 * (columns.first + at);
          for (Dim i = 0; i < 9 * kLanes; i += 16) __builtin_prefetch(from + 8 * step + i, 0, 2);
          read_columns(from, 9, count, 9, [&](Dim tap, P value) SAMPAN_INLINE {
            value.store(&taps[(9 * k + 8 - tap) * kPanel + at]);
          });
        }
      });
      transform_taps(taps.data(), four.count, columns.count, to.from(first));
    }
  }

  static HWY_NOINLINE void transform_taps(const float* taps, Dim rows, Dim columns, Planes to) {
    for (Dim k = 0; k < rows; ++k) {
      std::array<float, 18 * kPanel> half;
      for (Dim x = 0; x < 3 * kPanel; x += kPanel) {
        for (Dim at = x; at < x + columns; at += kLanes) {
          store(to_points(load<3>(taps + 9 * k * kPanel + at, 3 * kPanel)), &half[at], 3 * kPanel);
        }
      }
      for (Dim y = 0; y < 6; ++y) {
        for (Dim at = 0; at < columns; at += kLanes) {
          store(to_points(load<3>(&half[3 * y * kPanel + at], kPanel)), to.at(6 * y, k) + at,
                to.plane_step);
        }
      }
    }
  }

  void finish(const Worker& worker, const Sink& sink, Range rows, Range columns,
              Planes from) const override {
    const Dim step = round_up(columns.count, kLanes);
    const Dim line = Tiles::line_floats(columns.count);
    for_each_run(
        rows, tiles_.height, tiles_.width, kRun, [&](Dim image, Dim y, Dim x, Dim run, Dim done) {
          Tiles::transform_back(from.from(done), run, worker.spare, line, step);
          const Dim pixels = std::min(4 * run, sink.width - 4 * x);
          for (Dim i = 0; i < std::min<Dim>(4, sink.height - 4 * y); ++i) {
            sink.write(piece_of(tiles_.phase, sink, image, 4 * y + i, 4 * x, pixels, columns),
                       worker.spare + i * line, step, worker.thread);
          }
        });
  }

  void fetch_source(Worker& worker, Range rows) const override {
    tiles_.fetch(Source::windowed(shape_, worker.arguments), rows, tiles_.shift()[0] + 2,
                 worker.ahead);
  }

  void fetch_sink(Worker& worker, const Sink& sink, Range rows, Range columns) const override {
    const Range lines = tiles_.lines_of(rows, sink.height);
    sink.fetch(
        {lines.first * sink.width, lines.count * sink.width, 1, columns.first, columns.count},
        worker.ahead);
  }

  Tiles tiles_;
};

class WinogradWeightGradient : public RowsTimesRows {
 public:
  explicit WinogradWeightGradient(const Convolution& shape)
      : RowsTimesRows(shape, {kPlanes, Tiles(shape).count, shape.channels, shape.filters, true,
                              6 * Tiles::line_floats(std::max(shape.channels, shape.filters))}),
        tiles_(shape) {}

 private:
  void arrange_input(const Worker& worker, Range rows, Planes to) const override {
    tiles_.transform<6>(Source::windowed(shape_, worker.arguments), tiles_.shift(), rows,
                        worker.spare, to);
  }

  void arrange_gradient(const Worker& worker, Range rows, Planes to) const override {
    tiles_.transform<4>(Source::gradient(shape_, worker.arguments), {0, 0}, rows, worker.spare, to);
  }

  void finish(const Worker& worker, Range channels, Range filters, Planes from,
              bool adds) const override {
    // Four channels' taps make whole blocks of four columns.
    const Dim step = 9 * shape_.channels;
    for (Dim first = 0; first < channels.count; first += 4) {
      const Dim count = std::min<Dim>(4, channels.count - first);
      for_each_pack<float>(filters.count, [&](Dim at, Dim lanes) SAMPAN_INLINE {
        std::array<float, 36 * kLanes> taps;
        for (Dim i = 0; i < count; ++i) {
          std::array<float, 18 * kLanes> half;
          HWY_UNROLL(6)
          for (Dim y = 0; y < 6; ++y) {
            store(to_taps(load<6>(from.at(6 * y, first + i) + at, from.plane_step)),
                  &half[3 * y * kLanes], kLanes);
          }
          HWY_UNROLL(3)
          for (Dim x = 0; x < 3 * kLanes; x += kLanes) {
            store(to_taps(load<6>(&half[x], 3 * kLanes)), &taps[9 * i * kLanes + x], 3 * kLanes);
          }
        }
        float* to = worker.arguments.output<float>(0) + (filters.first + at) * step +
                    9 * (channels.first + first);
        write_columns(to, step, lanes, 9 * count, adds,
                      [&](Dim column) SAMPAN_INLINE { return P::load(&taps[column * kLanes]); });
      });
    }
  }

  void fetch_source(Worker& worker, Range rows) const override {
    tiles_.fetch(Source::windowed(shape_, worker.arguments), rows, tiles_.shift()[0] + 2,
                 worker.ahead);
    tiles_.fetch(Source::gradient(shape_, worker.arguments), rows, 0, worker.ahead);
  }

  Tiles tiles_;
};

}  // namespace

std::unique_ptr<Kernel> try_winograd(const Convolution& shape) {
  const auto fits = [](const Sweep& along) {
    return along.size == 3 && along.stride == 1 && along.dilation == 1;
  };
  if (shape.groups != 1 || !fits(shape.sweeps[0]) || !fits(shape.sweeps[1]) ||
      std::min(shape.channels, shape.filters) < 16) {
    return nullptr;
  }
  // Transforming the weight costs as much as the products of about four tiles.
  const Tiles tiles(shape);
  if (5 * kPlanes * (tiles.count + 4) > 4 * 9 * shape.output_pixels()) return nullptr;
  if (shape.pass == Convolution::Pass::GradWeight) {
    return std::make_unique<WinogradWeightGradient>(shape);
  }
  // Transforming a tile costs as much as its products with about twenty channels.
  const Dim targets = shape.target_channels();
  if (kPlanes * tiles.count * (targets + 20) > 9 * shape.output_pixels() * targets) return nullptr;
  return std::make_unique<WinogradConvolution>(shape);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(try_winograd);

std::unique_ptr<Kernel> make_winograd_convolution(const Node& node) {
  return HWY_DYNAMIC_DISPATCH(try_winograd)(Convolution(node));
}

}  // namespace sampan::cpu
#endif
