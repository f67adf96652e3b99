#pragma once

// The built-in transforms. Python checks their settings; they check the images that they are given.

#include <array>
#include <memory>

#include "engine/data/transform.h"

namespace sampan::vision {

using data::Choice;
using data::Draws;
using data::Filter;
using data::Image;

/// Where a step moves points, whose origin is the top left corner of the top left pixel.
struct Placement {
  cv::Matx33d forward = cv::Matx33d::eye();
  cv::Size size;
};

/// A transform that boxes and points can follow.
class Step : public data::Transform {
 public:
  [[nodiscard]] virtual Placement place(cv::Size size, const Choice& /*choice*/) const {
    return {.size = size};
  }
};

using StepPtr = std::shared_ptr<Step>;
/// One value, or one for each channel.
using Fill = std::vector<double>;
/// The lowest and the highest value of a uniform draw.
using Range = std::array<double, 2>;
using Point = std::array<double, 2>;
/// Height and width.
using Sides = std::array<int, 2>;
/// Left, top, right and bottom.
using Margins = std::array<int, 4>;

enum class Border : std::uint8_t { Constant, Edge, Reflect, Symmetric };

// framing.cpp

/// The size of an image about to be made, if it is within the limit.
cv::Size checked_size(double width, double height, int channels = 1);
Image filled(cv::Size size, int type, const Fill& fill);
/// A region with a share of the area in `scale`, and a width over height in `ratio`, if ten draws
/// give one that is at least `slack` smaller than `size` each way.
std::optional<cv::Rect> draw_region(cv::Size size, Range scale, Range ratio, int slack,
                                    Draws& draws);

StepPtr resize(Sides sides, Filter filter);
StepPtr resize_short_side(int side, Filter filter);
StepPtr crop(int top, int left, Sides sides);
StepPtr center_crop(Sides sides, Fill fill);
StepPtr center_crop_resize(Sides sides, int crop_padding, Filter filter);
StepPtr pad(Margins margins, Fill fill, Border border);
StepPtr random_crop(Sides sides, Margins margins, bool pad_if_needed, Fill fill, Border border);
StepPtr random_resized_crop(Sides sides, Range scale, Range ratio, Filter filter);
/// Without a probability, always.
StepPtr flip(bool horizontal, std::optional<double> probability);

// values.cpp

/// uint8 and uint16 become float32 from 0 to 1.
StepPtr scale_to_unit();
/// If `planar`, the channels are the rows of a grey image.
StepPtr normalize(std::vector<float> means, std::vector<float> deviations, bool planar);
StepPtr reverse_channels();
/// Without a fill, noise.
StepPtr random_erasing(double probability, Range scale, Range ratio, std::optional<Fill> fill);
/// The mean and deviation are shares of white.
StepPtr gaussian_noise(double mean, double deviation);

// colour.cpp

enum class Adjustment : std::uint8_t {
  Brightness,
  Contrast,
  Saturation,
  Hue,
  Sharpness,
  Posterize,
  Solarize,
  AutoContrast,
  Equalize
};

/// The value of white. Where the dtype does not say, it is whichever of 1, 255 and 65535 fits.
double white_of(const Image& image);
/// Keeps float32 values from 0 to `white`.
void clip(Image& image, double white);
/// `amount` is a factor, a share of a turn for Hue, the bits to keep for Posterize, and the first
/// level of 255 to invert for Solarize.
Image adjusted(const Image& image, double white, Adjustment adjustment, double amount);

/// Brightness, contrast, saturation and hue, those that have a range, in a random order.
StepPtr color_jitter(std::array<std::optional<Range>, 4> ranges);
StepPtr grayscale(int channels);

// warp.cpp

struct Warp {
  /// From points of the result to points of the source.
  cv::Matx33d backward = cv::Matx33d::eye();
  cv::Size size;
};

using Corners = std::array<Point, 4>;

/// Anticlockwise.
Warp rotation_of(cv::Size size, double degrees, bool expand, std::optional<Point> center);
/// The filter is Nearest, Bilinear or Bicubic.
Image warped(const Image& image, const Warp& warp, Filter filter, const Fill& fill);

StepPtr random_rotation(Range degrees, bool expand, std::optional<Point> center, Filter filter,
                        Fill fill);
StepPtr affine(double degrees, Point shift, double scale, Point shear, std::optional<Point> center,
               Filter filter, Fill fill);
/// `reach` is the longest shift, as shares of the width and the height.
StepPtr random_affine(Range degrees, Point reach, Range scale, std::array<Range, 2> shear,
                      std::optional<Point> center, Filter filter, Fill fill);
StepPtr perspective(Corners from, Corners to, Filter filter, Fill fill);
StepPtr random_perspective(double probability, double distortion, Filter filter, Fill fill);

// policy.cpp

/// `count` operations drawn from fourteen. With a magnitude, which is below `bins`, this is
/// RandAugment, and without one TrivialAugment. If `only_moves`, colour operations do nothing.
StepPtr augment(int count, std::optional<int> magnitude, int bins, bool only_moves, Filter filter,
                Fill fill);

}  // namespace sampan::vision
