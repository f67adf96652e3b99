#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/image_io.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/image_io.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

/// The inputs that fusion has added, in their order.
struct Extras {
  Extras(const ConvolutionOptions& options, const Arguments& arguments) {
    std::size_t next = 2;
    const auto take = [&](std::int64_t flag) {
      return flag != 0 ? arguments.input<float>(next++) : nullptr;
    };
    bias = take(options.has_bias);
    input = {take(options.maps_input), take(options.maps_input), take(options.maps_input)};
    result = {take(options.maps_result), take(options.maps_result), take(options.maps_result)};
    addend = take(options.has_addend);
    norm = next;
  }

  const float* bias;
  ChannelMap input, result;
  const float* addend;
  /// Where the inputs for a batch norm's gradient start.
  std::size_t norm;
};

/// Calls `body(pixel, channel, count)` for each pack of a piece, in the order of memory.
template <class Body>
HWY_INLINE void for_each_pack_of(Dim pixels, Dim channels, const Body& body) {
  for (Dim i = 0; i < pixels; ++i) {
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE { body(i, at, count); });
  }
}

/// The same for `Rows` pixels at a time, which share the loads of their channels' factors. Calls
/// `body(first pixel, pixels, channel, count)`.
template <Dim Rows, class Body>
HWY_INLINE void for_each_stack_of(Dim pixels, Dim channels, const Body& body) {
  Dim i = 0;
  for (; i + Rows <= pixels; i += Rows) {
    for_each_pack<float>(channels,
                         [&](Dim at, Dim count) SAMPAN_INLINE { body(i, Rows, at, count); });
  }
  for (; i < pixels; ++i) {
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE { body(i, 1, at, count); });
  }
}

using Wide = Pack<double>;
using Sums = std::array<P, 2>;
using WideSums = std::array<Wide, 2>;

HWY_INLINE Wide widen(P value, Dim half) {
  return half == 0 ? hn::PromoteLowerTo(Wide::Tag(), value.lanes)
                   : hn::PromoteUpperTo(Wide::Tag(), value.lanes);
}

Dim moment_step(Dim channels) { return round_up(channels + kLanes, 8); }

bool takes_sums(const ConvolutionOptions& options) {
  return options.has_statistics != 0 || options.starts_norm_gradient != 0;
}

}  // namespace

Source Source::gradient(const Convolution& shape, const Arguments& arguments) {
  Source source{arguments.input<float>(0), shape.batch, shape.sweeps[0].output,
                shape.sweeps[1].output, shape.filters};
  if (shape.options.ends_norm_gradient == 0) return source;
  const auto input = [&, first = Extras(shape.options, arguments).norm](std::size_t i) {
    return arguments.input<float>(first + i);
  };
  source.norm_input = input(0);
  source.slopes = {input(1), input(2), input(3), input(4)};
  source.finished = arguments.output<float>(1);
  return source;
}

Source Source::windowed(const Convolution& shape, const Arguments& arguments) {
  if (shape.pass == Convolution::Pass::GradInput) return gradient(shape, arguments);
  return {arguments.input<float>(shape.input_operand),
          shape.batch,
          shape.sweeps[0].input,
          shape.sweeps[1].input,
          shape.channels,
          Extras(shape.options, arguments).input,
          shape.options.input_activation};
}

/// Also calls `take(pixel, channel, value)` for each pack.
template <class Take>
HWY_INLINE void Source::finish(const Piece& piece, const Take& take) const {
  const Dim start = piece.pixel * channels + piece.channel;
  const Dim step = piece.step * channels;
  const Dim first = piece.channel;
  const SlopeArrays<float> arrays = slopes;
  const float* const gradient = data + start;
  const float* const input = norm_input + start;
  float* const to = finished + start;
  for_each_stack_of<2>(
      piece.count, piece.channels, [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
        const SlopePack<float> pass = arrays.load(first + at, count);
        HWY_UNROLL(2)
        for (Dim i = top; i < top + rows; ++i) {
          const P value =
              pass(P::load(gradient + i * step + at, count), P::load(input + i * step + at, count));
          value.store(to + i * step + at, count);
          take(i, at, value);
        }
      });
}

const float* Source::finish(Dim pixel, Dim count) const {
  if (finished == nullptr) return data;
  finish({pixel, count, 1, 0, channels}, [](Dim, Dim, P) SAMPAN_INLINE {});
  return finished;
}

