// Each row of the result mixes rows of the image into a line in the cache, and then that line's
// pixels.

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/resampling.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// One output's row of a table.
template <class T>
class Taps {
 public:
  HWY_INLINE Taps(const T* table, Dim output, Dim width, Dim places)
      : pairs_(table + 2 * output * width) {
    while (count_ < width && weight(count_) != 0 && pairs_[2 * count_] >= 0 &&
           pairs_[2 * count_] < static_cast<T>(places)) {
      ++count_;
    }
  }

  [[nodiscard]] HWY_INLINE bool is_copy() const { return count_ == 1 && weight(0) == 1; }
  [[nodiscard]] HWY_INLINE Dim place(Dim tap) const { return static_cast<Dim>(pairs_[2 * tap]); }

  /// Writes the weighted sum of runs of `length` elements, which lie `step` apart for each place.
  HWY_INLINE void mix(const T* from, Dim step, T* to, Dim length) const {
    if (length == 1) {
      T sum = 0;
      for (Dim tap = 0; tap < count_; ++tap) sum += from[place(tap) * step] * weight(tap);
      *to = sum;
      return;
    }
    if (count_ == 0) std::fill_n(to, length, T{0});
    for (Dim tap = 0; tap < count_; tap += 2) {
      const bool is_pair = tap + 1 < count_;
      const T* first = from + place(tap) * step;
      const T* second = is_pair ? from + place(tap + 1) * step : first;
      const Pack<T> first_weight = weight(tap);
      const Pack<T> second_weight = is_pair ? weight(tap + 1) : T{0};
      for_each_pack<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE {
        Pack<T> sum = Pack<T>::load(first + at, count) * first_weight;
        if (is_pair) sum = sum + Pack<T>::load(second + at, count) * second_weight;
        if (tap > 0) sum = sum + Pack<T>::load(to + at, count);
        sum.store(to + at, count);
      });
    }
  }

 private:
  [[nodiscard]] HWY_INLINE T weight(Dim tap) const { return pairs_[2 * tap + 1]; }

  const T* pairs_;
  Dim count_ = 0;
};

template <class T>
class Resample : public Kernel {
 public:
  explicit Resample(const Node& node)
      : image_(node.inputs[0].layout),
        rows_(node.inputs[1].layout.shape),
        columns_(node.inputs[2].layout.shape),
        line_size_(round_up(image_.shape[3] * image_.shape[1], 16)),
        lines_(reserve_scratch(bytes_of<T>(line_size_ * thread_count()))) {}

  void run(const Arguments& arguments) const override {
    const Dim cost = line_size_ * rows_[1] + columns_[0] * image_.shape[1];
    parallel_for(image_.shape[0] * rows_[0], cost, [&](Dim begin, Dim end, int thread) HWY_ATTR {
      T* line = scratch_at<T>(arguments, lines_) + thread * line_size_;
      for (Dim row = begin; row < end; ++row) write_row(arguments, row, line);
    });
  }

 private:
  void write_row(const Arguments& arguments, Dim row, T* line) const {
    const Dim channels = image_.shape[1];
    const Dim width = image_.shape[3];
    const Dim row_step = image_.strides[2];
    Dim pixel_step = image_.strides[3];
    const T* source = arguments.input<T>(0) + row / rows_[0] * image_.strides[0];

    const Taps<T> down(arguments.input<T>(1), row % rows_[0], rows_[1], image_.shape[2]);
    if (down.is_copy()) {
      source += down.place(0) * row_step;
    } else {
      const Dim run = pixel_step == channels ? width : 1;
      for (Dim x = 0; x < width; x += run) {
        down.mix(source + x * pixel_step, row_step, line + x * channels, run * channels);
      }
      source = line;
      pixel_step = channels;
    }

    const T* table = arguments.input<T>(2);
    const Dim columns = columns_[0];
    const Dim taps = columns_[1];
    T* result = arguments.output<T>(0) + row * columns * channels;
    for (Dim x = 0; x < columns; ++x) {
      Taps<T>(table, x, taps, width).mix(source, pixel_step, result + x * channels, channels);
    }
  }

  Layout image_;
  Shape rows_, columns_;
  Dim line_size_;
  std::int64_t lines_;
};

std::unique_ptr<Kernel> make_resample(const Node& node) {
  Node wanted = with_form(node, contiguous);
  Layout& result = wanted.outputs[0].layout;
  result = channels_last(result);
  // Some of an image's channels, as the gradient of a concatenation is, are read where they lie.
  const Layout& image = node.inputs[0].layout;
  const bool suits = image.dtype == result.dtype && image.strides[1] == 1;
  wanted.inputs[0].layout = suits ? image : channels_last(image);
  return stage(node, wanted, make_for_floats<Resample>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_resample);
const Registration resampling({"resample2d"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_resample)(node);
});

}  // namespace sampan::cpu
#endif
