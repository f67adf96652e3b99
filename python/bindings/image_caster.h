#pragma once

// Images cross into Python as arrays.

#include <pybind11/numpy.h>

#include <limits>

#include "engine/data/image.h"
#include "python/bindings/casters.h"

namespace pybind11::detail {

/// An [H, W] or [H, W, C] array is borrowed for the call. A result is always a new [H, W, C] array.
template <>
struct type_caster<cv::Mat> {
  PYBIND11_TYPE_CASTER(cv::Mat, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    if (!isinstance<array>(source)) return false;
    pixels_ = array::ensure(source, array::c_style);
    if (!pixels_) throw std::bad_alloc();
    const auto* depth = std::ranges::find(kNumPyTypes, pixels_.dtype().normalized_num());
    if (depth == kNumPyTypes.end() || pixels_.dtype().byteorder() == '>') {
      sampan::fail<sampan::TypeError>("an image cannot hold ", std::string(str(pixels_.dtype())),
                                      " values");
    }
    const ssize_t channels = pixels_.ndim() == 3 ? pixels_.shape(2) : 1;
    if (pixels_.ndim() < 2 || pixels_.ndim() > 3 || pixels_.size() == 0 || channels > CV_CN_MAX ||
        pixels_.size() > std::numeric_limits<int>::max()) {
      sampan::fail(
          "expected an image of 1 to 2^31 - 1 values as [H, W] or [H, W, C], with at most ",
          CV_CN_MAX, " channels, but got the shape ", std::string(str(pixels_.attr("shape"))));
    }
    value = cv::Mat(
        static_cast<int>(pixels_.shape(0)), static_cast<int>(pixels_.shape(1)),
        CV_MAKETYPE(static_cast<int>(depth - kNumPyTypes.begin()), static_cast<int>(channels)),
        const_cast<void*>(pixels_.data()));
    return true;
  }

  static handle cast(const cv::Mat& image, return_value_policy /*policy*/, handle /*parent*/) {
    const bool is_ours = image.u != nullptr && image.u->refcount == 1 && !image.isSubmatrix() &&
                         image.isContinuous();
    auto kept = std::make_unique<cv::Mat>(is_ours ? image : image.clone());
    const void* data = kept->data;
    const capsule owner(kept.release(), [](void* held) { delete static_cast<cv::Mat*>(held); });
    const std::vector<ssize_t> shape{image.rows, image.cols, image.channels()};
    return array(dtype(kNumPyTypes[image.depth()]), shape, data, owner).release();
  }

 private:
  /// NumPy's type number for each of OpenCV's depths.
  static constexpr std::array<int, 7> kNumPyTypes{2, 1, 4, 3, 5, 11, 12};
  array pixels_;
};

}  // namespace pybind11::detail