void Source::copy(const Piece& piece, float* to, Dim to_step) const {
  if (finished != nullptr) {
    return finish(
        piece, [=](Dim i, Dim at, P value) SAMPAN_INLINE { value.store(to + i * to_step + at); });
  }
  const float* from = data + piece.pixel * channels + piece.channel;
  const Dim step = piece.step * channels;
  const ChannelMap own = map;
  const Dim first = piece.channel;
  // Away from the image's end, a short pack can be read whole.
  const Dim packs = ceil_divide(piece.channels, kLanes);
  const Dim reach = (from - data) + (piece.count - 1) * step + packs * kLanes;
  const auto copy_packs = [&, count = piece.count](Dim number) SAMPAN_INLINE {
    for (Dim i = 0; i < count; ++i, from += step, to += to_step) {
      HWY_UNROLL(4)
      for (Dim j = 0; j < number; ++j) P::load(from + j * kLanes).store(to + j * kLanes);
    }
  };
  if (own.scale == nullptr && reach <= batch * height * width * channels) {
    if (packs == 1) return copy_packs(1);
    if (packs == 2) return copy_packs(2);
    return packs == 3 ? copy_packs(3) : copy_packs(packs);
  }
  const Bounds<float> bounds(activation);
  if (own.scale == nullptr) {
    return for_each_pack_of(piece.count, piece.channels,
                            [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
                              P::load(from + i * step + at, count).store(to + i * to_step + at);
                            });
  }
  for_each_stack_of<2>(
      piece.count, piece.channels, [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
        const MapPack<float> pack = own.load(first + at, count);
        HWY_UNROLL(2)
        for (Dim i = top; i < top + rows; ++i) {
          bounds.activate(pack(P::load(from + i * step + at, count))).store(to + i * to_step + at);
        }
      });
}

void Source::copy_row(Dim image, Dim y, Dim x, Dim count, Dim step, float* to, Dim to_step) const {
  Dim begin = 0;
  Dim end = y >= 0 && y < height ? count : 0;
  while (begin < end && x + begin * step < 0) ++begin;
  while (begin < end && x + (end - 1) * step >= width) --end;
  const auto clear = [&](Dim first, Dim pixels) SAMPAN_INLINE {
    for_each_pack_of(pixels, channels, [&](Dim i, Dim at, Dim) SAMPAN_INLINE {
      P().store(to + (first + i) * to_step + at);
    });
  };
  clear(0, begin);
  if (begin < end) {
    copy({(image * height + y) * width + x + begin * step, end - begin, step, 0, channels},
         to + begin * to_step, to_step);
  }
  clear(end, count - end);
}

void Source::fetch_pixels(Dim first, Dim count, Ahead& ahead) const {
  for (const float* image : {data, norm_input}) {
    if (image != nullptr) ahead.add(image + first * channels, count * channels);
  }
}

void Source::fetch_rows(Dim first, Dim end, Ahead& ahead) const {
  first = std::clamp<Dim>(first, 0, batch * height);
  fetch_pixels(first * width, (std::min(end, batch * height) - first) * width, ahead);
}

std::int64_t Sink::scratch_bytes(const Convolution& shape) {
  if (!takes_sums(shape.options)) return 0;
  return bytes_of<double>(2 * moment_step(shape.target_channels()) * thread_count());
}

Sink::Sink(const Convolution& shape, const Arguments& arguments, std::int64_t scratch)
    : data(arguments.output<float>(0)),
      channels(shape.target_channels()),
      arguments_(arguments),
      activation_(shape.options.activation),
      mask_(shape.options.mask) {
  const bool is_forward = shape.pass == Convolution::Pass::Forward;
  height = is_forward ? shape.sweeps[0].output : shape.sweeps[0].input;
  width = is_forward ? shape.sweeps[1].output : shape.sweeps[1].input;
  pixels_ = shape.batch * height * width;
  const Extras extras(shape.options, arguments);
  bias_ = extras.bias;
  map_ = extras.result;
  addend_ = extras.addend;
  if (takes_sums(shape.options)) moments_ = scratch_at<double>(arguments, scratch);
  if (shape.options.starts_norm_gradient == 0) return;
  const auto input = [&](std::size_t i) { return arguments.input<float>(extras.norm + i); };
  norm_input = input(0);
  norm_map_ = {input(1), input(2), nullptr};
  inverse_deviation_ = input(3);
  (shape.options.masks_by_map != 0 ? norm_map_.shift : norm_output_) = input(4);
}

