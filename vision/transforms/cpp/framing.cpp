// Resizing, cropping, padding and flipping.

#include <algorithm>
#include <functional>
#include <opencv2/core.hpp>

#include "engine/core/error.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

using data::Resampling;

constexpr int kMostPixels = 1 << 28;
constexpr int kRegionAttempts = 10;

cv::Size to_size(Sides sides) { return {sides[1], sides[0]}; }

bool is_inside(cv::Rect region, cv::Size size) { return (region & cv::Rect({}, size)) == region; }

int mode_of(Border border) {
  constexpr std::array kModes{cv::BORDER_CONSTANT, cv::BORDER_REPLICATE, cv::BORDER_REFLECT_101,
                              cv::BORDER_REFLECT};
  return kModes[static_cast<std::size_t>(border)];
}

/// As `cut`, for the picks along one axis.
void cut_axis(std::vector<int>& picks, int start, int length, Border border) {
  const int size = static_cast<int>(picks.size());
  picks.resize(size + length);
  for (int i = 0; i < length; ++i) {
    int at = start + i;
    if (at < 0 || at >= size) at = cv::borderInterpolate(at, size, mode_of(border));
    picks[size + i] = at < 0 ? -1 : picks[at];
  }
  picks.erase(picks.begin(), picks.begin() + size);
}

/// The pixels of `region`, which may reach past the image.
Image cut(const Image& image, cv::Rect region, const Fill& fill, Border border) {
  if (is_inside(region, image.size())) return image(region);
  if (border == Border::Constant) {
    Image result = filled(region.size(), image.type(), fill);
    const cv::Rect shared = region & cv::Rect({}, image.size());
    if (!shared.empty()) image(shared).copyTo(result(shared - region.tl()));
    return result;
  }
  const cv::Rect whole = region | cv::Rect({}, image.size());
  checked_size(whole.width, whole.height, image.channels());
  Image result;
  cv::copyMakeBorder(image, result, -whole.y, whole.br().y - image.rows, -whole.x,
                     whole.br().x - image.cols, mode_of(border) | cv::BORDER_ISOLATED);
  return result(region - whole.tl());
}

Image resized(const Image& image, cv::Size size, Filter filter) {
  if (size == image.size()) return image;
  checked_size(size.width, size.height, image.channels());
  // The rows are resized first.
  checked_size(size.width, image.rows, image.channels());
  const int depth = image.depth();
  if (filter == Filter::Nearest || depth == CV_8U || depth == CV_32F || depth == CV_64F) {
    return data::resample(image, size, filter);
  }
  Image real;
  image.convertTo(real, depth == CV_32S ? CV_64F : CV_32F);
  Image result;
  data::resample(real, size, filter).convertTo(result, depth);
  return result;
}

struct Frame {
  cv::Rect region;
  /// Empty for the region's own size.
  cv::Size size;
};

/// Takes a region, and then resizes it.
class Reframe final : public Step {
 public:
  struct Settings {
    bool is_random = false;
    Filter filter = Filter::Nearest;
    Fill fill{0};
    Border border = Border::Constant;
  };
  using Framer = std::function<Frame(cv::Size, Draws&)>;

  Reframe(Settings settings, Framer framer)
      : settings_(std::move(settings)), framer_(std::move(framer)) {}

  bool is_random() const override { return settings_.is_random; }

  Choice choose(cv::Size size, Draws& draws) const override {
    const auto [region, wanted] = framer_(size, draws);
    const cv::Size result = wanted.empty() ? region.size() : wanted;
    checked_size(result.width, result.height);
    const std::array numbers{region.x,      region.y,     region.width,
                             region.height, result.width, result.height};
    return {numbers.begin(), numbers.end()};
  }

  Image apply(const Image& image, const Choice& choice) const override {
    const auto [region, size] = frame(choice);
    return resized(cut(image, region, settings_.fill, settings_.border), size, settings_.filter);
  }

  std::optional<Resampling> as_resampling(cv::Size size, const Choice& choice) const override {
    const auto [region, result] = frame(choice);
    if (!is_inside(region, size)) return std::nullopt;
    return Resampling{region, result, settings_.filter};
  }

