// Colour adjustments. For uint8 they round wherever Pillow does, and so give its bits. Other dtypes
// are adjusted in float32.

#include <numeric>
#include <opencv2/imgproc.hpp>
#include <span>

#include "engine/core/error.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

using Byte = std::uint8_t;
using Table = std::array<Byte, 256>;
using Histogram = std::array<std::int64_t, 256>;

bool has_alpha(const Image& image) {
  if (image.channels() > 4) {
    fail("a colour transform expects a grey or RGB image, with or without alpha, but got ",
         image.channels(), " channels; an array must be [H, W, C], and a tensor [C, H, W]");
  }
  return image.channels() % 2 == 0;
}

Image without_alpha(const Image& image) {
  if (!has_alpha(image)) return image;
  Image colours(image.size(), CV_MAKETYPE(image.depth(), image.channels() - 1));
  cv::mixChannels(&image, 1, &colours, 1, std::array{0, 0, 1, 1, 2, 2}.data(), colours.channels());
  return colours;
}

Image converted(const Image& image, int depth, double factor = 1) {
  if (image.depth() == depth && factor == 1) return image;
  Image result;
  image.convertTo(result, depth, factor);
  return result;
}

Image spread(const Image& grey, int channels) {
  if (channels == 1) return grey;
  Image result;
  cv::merge(std::vector(channels, grey), result);
  return result;
}

/// Calls `function(in, out)` with the address of each uint8 RGB pixel and of its result.
template <int Channels, class Function>
Image map_rgb(const Image& image, Function function) {
  Image result(image.size(), CV_8UC(Channels));
  for (int y = 0; y < image.rows; ++y) {
    const Byte* in = image.ptr(y);
    Byte* out = result.ptr(y);
    for (int x = 0, width = image.cols; x < width; ++x) function(in + 3 * x, out + Channels * x);
  }
  return result;
}

Image luminance(const Image& image) {
  if (image.channels() == 1) return image;
  if (image.depth() == CV_8U) {
    return map_rgb<1>(image, [](const Byte* rgb, Byte* grey) {
      *grey = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    });
  }
  Image grey;
  cv::cvtColor(converted(image, CV_32F), grey, cv::COLOR_RGB2GRAY);
  return converted(grey, image.depth());
}

/// Factors past this only saturate, and would overflow an int.
constexpr double kLargestFactor = 1e6;

Byte blend(int from, int to, float factor) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): negative values are clamped.
  return std::clamp(static_cast<int>(from + factor * (to - from) + 0.5F), 0, 255);
}

/// `factor` of the way from `base` to the image.
Image blended(const Image& base, const Image& image, float factor) {
  Image result(image.size(), image.type());
  if (image.depth() != CV_8U) {
    cv::addWeighted(base, 1 - factor, image, factor, 0, result);
    return result;
  }
  const int count = image.cols * image.channels();
  for (int y = 0; y < image.rows; ++y) {
    const Byte* from = base.ptr(y);
    const Byte* to = image.ptr(y);
    Byte* out = result.ptr(y);
    for (int x = 0; x < count; ++x) out[x] = blend(from[x], to[x], factor);
  }
  return result;
}

template <class Function>
Image looked_up(const Image& image, Function function) {
  Table table;
  for (int level = 0; level < 256; ++level) table[level] = function(level);
  Image result;
  cv::LUT(image, table, result);
  return result;
}

Image blended(double level, const Image& image, float factor) {
  if (image.depth() == CV_8U) {
    const int from = static_cast<int>(std::lround(level));
    return looked_up(image, [&](int to) { return blend(from, to, factor); });
  }
  Image result;
  image.convertTo(result, -1, factor, level * (1 - factor));
  return result;
}

/// The border stays as it is.
Image smoothed(const Image& image) {
  Image result = image.clone();
  if (image.rows < 3 || image.cols < 3) return result;
  const cv::Rect inner(1, 1, image.cols - 2, image.rows - 2);
  cv::filter2D(image(inner), result(inner), -1,
               cv::Matx33f(1, 1, 1, 1, 5, 1, 1, 1, 1) * (1 / 13.0));
  return result;
}

