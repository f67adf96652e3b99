#pragma once

#include <string_view>

#include "engine/data/image.h"

namespace sampan::data {

/// The orientation in an EXIF block or, failing that, in an XMP packet, as Pillow finds it. Either
/// may be empty or damaged; without an orientation the result is 1.
int find_orientation(std::string_view exif, std::string_view xmp);

/// How stored pixels become upright: a transposition, and then mirrorings.
class Orientation {
 public:
  /// From EXIF's 1 to 8. Any other number leaves the pixels as they are.
  explicit Orientation(int number);

  [[nodiscard]] cv::Size upright(cv::Size stored) const;
  [[nodiscard]] Image upright(const Image& stored) const;
  /// Where a region of the upright image is stored.
  [[nodiscard]] cv::Rect stored(cv::Rect region, cv::Size upright) const;

 private:
  bool transposes_;
  bool mirrors_x_;
  bool mirrors_y_;
};

}  // namespace sampan::data
