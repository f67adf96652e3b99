#pragma once

#include <opencv2/core/mat.hpp>

namespace sampan::data {

/// Rows of pixels with interleaved channels. Copies and crops share the pixels, so no function
/// writes into an image that it was given.
using Image = cv::Mat;

}  // namespace sampan::data