  bool pick(data::Picks& picks, const Choice& choice) const override {
    const auto [region, size] = frame(choice);
    if (size != region.size()) return false;
    if (settings_.border == Border::Constant && !is_inside(region, picks.size())) {
      if (!picks.fill.empty() && picks.fill != settings_.fill) return false;
      picks.fill = settings_.fill;
    }
    cut_axis(picks.rows, region.y, region.height, settings_.border);
    cut_axis(picks.columns, region.x, region.width, settings_.border);
    return true;
  }

  Placement place(cv::Size /*size*/, const Choice& choice) const override {
    const auto [region, size] = frame(choice);
    const double across = static_cast<double>(size.width) / region.width;
    const double down = static_cast<double>(size.height) / region.height;
    return {{across, 0, -region.x * across, 0, down, -region.y * down, 0, 0, 1}, size};
  }

 private:
  static Frame frame(const Choice& choice) {
    return {cv::Rect2d(choice[0], choice[1], choice[2], choice[3]),
            cv::Size2d(choice[4], choice[5])};
  }

  Settings settings_;
  Framer framer_;
};

StepPtr reframe(Reframe::Settings settings, Reframe::Framer framer) {
  return std::make_shared<Reframe>(std::move(settings), std::move(framer));
}

cv::Rect with_margins(cv::Size size, Margins margins) {
  const auto [left, top, right, bottom] = margins;
  return {-left, -top, left + size.width + right, top + size.height + bottom};
}

cv::Rect draw_corner(cv::Rect bounds, cv::Size size, Draws& draws) {
  const int top = draws.integer(0, bounds.height - size.height);
  const int left = draws.integer(0, bounds.width - size.width);
  return {bounds.tl() + cv::Point(left, top), size};
}

class Flip final : public Step {
 public:
  Flip(bool horizontal, std::optional<double> probability)
      : horizontal_(horizontal), probability_(probability) {}

  bool is_random() const override { return probability_.has_value(); }

  Choice choose(cv::Size /*size*/, Draws& draws) const override {
    return {!probability_ || draws.uniform() < *probability_ ? 1.0 : 0.0};
  }

  Image apply(const Image& image, const Choice& choice) const override {
    if (choice[0] == 0) return image;
    Image result;
    cv::flip(image, result, horizontal_ ? 1 : 0);
    return result;
  }

  bool pick(data::Picks& picks, const Choice& choice) const override {
    if (choice[0] != 0) std::ranges::reverse(horizontal_ ? picks.columns : picks.rows);
    return true;
  }

  Placement place(cv::Size size, const Choice& choice) const override {
    Placement placement{.size = size};
    if (choice[0] != 0) {
      const int axis = horizontal_ ? 0 : 1;
      placement.forward(axis, axis) = -1;
      placement.forward(axis, 2) = horizontal_ ? size.width : size.height;
    }
    return placement;
  }

 private:
  bool horizontal_;
  std::optional<double> probability_;
};

}  // namespace

