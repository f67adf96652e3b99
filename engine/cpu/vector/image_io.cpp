#include <limits>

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

HWY_INLINE P mapped(P value, const ChannelMap& map, Dim channel, Dim count) {
  return multiply_add(value - P::load(map.centre + channel, count),
                      P::load(map.scale + channel, count), P::load(map.shift + channel, count));
}

HWY_INLINE P activated(P value, Activation activation) {
  if (activation == Activation::Relu6) value = select(value >= 6, 6, value);
  return activation == Activation::None ? value : select(value <= 0, 0, value);
}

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
  const auto copy_with = [&](bool maps, Activation last) SAMPAN_INLINE {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      const P value = P::load(from + i * step + at, count);
      (maps ? activated(mapped(value, own, first + at, count), last) : value)
          .store(to + i * to_step + at);
    });
  };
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
  if (own.scale == nullptr) return copy_with(false, Activation::None);
  if (activation == Activation::Relu) return copy_with(true, Activation::Relu);
  activation == Activation::None ? copy_with(true, Activation::None)
                                 : copy_with(true, Activation::Relu6);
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
  const bool keeps = moments_ != nullptr && values != to;
  if (bias != nullptr || map.scale != nullptr || addend != nullptr ||
      activation != Activation::None) {
    for_each_pack_of(piece.count, piece.channels, [&](Dim i, Dim at, Dim count) SAMPAN_INLINE {
      P value = P::load(values + i * step + at, count);
      if (bias != nullptr) value = value + P::load(bias + first + at, count);
      if (map.scale != nullptr) value = mapped(value, map, first + at, count);
      if (addend != nullptr) value = value + P::load(addend + start + i * to_step + at, count);
      value = activated(value, activation);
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

/// Runs a kernel that knows nothing of fusion, with a pass before it and one after.
class WithFusions : public Kernel {
 public:
  WithFusions(const Node& node, KernelFactory factory) : shape_(node) {
    Node plain = node;
    plain.inputs.resize(2);
    plain.outputs.resize(1);
    const ConvolutionOptions& options = shape_.options;
    plain.attributes = pack(ConvolutionOptions{options.window, options.groups, options.extent});
    inner_ = factory(plain);
    // The inner kernel's scratch space comes first.
    reserve_scratch(inner_->scratch_bytes());
    moments_ = reserve_scratch(Sink::scratch_bytes(shape_));
    if (options.maps_input != 0) {
      const Dim floats = node.inputs[shape_.input_operand].layout.count();
      input_ = reserve_scratch(bytes_of<float>(floats));
      rows_ = reserve_scratch(bytes_of<float>(row_floats() * thread_count()));
    }
  }

  void run(const Arguments& arguments) const override {
    std::array operands{arguments.operands[0], arguments.operands[1],
                        arguments.operands[arguments.input_count]};
    if (shape_.options.maps_input != 0) {
      operands[shape_.input_operand] = arguments.scratch + input_;
      map_input(arguments);
    }
    inner_->run({operands, 2, arguments.scratch, arguments.fault, arguments.origin});
    if (shape_.pass == Convolution::Pass::GradWeight) return;
    const Sink sink(shape_, arguments, moments_);
    sink.begin();
    const Dim pixels = shape_.batch * sink.height * sink.width;
    parallel_for(pixels, sink.channels, [&](Dim begin, Dim end, int thread) {
      for (Dim pixel = begin; pixel < end; pixel += kMostPixels) {
        sink.write({pixel, std::min(kMostPixels, end - pixel), 1, 0, sink.channels},
                   sink.data + pixel * sink.channels, sink.channels, thread);
      }
    });
    sink.end();
  }

 private:
  [[nodiscard]] Dim row_floats() const {
    return round_up(shape_.sweeps[1].input * shape_.channels + kLanes, 16);
  }

  /// Each row goes through a buffer, so that no thread spills into another's.
  void map_input(const Arguments& arguments) const {
    const Source source = Source::windowed(shape_, arguments);
    const Dim floats = source.width * source.channels;
    parallel_for(source.batch * source.height, floats, [&](Dim begin, Dim end, int thread) {
      float* buffer = scratch_at<float>(arguments, rows_) + thread * row_floats();
      for (Dim row = begin; row < end; ++row) {
        source.copy({row * source.width, source.width, 1, 0, source.channels}, buffer,
                    source.channels);
        std::copy_n(buffer, floats, scratch_at<float>(arguments, input_) + row * floats);
      }
    });
  }

  Convolution shape_;
  std::unique_ptr<Kernel> inner_;
  std::int64_t moments_ = 0, input_ = 0, rows_ = 0;
};

std::unique_ptr<Kernel> with_fusions(const Node& node, KernelFactory factory) {
  return std::make_unique<WithFusions>(node, factory);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(with_fusions);

std::unique_ptr<Kernel> add_fusions(const Node& node, KernelFactory factory) {
  const Convolution shape(node);
  const bool is_plain = node.inputs.size() == (shape.has_bias ? 3U : 2U) &&
                        node.outputs.size() == 1 && shape.options.activation != Activation::Relu6;
  return is_plain ? factory(node) : HWY_DYNAMIC_DISPATCH(with_fusions)(node, factory);
}

}  // namespace sampan::cpu
#endif