void Sink::begin() const {
  if (moments_ != nullptr) std::fill_n(moments_, 2 * moment_step(channels) * thread_count(), 0.0);
}

void Sink::end() const {
  if (moments_ == nullptr) return;
  const Dim step = moment_step(channels);
  for (Dim thread = 1; thread < thread_count(); ++thread) {
    for (Dim i = 0; i < 2 * step; ++i) moments_[i] += moments_[2 * step * thread + i];
  }
  if (norm_input != nullptr) {
    const NormGradients<float> found{arguments_.output<float>(1), arguments_.output<float>(2),
                                     arguments_.output<float>(3), arguments_.output<float>(4)};
    for (Dim channel = 0; channel < channels; ++channel) {
      found.set(channel, moments_[channel], moments_[step + channel], inverse_deviation_[channel],
                static_cast<double>(pixels_));
    }
    return;
  }
  for (Dim channel = 0; channel < channels; ++channel) {
    const double mean = moments_[channel] / static_cast<double>(pixels_);
    const double squares = moments_[step + channel] / static_cast<double>(pixels_);
    arguments_.output<float>(1)[channel] = static_cast<float>(mean);
    arguments_.output<float>(2)[channel] = static_cast<float>(std::max(squares - mean * mean, 0.0));
  }
}

/// Takes two sums for each channel of a piece, in float32, and adds them to the thread's totals.
/// `add(top, rows, at, count, sums)` adds a stack's terms. `share(at, count, half, sums)` turns
/// half a pack of sums into their share of the totals.
template <class Add, class Share>
HWY_INLINE void Sink::add_up(const Piece& piece, int thread, const Add& add,
                             const Share& share) const {
  constexpr Dim kSlice = 256;
  double* totals = moments_ + 2 * moment_step(channels) * thread + piece.channel;
  const std::array places{totals, totals + moment_step(channels)};
  for (Dim first = 0; first < piece.channels; first += kSlice) {
    const Dim slice = std::min(kSlice, piece.channels - first);
    HWY_ALIGN std::array<float, 2 * kSlice> kept;
    std::fill_n(kept.data(), 2 * round_up(slice, kLanes), 0.0F);
    for_each_stack_of<4>(piece.count, slice,
                         [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
                           Sums sums{P::load(&kept[2 * at]), P::load(&kept[2 * at + kLanes])};
                           add(top, rows, first + at, count, sums);
                           sums[0].store(&kept[2 * at]);
                           sums[1].store(&kept[2 * at + kLanes]);
                         });
    for_each_pack<float>(slice, [&](Dim at, Dim count) SAMPAN_INLINE {
      HWY_UNROLL(2)
      for (Dim half = 0; half < 2; ++half) {
        const WideSums shares = share(first + at, count, half,
                                      WideSums{widen(P::load(&kept[2 * at]), half),
                                               widen(P::load(&kept[2 * at + kLanes]), half)});
        for (std::size_t i = 0; i < 2; ++i) {
          double* total = places[i] + first + at + half * Wide::kLanes;
          (Wide::load(total) + shares[i]).store(total);
        }
      }
    });
  }
}

/// Measuring from the piece's first value keeps float32 exact enough when the mean is large.
template <bool Stores>
void Sink::add_moments(const Piece& piece, const float* values, Dim step, int thread) const {
  float* const to = data + piece.pixel * channels + piece.channel;
  const Dim to_step = piece.step * channels;
  const auto pixels = static_cast<double>(piece.count);
  add_up(
      piece, thread,
      [=](Dim top, Dim rows, Dim at, Dim count, Sums& sums) SAMPAN_INLINE {
        const P origin = P::load(values + at, count);
        HWY_UNROLL(4)
        for (Dim i = top; i < top + rows; ++i) {
          const P value = P::load(values + i * step + at, count);
          if constexpr (Stores) value.store(to + i * to_step + at, count);
          const P distance = value - origin;
          sums = {sums[0] + distance, multiply_add(distance, distance, sums[1])};
        }
      },
      [=](Dim at, Dim count, Dim half, const WideSums& sums) SAMPAN_INLINE {
        const Wide origin = widen(P::load(values + at, count), half);
        const Wide total = sums[0] + origin * pixels;
        return WideSums{total, sums[1] + origin * (sums[0] + total)};
      });
}

