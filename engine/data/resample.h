#pragma once

#include <cstdint>

#include "engine/data/image.h"

namespace sampan::data {

enum class Filter : std::uint8_t { Nearest, Box, Bilinear, Hamming, Bicubic, Lanczos };

/// Resizes with Pillow's antialiased filters, and returns only `window` of the result. Any type may
/// use Nearest. The other filters take uint8, for which the bits are Pillow's, float32 or float64.
Image resample(const Image& image, cv::Size size, Filter filter, cv::Rect window);

inline Image resample(const Image& image, cv::Size size, Filter filter) {
  return resample(image, size, filter, {{0, 0}, size});
}

}  // namespace sampan::data
