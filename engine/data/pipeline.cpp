#include "engine/data/pipeline.h"

#include <atomic>
#include <mutex>
#include <opencv2/core.hpp>

#include "engine/cpu/threads.h"
#include "engine/runtime/engine.h"

namespace sampan::data {
namespace {

/// The engine hands out the cores, so OpenCV starts no threads of its own.
[[maybe_unused]] const bool opencv_is_serial = (cv::setNumThreads(0), true);

class Decoded : public LazyImage {
 public:
  explicit Decoded(Image image) : image_(std::move(image)) {}
  [[nodiscard]] cv::Size size() const override { return image_.size(); }
  Image read(cv::Rect region) override { return image_(region); }

 private:
  Image image_;
};

/// An image with a crop, a resize and another crop that have yet to be done.
class Deferred {
 public:
  explicit Deferred(std::unique_ptr<LazyImage> image)
      : image_(std::move(image)),
        window_({0, 0}, image_->size()),
        pending_{window_, window_.size()} {}

  [[nodiscard]] cv::Size size() const { return window_.size(); }

  void add(Resampling next) {
    if (next.size == next.crop.size()) {
      window_ = next.crop + window_.tl();
      return;
    }
    if (resizes()) *this = Deferred(already_decoded(compute()));
    next.crop += pending_.crop.tl() + window_.tl();
    pending_ = next;
    window_ = {{0, 0}, next.size};
  }

  Image compute() {
    if (!resizes()) return image_->read(window_ + pending_.crop.tl());
    return resample(image_->read(pending_.crop), pending_.size, pending_.filter, window_);
  }

 private:
  [[nodiscard]] bool resizes() const { return pending_.size != pending_.crop.size(); }

  std::unique_ptr<LazyImage> image_;
  cv::Rect window_;
  Resampling pending_;
};

Image transformed(std::unique_ptr<LazyImage> source, Steps steps, std::uint64_t seed,
                  std::uint64_t position) {
  Deferred image(std::move(source));
  std::uint64_t call = 0;
  for (const auto& step : steps) {
    Draws draws(seed, position, step->is_random() ? call++ : 0);
    const Choice choice = step->choose(image.size(), draws);
    if (const auto resampling = step->as_resampling(image.size(), choice)) {
      image.add(*resampling);
    } else {
      image = Deferred(already_decoded(step->apply(image.compute(), choice)));
    }
  }
  return image.compute();
}

Image as_floats(const Image& image) {
  Image floats;
  image.convertTo(floats, CV_32F);
  return floats;
}

Image mapped(Image image, Steps steps) {
  for (const auto& step : steps) image = step->apply(image, {});
  return image;
}

/// Applies the last steps, which map values, on the way into the batch. The first image to arrive
/// sets the batch's shape.
class BatchWriter {
 public:
  BatchWriter(Steps last_steps, Dim rows, bool channels_first)
      : last_steps_(last_steps), rows_(rows), channels_first_(channels_first) {}

  void write(Dim row, const Image& image) {
    if (!is_open_.load(std::memory_order_acquire)) open(image);
    if (image.size() != size_ || image.type() != source_type_)
      fail("the images of a batch differ in shape");
    Image target(size_, table_.type(),
                 batch_.storage()->data() + row * (batch_.layout().bytes() / rows_));
    if (last_steps_.empty() || image.depth() != CV_8U) {
      mapped(image, last_steps_).copyTo(target);
    } else if (image.channels() == table_.channels()) {
      cv::LUT(image, table_, target);
    } else {
      Image repeated;
      cv::merge(std::vector<Image>(table_.channels(), image), repeated);
      cv::LUT(repeated, table_, target);
    }
  }

  [[nodiscard]] const Tensor& batch() const { return batch_; }

 private:
  void open(const Image& first) {
    const std::scoped_lock lock(mutex_);
    if (is_open_) return;
    size_ = first.size();
    source_type_ = first.type();
    table_ = table_of(last_steps_, first.type());
    const Layout layout = Layout::contiguous(dtype_of(table_.depth()),
                                             {rows_, size_.height, size_.width, table_.channels()});
    batch_ = Tensor(channels_first_ ? layout.permuted({0, 3, 1, 2}) : layout, Device::Cpu);
    materialize(*batch_.storage());
    is_open_.store(true, std::memory_order_release);
  }

  Steps last_steps_;
  Dim rows_;
  bool channels_first_;
  std::mutex mutex_;
  std::atomic<bool> is_open_{false};
  cv::Size size_;
  int source_type_ = 0;
  Image table_;
  Tensor batch_;
};

}  // namespace

std::unique_ptr<LazyImage> already_decoded(Image image) {
  return std::make_unique<Decoded>(std::move(image));
}

DType dtype_of(int depth) {
  if (depth == CV_8U) return DType::UInt8;
  if (depth == CV_32F) return DType::Float32;
  if (depth == CV_64F) return DType::Float64;
  fail<TypeError>("a batch of images must be uint8, float32 or float64");
}

Image table_of(Steps steps, int type) {
  const int channels = CV_MAT_CN(type);
  Image ramp(1, 256, CV_8UC(channels));
  for (int i = 0; i < 256 * channels; ++i) ramp.data[i] = i / channels;
  ramp.convertTo(ramp, CV_MAT_DEPTH(type));
  return mapped(ramp, steps);
}

Steps Pipeline::last_steps() const {
  std::size_t first = steps.size();
  while (first > 0 && steps[first - 1]->maps_values()) --first;
  return Steps(steps).subspan(first);
}

Tensor Pipeline::run(const ImageSource& source, std::span<const std::int64_t> indices,
                     std::uint64_t seed, std::span<const std::int64_t> positions) const {
  if (indices.empty() || indices.size() != positions.size())
    fail("a batch needs indices, and a position for each");
  const std::size_t tabled = steps.size() - last_steps().size();
  const Dim rows = std::ssize(indices);
  BatchWriter writer(last_steps(), rows, channels_first);

  const auto load = [&](Dim row) {
    const std::int64_t index = indices[row] < 0 ? indices[row] + source.size() : indices[row];
    if (index < 0 || index >= source.size()) fail<IndexError>("there is no sample ", indices[row]);
    std::unique_ptr<LazyImage> image = source.open(index);
    if (from_floats) image = already_decoded(as_floats(image->read({{0, 0}, image->size()})));
    writer.write(row,
                 transformed(std::move(image), Steps(steps).first(tabled), seed, positions[row]));
  };

  // Images differ in cost, so each thread takes the next one when it is free.
  std::atomic<Dim> next{0};
  std::vector<std::exception_ptr> errors(cpu::thread_count());
  cpu::parallel_for(std::min<Dim>(rows, std::ssize(errors)), cpu::kGrain,
                    [&](Dim, Dim, int thread) {
                      try {
                        for (Dim row = next++; row < rows; row = next++) load(row);
                      } catch (...) {
                        errors[thread] = std::current_exception();
                        next = rows;
                      }
                    });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return writer.batch();
}

}  // namespace sampan::data
