#include "engine/data/decode.h"

#include <opencv2/core.hpp>

#include "engine/data/stb_library.h"
#include "python/bindings/image_caster.h"
#include "python/bindings/interpreter.h"

namespace sampan::python {
namespace {

py::object decode_image(int descriptor, bool upright, bool keep_grey, bool keep_depth) {
  data::Image pixels;
  try {
    const ReleasedInterpreter released;
    if (const auto image = data::open_image(descriptor, {upright, keep_grey, keep_depth})) {
      pixels = image->read({{}, image->size()});
    }
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    throw;
  }
  return pixels.empty() ? py::none() : py::cast(pixels);
}

}  // namespace

void bind_decode(py::module_& module) {
  module.def("decode_image", decode_image);
  module.def("check_pixel_limit", data::check_pixel_limit);
  module.def("has_stb", data::has_stb);
}

}  // namespace sampan::python