/// `mask(value, x, map, element, count)` gives the gradient before the activation.
template <class Mask>
HWY_INLINE void Sink::mask_and_sum(const Piece& piece, const float* values, Dim step, int thread,
                                   const Mask& mask) const {
  const Dim first = piece.channel;
  const Dim start = piece.pixel * channels + first;
  const Dim to_step = piece.step * channels;
  const float* const input = norm_input;
  const float* const addend = addend_;
  float* const to = data;
  // Without a shift, the map is not applied.
  const ChannelMap arrays{norm_map_.centre, norm_map_.scale,
                          norm_map_.shift != nullptr ? norm_map_.shift : norm_map_.scale};
  add_up(
      piece, thread,
      [=](Dim top, Dim rows, Dim at, Dim count, Sums& sums) SAMPAN_INLINE {
        const MapPack<float> map = arrays.load(first + at, count);
        HWY_UNROLL(4)
        for (Dim i = top; i < top + rows; ++i) {
          const Dim element = start + i * to_step + at;
          const P x = P::load(input + element, count);
          P value = P::load(values + i * step + at, count);
          if (addend != nullptr) value = value + P::load(addend + element, count);
          value = mask(value, x, map, element, count);
          value.store(to + element, count);
          sums = {sums[0] + value, multiply_add(value, x - map.centre, sums[1])};
        }
      },
      [](Dim, Dim, Dim, const WideSums& sums) SAMPAN_INLINE { return sums; });
}

void Sink::start_norm_gradient(const Piece& piece, const float* values, Dim step,
                               int thread) const {
  using Map = const MapPack<float>&;
  const Bounds<float> bounds(mask_);
  if (const float* const output = norm_output_; output != nullptr) {
    mask_and_sum(piece, values, step, thread,
                 [=](P value, P, Map, Dim at, Dim count)
                     SAMPAN_INLINE { return bounds.mask(value, P::load(output + at, count)); });
  } else if (norm_map_.shift != nullptr) {
    mask_and_sum(piece, values, step, thread, [=](P value, P x, Map map, Dim, Dim) SAMPAN_INLINE {
      return bounds.mask(value, map(x));
    });
  } else {
    mask_and_sum(piece, values, step, thread,
                 [](P value, P, Map, Dim, Dim) SAMPAN_INLINE { return value; });
  }
}

void Sink::write(const Piece& piece, const float* values, Dim step, int thread) const {
  if (norm_input != nullptr) return start_norm_gradient(piece, values, step, thread);
  const Dim start = piece.pixel * channels + piece.channel;
  const Dim to_step = piece.step * channels;
  const Dim first = piece.channel;
  float* const to = data + start;
  const float* const bias = bias_;
  const float* const addend = addend_;
  const ChannelMap map = map_;
  const Activation activation = activation_;
  const Bounds<float> bounds(activation);
  const bool sums = moments_ != nullptr && piece.count > 0;
  if (bias != nullptr || map.scale != nullptr || addend != nullptr ||
      activation != Activation::None) {
    for_each_stack_of<4>(
        piece.count, piece.channels, [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
          const P shift = bias != nullptr ? P::load(bias + first + at, count) : P();
          const auto pack =
              map.scale != nullptr ? map.load(first + at, count) : MapPack<float>{P(), P(), P()};
          HWY_UNROLL(4)
          for (Dim i = top; i < top + rows; ++i) {
            P value = P::load(values + i * step + at, count);
            if (bias != nullptr) value = value + shift;
            if (map.scale != nullptr) value = pack(value);
            if (addend != nullptr)
              value = value + P::load(addend + start + i * to_step + at, count);
            bounds.activate(value).store(to + i * to_step + at, count);
          }
        });
  } else if (values != to && sums) {
    return add_moments<true>(piece, values, step, thread);
  } else if (values != to) {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      P::load(values + i * step + at, count).store(to + i * to_step + at, count);
    });
  }
  if (sums) add_moments<false>(piece, to, to_step, thread);
}

void Sink::fetch(const Piece& piece, Ahead& ahead) const {
  const Dim start = piece.pixel * channels + piece.channel;
  for (const float* image : {norm_input, norm_output_, addend_, static_cast<const float*>(data)}) {
    if (image == nullptr) continue;
    ahead.add(image + start, piece.channels, piece.count, piece.step * channels);
  }
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
