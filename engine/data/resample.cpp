#include "engine/data/resample.h"

#include <hwy/aligned_allocator.h>

#include <vector>

#include "engine/core/shape.h"
#include "engine/data/resample_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/data/resample.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::data::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::for_each_pack;
using cpu::HWY_NAMESPACE::transpose;
using P = cpu::HWY_NAMESPACE::Pack<std::int32_t>;
constexpr int kLanes = P::kLanes;

constexpr std::int32_t kHalf = 1 << (Weights::kFractionBits - 1);

HWY_INLINE P to_level(P sum) {
  return hn::Clamp(hn::ShiftRight<Weights::kFractionBits>(sum.lanes), P(0).lanes, P(255).lanes);
}

/// Each lane is a value along a row. `image` starts at the first row that the weights reach.
void filter_bytes_down(const Image& image, const Weights& weights, Image& result) {
  const hn::Rebind<std::uint8_t, P::Tag> bytes;
  const auto step = static_cast<std::int64_t>(image.step);
  for (int y = 0; y < result.rows; ++y) {
    const Weights::Span span = weights.spans[y];
    const std::int32_t* factors = &weights.fixed[span.index];
    const std::uint8_t* from = image.ptr(span.start);
    std::uint8_t* to = result.ptr(y);
    for_each_pack<std::int32_t>(
        result.cols * result.channels(), [=](std::int64_t at, std::int64_t count) SAMPAN_INLINE {
          P sum = kHalf;
          for (int tap = 0; tap < span.count; ++tap) {
            const std::uint8_t* values = from + tap * step + at;
            const auto levels =
                count == kLanes ? hn::LoadU(bytes, values) : hn::LoadN(bytes, values, count);
            sum = sum + P(hn::PromoteTo(P::Tag(), levels)) * factors[tap];
          }
          const auto levels =
              hn::DemoteTo(bytes, hn::ShiftRight<Weights::kFractionBits>(sum.lanes));
          count == kLanes ? hn::StoreU(levels, bytes, to + at)
                          : hn::StoreN(levels, bytes, to + at, count);
        });
  }
}

using Bytes = cpu::HWY_NAMESPACE::Pack<std::uint8_t>;

/// Gives each value along the rows from `top` a pack of its own, with a row in each lane.
void spread_rows(const Image& image, int top, std::int32_t* packs) {
  for_each_pack<std::uint8_t>(
      image.cols * image.channels(), [&](std::int64_t at, std::int64_t count) SAMPAN_INLINE {
        std::array<P, kLanes> words{};
        HWY_UNROLL(16)
        for (int i = 0; i < kLanes; ++i) {
          const std::uint8_t* row = image.ptr(std::min(top + i, image.rows - 1));
          words[i] = hn::BitCast(P::Tag(), Bytes::load(row + at, count).lanes);
        }
        transpose(words);
        HWY_UNROLL(64)
        for (int i = 0; i < 4 * kLanes; ++i) {
          const P shifted = hn::ShiftRightSame(words[i / 4].lanes, 8 * (i % 4));
          P(hn::And(shifted.lanes, P(255).lanes)).store(packs + (at + i) * kLanes);
        }
      });
}

/// Undoes `spread_rows`.
void gather_rows(const std::int32_t* packs, int top, Image& image) {
  for_each_pack<std::uint8_t>(
      image.cols * image.channels(), [&](std::int64_t at, std::int64_t count) SAMPAN_INLINE {
        std::array<P, kLanes> words{};
        HWY_UNROLL(64)
        for (int i = 0; i < 4 * kLanes; ++i) {
          const P level = P::load(packs + (at + i) * kLanes);
          words[i / 4] = hn::Or(words[i / 4].lanes, hn::ShiftLeftSame(level.lanes, 8 * (i % 4)));
        }
        transpose(words);
        HWY_UNROLL(16)
        for (int i = 0; i < kLanes; ++i) {
          if (top + i < image.rows)
            Bytes(hn::BitCast(Bytes::Tag(), words[i].lanes)).store(image.ptr(top + i) + at, count);
        }
      });
}

template <int Channels>
HWY_INLINE void filter_pixel(const std::int32_t* from, std::int64_t pixel_step,
                             const std::int32_t* factors, int taps, std::int32_t* to) {
  std::array<P, Channels> sums{};
  for (int tap = 0; tap < taps; ++tap) {
    const P factor = factors[tap];
    for (int c = 0; c < Channels; ++c)
      sums[c] = sums[c] + P::load(from + tap * pixel_step + c * kLanes) * factor;
  }
  for (int c = 0; c < Channels; ++c) to_level(sums[c] + kHalf).store(to + c * kLanes);
}

