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
  }

  const float* bias;
  ChannelMap input, result;
  const float* addend;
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
HWY_INLINE void for_each_stack_of(Dim pixels, Dim channels, const Body& body, bool stacks = true) {
  Dim i = 0;
  for (; stacks && i + Rows <= pixels; i += Rows) {
    for_each_pack<float>(channels,
                         [&](Dim at, Dim count) SAMPAN_INLINE { body(i, Rows, at, count); });
  }
  for (; i < pixels; ++i) {
    for_each_pack<float>(channels, [&](Dim at, Dim count) SAMPAN_INLINE { body(i, 1, at, count); });
  }
}

Dim moment_step(Dim channels) { return round_up(channels + kLanes, 8); }

}  // namespace

Source Source::gradient(const Convolution& shape, const Arguments& arguments) {
  return {arguments.input<float>(0), shape.batch, shape.sweeps[0].output, shape.sweeps[1].output,
          shape.filters};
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

void Source::copy(const Piece& piece, float* to, Dim to_step) const {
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
  // A short pack may spill onto the next pixel, which must then come after it.
  const bool stacks = piece.channels % kLanes == 0;
  for_each_stack_of<2>(
      piece.count, piece.channels,
      [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
        const MapPack<float> pack = own.load(first + at, count);
        HWY_UNROLL(2)
        for (Dim i = top; i < top + rows; ++i) {
          bounds.activate(pack(P::load(from + i * step + at, count))).store(to + i * to_step + at);
        }
      },
      stacks);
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

void Source::fetch_rows(Dim first, Dim end, Ahead& ahead) const {
  first = std::clamp<Dim>(first, 0, batch * height);
  ahead.add(data + first * width * channels,
            (std::min(end, batch * height) - first) * width * channels);
}

std::int64_t Sink::scratch_bytes(const Convolution& shape) {
  return shape.options.has_statistics *
         bytes_of<double>(2 * moment_step(shape.filters) * thread_count());
}

Sink::Sink(const Convolution& shape, const Arguments& arguments, std::int64_t scratch)
    : data(arguments.output<float>(0)),
      channels(shape.target_channels()),
      arguments_(arguments),
      activation_(shape.options.activation) {
  const bool is_forward = shape.pass == Convolution::Pass::Forward;
  height = is_forward ? shape.sweeps[0].output : shape.sweeps[0].input;
  width = is_forward ? shape.sweeps[1].output : shape.sweeps[1].input;
  pixels_ = shape.batch * height * width;
  const Extras extras(shape.options, arguments);
  bias_ = extras.bias;
  map_ = extras.result;
  addend_ = extras.addend;
  if (shape.options.has_statistics != 0) moments_ = scratch_at<double>(arguments, scratch);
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
  for (Dim channel = 0; channel < channels; ++channel) {
    const double mean = moments_[channel] / static_cast<double>(pixels_);
    const double squares = moments_[step + channel] / static_cast<double>(pixels_);
    arguments_.output<float>(1)[channel] = static_cast<float>(mean);
    arguments_.output<float>(2)[channel] = static_cast<float>(std::max(squares - mean * mean, 0.0));
  }
}

void Sink::write(const Piece& piece, const float* values, Dim step, int thread) const {
  const Dim start = piece.pixel * channels + piece.channel;
  const Dim to_step = piece.step * channels;
  const Dim first = piece.channel;
  float* const to = data + start;
  const float* const bias = bias_;
  const float* const addend = addend_;
  const ChannelMap map = map_;
  const Activation activation = activation_;
  const Bounds<float> bounds(activation);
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
            const Dim place = i * to_step + at;
            if (addend != nullptr) value = value + P::load(addend + start + place, count);
            bounds.activate(value).store(to + place, count);
          }
        });
  } else if (values != to) {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      P::load(values + i * step + at, count).store(to + i * to_step + at, count);
    });
  }
  if (moments_ != nullptr && piece.count > 0) add_moments(piece, thread);
}

/// Measuring from the piece's first value keeps float32 exact enough when the mean is large.
void Sink::add_moments(const Piece& piece, int thread) const {
  using Wide = Pack<double>;
  constexpr Dim kSlice = 256;
  const Dim step = piece.step * channels;
  for (Dim done = 0; done < piece.channels; done += kSlice) {
    const float* values = data + piece.pixel * channels + piece.channel + done;
    const Dim slice = std::min(kSlice, piece.channels - done);
    HWY_ALIGN std::array<float, 2 * kSlice> kept;
    std::fill_n(kept.data(), 2 * round_up(slice, kLanes), 0.0F);
    for_each_stack_of<4>(piece.count, slice,
                         [&](Dim top, Dim rows, Dim at, Dim count) SAMPAN_INLINE {
                           const P origin = P::load(values + at, count);
                           // A stack has sums of its own, so that few terms are added to the large
                           // ones.
                           P first;
                           P second;
                           HWY_UNROLL(4)
                           for (Dim i = top; i < top + rows; ++i) {
                             const P distance = P::load(values + i * step + at, count) - origin;
                             first = first + distance;
                             second = multiply_add(distance, distance, second);
                           }
                           (P::load(&kept[2 * at]) + first).store(&kept[2 * at]);
                           (P::load(&kept[2 * at + kLanes]) + second).store(&kept[2 * at + kLanes]);
                         });
    double* sums = moments_ + 2 * moment_step(channels) * thread + piece.channel + done;
    double* squares = sums + moment_step(channels);
    for_each_pack<float>(slice, [&](Dim at, Dim count) SAMPAN_INLINE {
      HWY_UNROLL(2)
      for (Dim half = 0; half < 2; ++half) {
        const auto widen = [&](P value) SAMPAN_INLINE -> Wide {
          return half == 0 ? hn::PromoteLowerTo(Wide::Tag(), value.lanes)
                           : hn::PromoteUpperTo(Wide::Tag(), value.lanes);
        };
        const Wide origin = widen(P::load(values + at, count));
        const Wide first = widen(P::load(&kept[2 * at]));
        const Wide second = widen(P::load(&kept[2 * at + kLanes]));
        const Wide total = first + origin * static_cast<double>(piece.count);
        const Dim place = at + half * Wide::kLanes;
        (Wide::load(sums + place) + total).store(sums + place);
        (Wide::load(squares + place) + second + origin * (first + total)).store(squares + place);
      }
    });
  }
}

void Sink::fetch(const Piece& piece, Ahead& ahead) const {
  const Dim start = piece.pixel * channels + piece.channel;
  for (const float* image : {addend_, static_cast<const float*>(data)}) {
    if (image == nullptr) continue;
    ahead.add(image + start, piece.channels, piece.count, piece.step * channels);
  }
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