cv::Size checked_size(double width, double height, int channels) {
  if (!(width * height <= kMostPixels && width * height * channels <= INT_MAX)) {
    fail("a transform would make an image of ", std::llround(height), " x ", std::llround(width),
         ", past the limit of 2^28 pixels and 2^31 - 1 values");
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

Image filled(cv::Size size, int type, const Fill& fill) {
  const int channels = CV_MAT_CN(type);
  checked_size(size.width, size.height, channels);
  if (fill.size() != 1 && std::ssize(fill) != channels) {
    fail("expected a fill for ", channels, " channels, but got ", fill.size(), " values");
  }
  const Image wanted = cv::repeat(Image(fill).reshape(1, 1), 1, channels / std::ssize(fill));
  Image pixel;
  wanted.convertTo(pixel, CV_MAT_DEPTH(type));
  if (pixel.depth() < CV_32F) {
    Image kept;
    pixel.convertTo(kept, CV_64F);
    for (int channel = 0; channel < channels; ++channel) {
      const double value = wanted.at<double>(channel);
      if (!(std::abs(kept.at<double>(channel) - value) <= 0.5)) {
        fail("the fill ", value, " is outside the range of the image's dtype");
      }
    }
  }
  return cv::repeat(pixel.reshape(channels), size.height, size.width);
}

std::optional<cv::Rect> draw_region(cv::Size size, Range scale, Range ratio, int slack,
                                    Draws& draws) {
  for (int attempt = 0; attempt < kRegionAttempts; ++attempt) {
    const double area = draws.uniform(scale[0], scale[1]) * size.width * size.height;
    const double shape = std::exp(draws.uniform(std::log(ratio[0]), std::log(ratio[1])));
    const double width = std::nearbyint(std::sqrt(area * shape));
    const double height = std::nearbyint(std::sqrt(area / shape));
    if (width > 0 && width <= size.width - slack && height > 0 && height <= size.height - slack) {
      return draw_corner({{}, size}, cv::Size2d(width, height), draws);
    }
  }
  return std::nullopt;
}

StepPtr resize(Sides sides, Filter filter) {
  return reframe({.filter = filter},
                 [=](cv::Size size, Draws&) { return Frame{{{}, size}, to_size(sides)}; });
}

StepPtr resize_short_side(int side, Filter filter) {
  return reframe({.filter = filter}, [=](cv::Size size, Draws&) {
    const auto scaled = [&](double length) {
      return std::floor(side * length / std::min(size.width, size.height));
    };
    return Frame{{{}, size}, checked_size(scaled(size.width), scaled(size.height))};
  });
}

StepPtr crop(int top, int left, Sides sides) {
  return reframe({}, [=](cv::Size, Draws&) { return Frame{{{left, top}, to_size(sides)}}; });
}

StepPtr center_crop(Sides sides, Fill fill) {
  return reframe({.fill = std::move(fill)}, [=](cv::Size size, Draws&) {
    const cv::Size spare = size - to_size(sides);
    return Frame{{{cvRound(spare.width / 2.0), cvRound(spare.height / 2.0)}, to_size(sides)}};
  });
}

StepPtr center_crop_resize(Sides sides, int crop_padding, Filter filter) {
  return reframe({.filter = filter}, [=](cv::Size size, Draws&) {
    const double wanted = std::min(sides[0], sides[1]);
    const double share = wanted / (wanted + crop_padding);
    const int side = std::max(static_cast<int>(share * std::min(size.width, size.height)), 1);
    return Frame{{(size.width + 1 - side) / 2, (size.height + 1 - side) / 2, side, side},
                 to_size(sides)};
  });
}

StepPtr pad(Margins margins, Fill fill, Border border) {
  return reframe({.fill = std::move(fill), .border = border},
                 [=](cv::Size size, Draws&) { return Frame{with_margins(size, margins)}; });
}

StepPtr random_crop(Sides sides, Margins margins, bool pad_if_needed, Fill fill, Border border) {
  const auto framer = [=](cv::Size size, Draws& draws) {
    const cv::Rect padded = with_margins(size, margins);
    const int down = std::max(sides[0] - padded.height, 0);
    const int across = std::max(sides[1] - padded.width, 0);
    if (!pad_if_needed && (down > 0 || across > 0)) {
      fail("RandomCrop: expected an image of at least ", sides[0], " x ", sides[1], ", but got ",
           padded.height, " x ", padded.width, "; resize it first, or set pad_if_needed=True");
    }
    const cv::Rect bounds = with_margins(padded.size(), {across, down, across, down}) + padded.tl();
    return Frame{draw_corner(bounds, to_size(sides), draws)};
  };
  return reframe({.is_random = true, .fill = std::move(fill), .border = border}, framer);
}

StepPtr random_resized_crop(Sides sides, Range scale, Range ratio, Filter filter) {
  return reframe({.is_random = true, .filter = filter}, [=](cv::Size size, Draws& draws) {
    if (const auto region = draw_region(size, scale, ratio, 0, draws)) {
      return Frame{*region, to_size(sides)};
    }
    const int height = cvRound(std::clamp<double>(size.width / ratio[0], 1, size.height));
    const int width = cvRound(std::clamp<double>(size.height * ratio[1], 1, size.width));
    return Frame{{(size.width - width) / 2, (size.height - height) / 2, width, height},
                 to_size(sides)};
  });
}

StepPtr flip(bool horizontal, std::optional<double> probability) {
  return std::make_shared<Flip>(horizontal, probability);
}

}  // namespace sampan::vision
