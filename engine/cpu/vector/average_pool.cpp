// oneDNN has no adaptive windows.

#include "engine/cpu/kernel.h"
#include "engine/cpu/pooling.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/average_pool.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

struct WindowWalk : Windows {
  using Windows::Windows;

  /// Calls `visit(image, result, row, column)` for the windows on lines [begin, end) of the
  /// results. The first two are the offsets of the window's image and of its result.
  template <class Visit>
  HWY_INLINE void for_each(Dim begin, Dim end, const Visit& visit) const {
    Dim result = begin * std::ssize(columns) * channels;
    for (Dim line = begin; line < end; ++line) {
      const Dim image = line / std::ssize(rows) * image_size();
      const Span row = rows[line % std::ssize(rows)];
      for (const Span column : columns) {
        visit(image, result, row, column);
        result += channels;
      }
    }
  }

  template <class Visit>
  void for_each_in_parallel(const Visit& visit) const {
    parallel_for(batch * std::ssize(rows), image_size() / std::ssize(rows),
                 [&](Dim begin, Dim end, int) HWY_ATTR { for_each(begin, end, visit); });
  }

  /// Windows overlap, so one thread has the whole of an image, which starts as zeros.
  template <class T, class Visit>
  void scatter_into(T* images, const Visit& visit) const {
    parallel_for(batch, image_size(), [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim image = begin; image < end; ++image) {
        std::fill_n(images + image * image_size(), image_size(), T{0});
        for_each(image * std::ssize(rows), (image + 1) * std::ssize(rows), visit);
      }
    });
  }
};

template <class T>
class AveragePool : public Kernel {
 public:
  explicit AveragePool(const Node& node) : windows_(node, false) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = windows_.channels;
    windows_.for_each_in_parallel([&](Dim image, Dim result, Span row, Span column) SAMPAN_INLINE {
      T* sums = arguments.output<T>(0) + result;
      // A band of rows stays in the cache until all of its channels have been read.
      const Dim band = (column.end - column.begin) * channels > kLongLine ? 1 : 8;
      Dim first = row.begin;
      do {
        const Dim last = std::min(first + band, row.end);
        for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
          Pack<T> sum = first == row.begin ? Pack<T>() : Pack<T>::load(sums + at, count);
          for (Dim y = first; y < last; ++y) {
            const T* line = arguments.input<T>(0) + image + y * windows_.width * channels + at;
            Pack<T> line_sum;
            for (Dim x = column.begin; x < column.end; ++x) {
              line_sum = line_sum + Pack<T>::load(line + x * channels, count);
            }
            sum = sum + line_sum;
          }
          (last == row.end ? sum / static_cast<T>(row.weight * column.weight) : sum)
              .store(sums + at, count);
        });
        first = last;
      } while (first < row.end);
    });
  }

 private:
  static constexpr Dim kLongLine = 1024;

  WindowWalk windows_;
};

template <class T>
class AveragePoolGradient : public Kernel {
 public:
  explicit AveragePoolGradient(const Node& node) : windows_(node, true) {}

  void run(const Arguments& arguments) const override {
    T* images = arguments.output<T>(0);
    const Dim channels = windows_.channels;
    windows_.scatter_into(images, [&](Dim image, Dim result, Span row, Span column) SAMPAN_INLINE {
      for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        const Pack<T> share = Pack<T>::load(arguments.input<T>(0) + result + at, count) /
                              static_cast<T>(row.weight * column.weight);
        for (Dim y = row.begin; y < row.end; ++y) {
          for (Dim x = column.begin; x < column.end; ++x) {
            T* pixel = images + image + (y * windows_.width + x) * channels + at;
            (Pack<T>::load(pixel, count) + share).store(pixel, count);
          }
        }
      });
    });
  }

 private:
  WindowWalk windows_;
};

std::unique_ptr<Kernel> make_average_pool(const Node& node) {
  return stage(node, with_form(node, channels_last),
               node.op->name == "avg_pool2d" ? make_for_floats<AveragePool>
                                             : make_for_floats<AveragePoolGradient>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_average_pool);
const Registration average_pools({"avg_pool2d", "avg_pool2d_grad"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_average_pool)(node);
});

}  // namespace sampan::cpu
#endif
