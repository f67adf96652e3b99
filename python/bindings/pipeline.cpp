// The fused image pipeline, and its sources over Python's memory.

#include "engine/data/gpu_pipeline.h"
#include "python/bindings/image_caster.h"
#include "python/bindings/interpreter.h"

namespace sampan::python {
namespace {

using data::Image;
using data::ImageSource;
using data::LazyImage;
using Bytes = py::array_t<std::uint8_t, py::array::c_style>;
using Integers = py::array_t<std::int64_t, py::array::c_style>;

std::unique_ptr<LazyImage> borrowed(const std::uint8_t* pixels, Dim height, Dim width,
                                    Dim channels) {
  return data::already_decoded(Image(static_cast<int>(height), static_cast<int>(width),
                                     CV_8UC(static_cast<int>(channels)),
                                     const_cast<std::uint8_t*>(pixels)));
}

/// [N, H, W] or [N, H, W, C].
class ArraySource : public ImageSource {
 public:
  explicit ArraySource(Bytes pixels) : pixels_(std::move(pixels)) {}
  [[nodiscard]] std::int64_t size() const override { return pixels_.shape(0); }
  [[nodiscard]] std::unique_ptr<LazyImage> open(std::int64_t index) const override {
    return borrowed(pixels_.data(index), pixels_.shape(1), pixels_.shape(2),
                    pixels_.ndim() > 3 ? pixels_.shape(3) : 1);
  }

 private:
  Bytes pixels_;
};

/// RGB images in one block, with an offset, a height and a width for each.
class PackedSource : public ImageSource {
 public:
  PackedSource(Bytes block, Integers places)
      : block_(std::move(block)), places_(std::move(places)) {}
  [[nodiscard]] std::int64_t size() const override { return places_.shape(0); }
  [[nodiscard]] std::unique_ptr<LazyImage> open(std::int64_t index) const override {
    const Dim offset = places_.at(index, 0);
    const Dim height = places_.at(index, 1);
    const Dim width = places_.at(index, 2);
    if (offset < 0 || height < 1 || width < 1 || (block_.size() - offset) / 3 / height < width) {
      fail("the cache does not hold sample ", index);
    }
    return borrowed(block_.data(offset), height, width, 3);
  }

 private:
  Bytes block_;
  Integers places_;
};

class FileSource : public ImageSource {
 public:
  FileSource(Bytes paths, Integers offsets, py::function read_other)
      : owner_(std::move(paths)),
        paths_(reinterpret_cast<const char*>(owner_.data()), owner_.size()),
        offsets_(std::move(offsets)),
        read_other_(std::move(read_other)) {}
  [[nodiscard]] std::int64_t size() const override { return offsets_.size() - 1; }
  [[nodiscard]] std::unique_ptr<LazyImage> open(std::int64_t index) const override {
    const std::string path(
        paths_.substr(offsets_.at(index), offsets_.at(index + 1) - offsets_.at(index)));
    if (auto image = data::open_image(path)) return image;
    // Pillow gives up the GIL while it decodes, so these formats use all cores
    // too.
    const py::gil_scoped_acquire gil;
    const py::object pixels =
        read_other_(py::module_::import("os").attr("fsdecode")(py::bytes(path)));
    py::detail::make_caster<Image> caster;
    return data::already_decoded(
        static_cast<Image&>(py::detail::load_type<Image>(caster, pixels)).clone());
  }

 private:
  Bytes owner_;
  std::string_view paths_;
  Integers offsets_;
  py::function read_other_;
};

template <class Source, class... Parts>
std::unique_ptr<ImageSource> make_source(Parts... parts) {
  return std::make_unique<Source>(std::move(parts)...);
}

cuda::Indices all_of(const Integers& numbers) {
  return {numbers.data(), static_cast<std::size_t>(numbers.size())};
}

template <class Pipeline>
Tensor run(Pipeline& pipeline, const ImageSource& source, const Integers& indices,
           std::uint64_t seed, const Integers& positions) {
  const ReleasedInterpreter released;
  return pipeline.run(source, all_of(indices), seed, all_of(positions));
}

}  // namespace

void bind_pipeline(py::module_& module) {
  const py::class_<ImageSource> source_class(module, "ImageSource");
  module.def("array_source", make_source<ArraySource, Bytes>);
  module.def("packed_source", make_source<PackedSource, Bytes, Integers>);
  module.def("file_source", make_source<FileSource, Bytes, Integers, py::function>);

  py::class_<data::Pipeline>(module, "Pipeline")
      .def(py::init([](const std::vector<std::shared_ptr<data::Transform>>& steps,
                       bool channels_first, bool from_floats) {
        return data::Pipeline{{steps.begin(), steps.end()}, channels_first, from_floats};
      }))
      .def("run", run<data::Pipeline>);

  py::class_<data::GpuPipeline>(module, "GpuPipeline")
      .def(py::init<data::Pipeline>())
      .def("run", run<data::GpuPipeline>)
      .def("can_gather", &data::GpuPipeline::can_gather)
      .def("gather", [](data::GpuPipeline& pipeline, const Tensor& images, const Integers& indices,
                        std::uint64_t seed, const Integers& positions) {
        return pipeline.gather(images, all_of(indices), seed, all_of(positions));
      });
  module.def("batch_rows", [](const std::vector<Tensor>& columns, const Integers& indices) {
    return cuda::batch_rows(columns, all_of(indices));
  });
}

}  // namespace sampan::python
