#include <pybind11/native_enum.h>

#include <opencv2/core.hpp>

#include "python/bindings/image_caster.h"
#include "python/bindings/interpreter.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::python {
namespace {

using vision::Image;
using vision::Step;
/// The seed, the position and the call.
using Stream = std::array<std::uint64_t, 3>;

/// Handing the GIL over costs more than the work on a smaller image.
constexpr std::size_t kLargeImage = std::size_t{64} * 64;

template <class Work>
Image without_gil_if(bool is_large, const Work& work) {
  std::optional<ReleasedInterpreter> released;
  if (is_large) released.emplace();
  return work();
}

vision::Choice choose(const Step& step, cv::Size size, const Stream& stream) {
  data::Draws draws(stream[0], stream[1], stream[2]);
  return step.choose(size, draws);
}

Image run(const Step& step, const Image& image, const Stream& stream) {
  const vision::Choice choice = choose(step, image.size(), stream);
  const std::size_t area = step.place(image.size(), choice).size.area();
  return without_gil_if(std::max(image.total(), area) > kLargeImage,
                        [&] { return step.apply(image, choice); });
}

py::tuple place(const Step& step, int height, int width, const Stream& stream) {
  const auto [forward, size] = step.place({width, height}, choose(step, {width, height}, stream));
  return py::make_tuple(std::to_array(forward.val), size.height, size.width);
}

/// Views of the channels of a grey image that holds them one below another.
std::vector<Image> planes_of(const Image& stacked, int channels) {
  const int height = stacked.rows / channels;
  std::vector<Image> planes(channels);
  for (int plane = 0; plane < channels; ++plane) {
    planes[plane] = stacked.rowRange(plane * height, (plane + 1) * height);
  }
  return planes;
}

Image split_channels(const Image& image) {
  return without_gil_if(image.total() > kLargeImage, [&] {
    Image stacked(image.rows * image.channels(), image.cols, image.depth());
    cv::split(image, planes_of(stacked, image.channels()).data());
    return stacked;
  });
}

Image merge_channels(const Image& stacked, int channels) {
  return without_gil_if(stacked.total() > kLargeImage, [&] {
    Image image;
    cv::merge(planes_of(stacked, channels), image);
    return image;
  });
}

void translate_opencv(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const cv::Exception& error) {
    py::set_error(error.code == cv::Error::StsNoMem ? PyExc_MemoryError : PyExc_ValueError,
                  text("cannot process this image: ", error.err).c_str());
  }
}

}  // namespace

void bind_transforms(py::module_& module) {
  py::register_local_exception_translator(translate_opencv);
  py::native_enum<data::Filter>(module, "Filter", "enum.Enum")
      .value("nearest", data::Filter::Nearest)
      .value("bilinear", data::Filter::Bilinear)
      .value("bicubic", data::Filter::Bicubic)
      .value("lanczos", data::Filter::Lanczos)
      .value("hamming", data::Filter::Hamming)
      .value("box", data::Filter::Box)
      .value("area", data::Filter::Box)
      .finalize();
  py::native_enum<vision::Border>(module, "Border", "enum.Enum")
      .value("constant", vision::Border::Constant)
      .value("edge", vision::Border::Edge)
      .value("reflect", vision::Border::Reflect)
      .value("symmetric", vision::Border::Symmetric)
      .finalize();

  py::class_<data::Transform, std::shared_ptr<data::Transform>>(module, "Transform")
      .def_property_readonly("is_random", &data::Transform::is_random);
  py::class_<Step, data::Transform, vision::StepPtr>(module, "Step")
      .def("run", run)
      .def("place", place)
      .def_static("resize", vision::resize)
      .def_static("resize_short_side", vision::resize_short_side)
      .def_static("crop", vision::crop)
      .def_static("center_crop", vision::center_crop)
      .def_static("center_crop_resize", vision::center_crop_resize)
      .def_static("pad", vision::pad)
      .def_static("random_crop", vision::random_crop)
      .def_static("random_resized_crop", vision::random_resized_crop)
      .def_static("flip", vision::flip)
      .def_static("scale_to_unit", vision::scale_to_unit)
      .def_static("normalize", vision::normalize)
      .def_static("reverse_channels", vision::reverse_channels)
      .def_static("random_erasing", vision::random_erasing)
      .def_static("gaussian_noise", vision::gaussian_noise)
      .def_static("color_jitter", vision::color_jitter)
      .def_static("grayscale", vision::grayscale)
      .def_static("random_rotation", vision::random_rotation)
      .def_static("affine", vision::affine)
      .def_static("random_affine", vision::random_affine)
      .def_static("perspective", vision::perspective)
      .def_static("random_perspective", vision::random_perspective)
      .def_static("augment", vision::augment);

  module.def("split_channels", split_channels);
  module.def("merge_channels", merge_channels);
}

}  // namespace sampan::python