Image hue_turned_bytes(const Image& image, double turn) {
  // For each sixth of the circle, which of the top, bottom, falling and rising values are R, G and
  // B.
  constexpr std::array<std::array<Byte, 3>, 6> kOrders{
      {{0, 3, 1}, {2, 0, 1}, {1, 0, 3}, {1, 2, 0}, {3, 1, 0}, {0, 1, 2}}};
  std::array<std::array<Byte, 3>, 256> orders;
  std::array<float, 256> phases;
  std::array<float, 256> shares;
  for (int level = 0; level < 256; ++level) {
    const double sixths = (level + static_cast<int>(turn * 255) + 256) % 256 * 6.0 / 255;
    orders[level] = kOrders[static_cast<int>(sixths) % 6];
    phases[level] = static_cast<float>(sixths - std::floor(sixths));
    shares[level] = static_cast<float>(level / 255.0);
  }
  return map_rgb<3>(image, [&](const Byte* in, Byte* out) {
    const std::array<int, 5> rgb{in[0], in[1], in[2], in[0], in[1]};
    const int top = std::max({rgb[0], rgb[1], rgb[2]});
    const int span = top - std::min({rgb[0], rgb[1], rgb[2]});
    const int first = static_cast<int>(rgb[0] != top) << static_cast<int>(rgb[1] != top);
    const auto below_top = [&](int channel) {
      return static_cast<float>(top - rgb[channel]) / static_cast<float>(std::max(span, 1));
    };
    const float sixths = 2.0 * first + below_top(first + 2) - below_top(first + 1);
    const double turns = sixths / 6.0 + 1;
    const int hue = static_cast<int>(static_cast<float>(turns - static_cast<int>(turns)) * 255.0);
    const float chroma = static_cast<float>(span) / static_cast<float>(std::max(top, 1));
    const float saturation = shares[static_cast<int>(chroma * 255.0)];
    const auto dimmed = [&](double share) { return cv::saturate_cast<Byte>(top * (1 - share)); };
    const std::array values{static_cast<Byte>(top), dimmed(saturation),
                            dimmed(saturation * phases[hue]),
                            dimmed(saturation * (1.0 - phases[hue]))};
    for (int channel = 0; channel < 3; ++channel) out[channel] = values[orders[hue][channel]];
  });
}

Image hue_turned(const Image& image, double turn) {
  if (image.channels() == 1) return image;
  if (image.depth() == CV_8U) return hue_turned_bytes(image, turn);
  Image result;
  cv::cvtColor(image, result, cv::COLOR_RGB2HSV);
  const auto degrees = static_cast<float>(360 * (turn - std::floor(turn)));
  for (auto& pixel : std::span(result.ptr<cv::Vec3f>(), result.total())) {
    pixel[0] += pixel[0] + degrees < 360 ? degrees : degrees - 360;
  }
  cv::cvtColor(result, result, cv::COLOR_HSV2RGB);
  return result;
}

Image stretched(const Image& plane) {
  double low = 0;
  double high = 0;
  cv::minMaxIdx(plane, &low, &high);
  if (low == high) return plane;
  const double scale = 255 / (high - low);
  return looked_up(plane, [&](int level) {
    return std::clamp(static_cast<int>(level * scale - low * scale), 0, 255);
  });
}

Image equalized(const Image& plane) {
  Histogram counts{};
  for (const Byte level : std::span(plane.ptr(), plane.total())) ++counts[level];
  int last = 255;
  while (counts[last] == 0) --last;
  const std::int64_t step = (static_cast<std::int64_t>(plane.total()) - counts[last]) / 255;
  if (step == 0) return plane;
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), step / 2);
  return looked_up(plane,
                   [&](int level) { return std::min<std::int64_t>(counts[level] / step, 255); });
}

Image by_channel(const Image& image, Image (*function)(const Image&)) {
  std::vector<Image> planes;
  cv::split(image, planes);
  for (Image& plane : planes) plane = function(plane);
  Image result;
  cv::merge(planes, result);
  return result;
}

