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
  for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
    P value = P::load(from + i * step + at, count);
    if (own.scale != nullptr) value = bounds.activate(own.load(first + at, count)(value));
    value.store(to + i * to_step + at);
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

void Sink::write(const Piece& piece, float* values, Dim step, int thread) const {
  const Dim start = piece.pixel * channels + piece.channel;
  const Dim to_step = piece.step * channels;
  const Dim first = piece.channel;
  float* const to = data + start;
  const float* const bias = bias_;
  const float* const addend = addend_;
  const ChannelMap map = map_;
  const Activation activation = activation_;
  const Bounds<float> bounds(activation);
  const bool keeps = moments_ != nullptr && values != to;
  if (bias != nullptr || map.scale != nullptr || addend != nullptr ||
      activation != Activation::None) {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      P value = P::load(values + i * step + at, count);
      if (bias != nullptr) value = value + P::load(bias + first + at, count);
      if (map.scale != nullptr) value = map.load(first + at, count)(value);
      if (addend != nullptr) value = value + P::load(addend + start + i * to_step + at, count);
      value = bounds.activate(value);
      value.store(to + i * to_step + at, count);
      if (keeps) value.store(values + i * step + at, count);
    });
  } else if (values != to) {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      P::load(values + i * step + at, count).store(to + i * to_step + at, count);
    });
  }
  if (moments_ != nullptr && piece.count > 0) add_moments(piece, values, step, thread);
}

/// Measuring from the piece's first value keeps float32 exact enough when the mean is large.
void Sink::add_moments(const Piece& piece, const float* values, Dim step, int thread) const {
  using Wide = Pack<double>;
  double* sums = moments_ + 2 * moment_step(channels) * thread + piece.channel;
  double* squares = sums + moment_step(channels);
  const Dim pixels = piece.count;
  for_each_pack<float>(piece.channels, [&](Dim at, Dim count) SAMPAN_INLINE {
    const P origin = P::load(values + at, count);
    std::array<P, 4> firsts{};
    std::array<P, 4> seconds{};
    const auto add = [&](Dim i, Dim slot) SAMPAN_INLINE {
      const P distance = P::load(values + i * step + at, count) - origin;
      firsts[slot] = firsts[slot] + distance;
      seconds[slot] = multiply_add(distance, distance, seconds[slot]);
    };
    Dim i = 0;
    for (; i + 4 <= pixels; i += 4) {
      HWY_UNROLL(4)
      for (Dim slot = 0; slot < 4; ++slot) add(i + slot, slot);
    }
    for (; i < pixels; ++i) add(i, 0);
    HWY_UNROLL(2)
    for (Dim half = 0; half < 2; ++half) {
      const auto widen = [&](P value) SAMPAN_INLINE -> Wide {
        return half == 0 ? hn::PromoteLowerTo(Wide::Tag(), value.lanes)
                         : hn::PromoteUpperTo(Wide::Tag(), value.lanes);
      };
      const Wide first = widen((firsts[0] + firsts[1]) + (firsts[2] + firsts[3]));
      const Wide second = widen((seconds[0] + seconds[1]) + (seconds[2] + seconds[3]));
      const Wide total = first + widen(origin) * static_cast<double>(pixels);
      const Dim place = at + half * Wide::kLanes;
      (Wide::load(sums + place) + total).store(sums + place);
      (Wide::load(squares + place) + second + widen(origin) * (first + total))
          .store(squares + place);
    }
  });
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
