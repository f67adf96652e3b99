#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "engine/data/image.h"

namespace sampan::data {

/// Larger images are refused. Pillow draws the line at the same place.
inline constexpr std::int64_t kMaxImagePixels = 178'956'970;

/// Throws if an image of this size is past the limit.
void check_pixel_limit(std::int64_t width, std::int64_t height);

/// An image whose size is known, but whose pixels may still have to be decoded.
class LazyImage {
 public:
  virtual ~LazyImage() = default;
  [[nodiscard]] virtual cv::Size size() const = 0;
  /// Exactly the pixels that this region of the whole image has. Call it at most once.
  virtual Image read(cv::Rect region) = 0;
};

/// The default is upright 8-bit RGB.
struct Decoding {
  bool upright = true;
  /// A file that stores grey may give one channel.
  bool keep_grey = false;
  /// A file that stores 16 bits gives them all.
  bool keep_depth = false;
};

/// Opens a file, or gives null for one that is left to Pillow. Any thread may call it. It throws
/// for a file that is unreadable, cut short or past the pixel limit, and `read` for a damaged one,
/// whatever the region. The messages leave out the path, which need not be text.
std::unique_ptr<LazyImage> open_image(const std::string& path, Decoding decoding = {});

/// The same for an open file, whose position stays where it is.
std::unique_ptr<LazyImage> open_image(int descriptor, Decoding decoding = {});

}  // namespace sampan::data