/// The image is grey or RGB, in uint8 or, up to Sharpness, in float32.
Image adjusted_colours(const Image& image, Adjustment adjustment, double amount) {
  const auto factor = static_cast<float>(std::min(amount, kLargestFactor));
  switch (adjustment) {
    case Adjustment::Brightness:
      return blended(0.0, image, factor);
    case Adjustment::Contrast:
      return blended(cv::sum(luminance(image))[0] / image.total(), image, factor);
    case Adjustment::Saturation:
      return blended(spread(luminance(image), image.channels()), image, factor);
    case Adjustment::Hue:
      return hue_turned(image, amount);
    case Adjustment::Sharpness:
      return blended(smoothed(image), image, factor);
    case Adjustment::Posterize:
      return looked_up(image,
                       [&](int level) { return level & (0xFF00 >> static_cast<int>(amount)); });
    case Adjustment::Solarize:
      return looked_up(image, [&](int level) { return level < amount ? level : 255 - level; });
    case Adjustment::AutoContrast:
      return by_channel(image, stretched);
    case Adjustment::Equalize:
      return by_channel(image, equalized);
  }
  return image;
}

class ColorJitter final : public Step {
 public:
  explicit ColorJitter(const std::array<std::optional<Range>, 4>& ranges) : ranges_(ranges) {}

  bool is_random() const override { return true; }

  /// Pairs of an adjustment and its amount.
  Choice choose(cv::Size /*size*/, Draws& draws) const override {
    std::array order{0, 1, 2, 3};
    for (int last = 3; last > 0; --last) std::swap(order[last], order[draws.integer(0, last)]);
    Choice choice;
    for (const int index : order) {
      if (const auto& range = ranges_[index]) {
        choice.push_back(index);
        choice.push_back(draws.uniform((*range)[0], (*range)[1]));
      }
    }
    return choice;
  }

  Image apply(const Image& image, const Choice& choice) const override {
    if (choice.empty()) return image;
    const double white = white_of(image);
    Image result = image;
    for (std::size_t at = 0; at < choice.size(); at += 2) {
      result = adjusted(result, white, static_cast<Adjustment>(choice[at]), choice[at + 1]);
    }
    return result;
  }

 private:
  std::array<std::optional<Range>, 4> ranges_;
};

class Grayscale final : public Step {
 public:
  explicit Grayscale(int channels) : channels_(channels) {}

  Image apply(const Image& image, const Choice& /*choice*/) const override {
    return spread(luminance(without_alpha(image)), channels_);
  }

 private:
  int channels_;
};

}  // namespace

double white_of(const Image& image) {
  if (image.depth() == CV_8U) return 255;
  if (image.depth() == CV_16U) return 65535;
  double low = 0;
  double high = 0;
  cv::minMaxIdx(image.reshape(1), &low, &high);
  // The margins allow for what a bicubic or Lanczos filter overshoots.
  // A bright image after Normalize must not pass for a black one of 0 to 255.
  const bool is_ambiguous = high > 1.5 && high < 4 && low != 0;
  if (!is_ambiguous && low >= -0.4 * std::max(high, 1.0)) {
    for (const double white : {1.0, 255.0, 65535.0}) {
      if (high <= 1.5 * white) return white;
    }
  }
  fail("a colour transform expects values from 0 to 1, 255 or 65535, but got values from ", low,
       " to ", high, "; put Normalize after it");
}

void clip(Image& image, double white) {
  cv::threshold(image, image, white, 0, cv::THRESH_TRUNC);
  cv::threshold(image, image, 0, 0, cv::THRESH_TOZERO);
}

Image adjusted(const Image& image, double white, Adjustment adjustment, double amount) {
  Image result = without_alpha(image);
  if (image.depth() == CV_8U || adjustment > Adjustment::Sharpness) {
    result = adjusted_colours(converted(result, CV_8U, 255 / white), adjustment, amount);
    result = converted(result, image.depth(), white / 255);
  } else {
    result = adjusted_colours(converted(result, CV_32F), adjustment, amount);
    if (result.data != image.data) clip(result, white);
    result = converted(result, image.depth());
  }
  if (has_alpha(image)) {
    Image alpha;
    cv::extractChannel(image, alpha, image.channels() - 1);
    cv::merge(std::vector{result, alpha}, result);
  }
  return result;
}

StepPtr color_jitter(std::array<std::optional<Range>, 4> ranges) {
  return std::make_shared<ColorJitter>(ranges);
}

StepPtr grayscale(int channels) { return std::make_shared<Grayscale>(channels); }

}  // namespace sampan::vision