/// With a row in each lane, all lanes share each weight, whatever the scale and the channels.
void filter_bytes_across(const Image& image, const Weights& weights, Image& result) {
  const std::int64_t pixel = image.channels() * kLanes;
  const auto room = [&](int columns) { return round_up(columns * pixel, 4 * kLanes * kLanes); };
  const auto space = hwy::AllocateAligned<std::int32_t>(room(image.cols) + room(result.cols));
  if (!space) throw std::bad_alloc();
  std::int32_t* const from = space.get();
  std::int32_t* const to = from + room(image.cols);
  std::fill(to + result.cols * pixel, to + room(result.cols), 0);
  for (int top = 0; top < image.rows; top += kLanes) {
    spread_rows(image, top, from);
    std::int32_t* target = to;
    for (const Weights::Span span : weights.spans) {
      const std::int32_t* source = from + span.start * pixel;
      const std::int32_t* factors = &weights.fixed[span.index];
      if (pixel == 3 * kLanes) {
        filter_pixel<3>(source, pixel, factors, span.count, target);
      } else {
        for (std::int64_t c = 0; c < pixel; c += kLanes)
          filter_pixel<1>(source + c, pixel, factors, span.count, target + c);
      }
      target += pixel;
    }
    gather_rows(to, top, result);
  }
}

template <class T>
void filter_floats(const Image& image, const Weights& weights, bool across, Image& result) {
  const int channels = image.channels();
  std::vector<double> sums(static_cast<std::size_t>(result.cols) * channels);
  const auto add = [&](Weights::Span span, const T* from, std::size_t step, double* to,
                       std::size_t count) {
    for (int tap = 0; tap < span.count; ++tap) {
      const double weight = weights.exact[span.index + tap];
      for (std::size_t i = 0; i < count; ++i) to[i] += from[tap * step + i] * weight;
    }
  };
  for (int y = 0; y < result.rows; ++y) {
    std::ranges::fill(sums, 0);
    if (across) {
      for (int x = 0; x < result.cols; ++x) {
        add(weights.spans[x], image.ptr<T>(y, weights.spans[x].start), channels,
            &sums[x * channels], channels);
      }
    } else {
      add(weights.spans[y], image.ptr<T>(weights.spans[y].start), image.step1(), sums.data(),
          sums.size());
    }
    std::ranges::copy(sums, result.ptr<T>(y));
  }
}

Image filter_axis(const Image& image, const Weights& weights, bool across) {
  const auto length = static_cast<int>(weights.spans.size());
  Image result(across ? image.rows : length, across ? length : image.cols, image.type());
  if (image.depth() == CV_8U) {
    (across ? filter_bytes_across : filter_bytes_down)(image, weights, result);
  } else {
    (image.depth() == CV_32F ? filter_floats<float> : filter_floats<double>)(image, weights, across,
                                                                             result);
  }
  return result;
}

}  // namespace sampan::data::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::data {
namespace {

HWY_EXPORT(filter_axis);

Image pick_nearest(const Image& image, cv::Size size, cv::Rect window) {
  const std::vector<int> columns = nearest_positions(image.cols, size.width);
  const std::vector<int> rows = nearest_positions(image.rows, size.height);
  Image result(window.size(), image.type());
  const std::size_t bytes = image.elemSize();
  for (int y = 0; y < window.height; ++y) {
    const std::uint8_t* from = image.ptr(rows[window.y + y]);
    std::uint8_t* to = result.ptr(y);
    for (const int column : std::span(columns).subspan(window.x, window.width)) {
      for (std::size_t i = 0; i < bytes; ++i) *to++ = from[column * bytes + i];
    }
  }
  return result;
}

}  // namespace

Image resample(const Image& image, cv::Size size, Filter filter, cv::Rect window) {
  if (image.empty() || window.empty() || (window & cv::Rect({0, 0}, size)) != window) {
    fail("resize: cannot take ", window.width, " x ", window.height, " pixels from ", size.width,
         " x ", size.height);
  }
  if (size == image.size()) return image(window);
  if (filter == Filter::Nearest) return pick_nearest(image, size, window);
  if (image.depth() != CV_8U && image.depth() != CV_32F && image.depth() != CV_64F) {
    fail<TypeError>("resize: only uint8, float32 and float64 can be filtered");
  }
  const Weights columns(image.cols, size.width, filter, {window.x, window.br().x});
  const Weights rows(image.rows, size.height, filter, {window.y, window.br().y});
  Image result = image(rows.reach, columns.reach);
  // Values are rounded between the passes, so their order has to be that of Pillow 13.
  const bool down_first = image.rows - size.height > std::max(2 * (image.cols - size.width), 0);
  for (const bool across : {!down_first, down_first}) {
    const Weights& weights = across ? columns : rows;
    if (!weights.spans.empty()) result = HWY_DYNAMIC_DISPATCH(filter_axis)(result, weights, across);
  }
  return result;
}

}  // namespace sampan::data
#endif
