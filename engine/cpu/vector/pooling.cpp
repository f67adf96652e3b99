// oneDNN's max pooling drops NaN, and has no adaptive windows.

#include "engine/ops/pooling.h"

#include <vector>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/pooling.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// The part of an input axis that one window covers.
struct Span {
  Dim begin;
  Dim end;
  /// What an average divides by.
  Dim weight;
};

/// Windows over channels-last images.
struct Windows {
  Windows(const Node& node, bool is_gradient) {
    const auto options = unpack<PoolingOptions>(node.attributes);
    const Shape& image = (is_gradient ? node.outputs : node.inputs)[0].layout.shape;
    const Shape& pooled = (is_gradient ? node.inputs : node.outputs)[0].layout.shape;
    batch = image[0];
    channels = image[1];
    height = image[2];
    width = image[3];
    rows = spans(options, 0, height, pooled[2]);
    columns = spans(options, 1, width, pooled[3]);
  }

  static std::vector<Span> spans(const PoolingOptions& options, std::size_t axis, Dim input,
                                 Dim output) {
    std::vector<Span> result;
    for (Dim i = 0; i < output; ++i) {
      if (options.adaptive != 0) {
        const Dim begin = i * input / output;
        const Dim end = ceil_divide((i + 1) * input, output);
        result.push_back({begin, end, end - begin});
        continue;
      }
      const Sweep along = sweep(options.window, axis, input, options.size[axis]);
      const Dim start = i * along.stride - along.pad_before;
      const Dim stop = std::min(start + along.size, input + along.pad_after);
      const Dim begin = std::max<Dim>(start, 0);
      const Dim end = std::min(stop, input);
      result.push_back({begin, end, options.exclusive != 0 ? end - begin : stop - start});
    }
    return result;
  }

  [[nodiscard]] Dim image_size() const { return height * width * channels; }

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

  Dim batch, channels, height, width;
  std::vector<Span> rows, columns;
};

template <class T>
class MaxPool : public Kernel {
 public:
  explicit MaxPool(const Node& node) : windows_(node, false) {}

  void run(const Arguments& arguments) const override {
    const T* input = arguments.input<T>(0);
    T* values = arguments.output<T>(0);
    auto* positions = arguments.output<std::int32_t>(1);
    const Dim channels = windows_.channels;
    const Dim width = windows_.width;
    windows_.for_each_in_parallel([=](Dim image, Dim result, Span row, Span column) SAMPAN_INLINE {
      for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        P best = -std::numeric_limits<T>::infinity();
        Indices where = static_cast<Index>(row.begin * width + column.begin);
        for (Dim y = row.begin; y < row.end; ++y) {
          for (Dim pixel = y * width + column.begin; pixel < y * width + column.end; ++pixel) {
            const P value = P::load(input + image + pixel * channels + at, count);
            const Test<T> wins{hn::Or((value > best).mask, is_nan(value).mask)};
            best = select(wins, value, best);
            where = select(Test<Index>{hn::RebindMask(typename Indices::Tag(), wins.mask)},
                           static_cast<Index>(pixel), where);
          }
        }
        best.store(values + result + at, count);
        if constexpr (std::is_same_v<Index, std::int32_t>) {
          where.store(positions + result + at, count);
        } else {
          const hn::Rebind<std::int32_t, typename P::Tag> narrow;
          hn::StoreN(hn::DemoteTo(narrow, where.lanes), narrow, positions + result + at, count);
        }
      });
    });
  }

 private:
  using P = Pack<T>;
  using Index = hwy::MakeSigned<T>;
  using Indices = Pack<Index>;
  Windows windows_;
};

template <class T>
class MaxPoolGradient : public Kernel {
 public:
  explicit MaxPoolGradient(const Node& node) : windows_(node, true) {}

  void run(const Arguments& arguments) const override {
    const T* gradient = arguments.input<T>(0);
    const auto* positions = arguments.input<std::int32_t>(1);
    T* images = arguments.output<T>(0);
    const Dim channels = windows_.channels;
    windows_.scatter_into(images, [=](Dim image, Dim result, Span, Span) SAMPAN_INLINE {
      for (Dim channel = 0; channel < channels; ++channel) {
        images[image + positions[result + channel] * channels + channel] +=
            gradient[result + channel];
      }
    });
  }

 private:
  Windows windows_;
};

template <class T>
class AveragePool : public Kernel {
 public:
  explicit AveragePool(const Node& node) : windows_(node, false) {}

  void run(const Arguments& arguments) const override {
    const Dim channels = windows_.channels;
    windows_.for_each_in_parallel([&](Dim image, Dim result, Span row, Span column) SAMPAN_INLINE {
      for_each_pack<T>(channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        Pack<T> sum;
        for (Dim y = row.begin; y < row.end; ++y) {
          const T* line = arguments.input<T>(0) + image + y * windows_.width * channels + at;
          Pack<T> line_sum;
          for (Dim x = column.begin; x < column.end; ++x) {
            line_sum = line_sum + Pack<T>::load(line + x * channels, count);
          }
          sum = sum + line_sum;
        }
        (sum / static_cast<T>(row.weight * column.weight))
            .store(arguments.output<T>(0) + result + at, count);
      });
    });
  }

 private:
  Windows windows_;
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
  Windows windows_;
};

std::unique_ptr<Kernel> make_pooling(const Node& node) {
  const std::string_view name = node.op->name;
  KernelFactory factory = make_for_floats<MaxPool>;
  if (name == "max_pool2d_grad") factory = make_for_floats<MaxPoolGradient>;
  if (name == "avg_pool2d") factory = make_for_floats<AveragePool>;
  if (name == "avg_pool2d_grad") factory = make_for_floats<AveragePoolGradient>;
  return stage(node, with_form(node, channels_last), factory);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_pooling);
const Registration pooling({"max_pool2d", "max_pool2d_grad", "avg_pool2d", "avg_pool2d_grad"},
                           [](const Node& node) {
                             return HWY_DYNAMIC_DISPATCH(make_pooling)(node);
                           });

}  // namespace sampan::cpu
#endif
