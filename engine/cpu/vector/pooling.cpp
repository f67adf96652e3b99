// oneDNN's max pooling drops NaN, and has no adaptive windows.

#include "engine/ops/pooling.h"

#include <vector>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/pooling.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/channel_map.h"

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

  /// Whether windows of 2 x 2 cover each image exactly, with lines no shorter than a pack.
  [[nodiscard]] bool are_tiles(Dim lanes) const {
    const auto are_pairs = [](const std::vector<Span>& spans, Dim size) {
      for (Dim i = 0; i < std::ssize(spans); ++i) {
        if (spans[i].begin != 2 * i || spans[i].end != 2 * i + 2) return false;
      }
      return size == 2 * std::ssize(spans);
    };
    return are_pairs(rows, height) && are_pairs(columns, width) && width / 2 * channels >= lanes;
  }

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

/// A pack with the pixel that each maximum came from.
template <class T>
struct Positions {
  using Index = hwy::MakeSigned<T>;
  using Wide = Pack<Index>;
  using Narrow = hn::Rebind<std::int32_t, typename Pack<T>::Tag>;

  static HWY_INLINE Wide load(const std::int32_t* from, Dim count) {
    if constexpr (std::is_same_v<Index, std::int32_t>) {
      return Wide::load(from, count);
    } else {
      return hn::PromoteTo(typename Wide::Tag(), hn::LoadN(Narrow(), from, count));
    }
  }

  static HWY_INLINE void store(Wide positions, std::int32_t* to, Dim count) {
    if constexpr (std::is_same_v<Index, std::int32_t>) {
      positions.store(to, count);
    } else {
      hn::StoreN(hn::DemoteTo(Narrow(), positions.lanes), Narrow(), to, count);
    }
  }
};

// Short packs are slow. So both kernels let a pixel's last pack run over into the next pixels,
// wherever those exist and are the same thread's to write afterwards.

template <class T>
class MaxPool : public Kernel {
 public:
  explicit MaxPool(const Node& node)
      : windows_(node, false),
        options_(unpack<PoolingOptions>(node.attributes)),
        has_positions_(node.outputs.size() > 1),
        has_tiles_(options_.maps_input == 0 && windows_.are_tiles(P::kLanes)) {}

  void run(const Arguments& arguments) const override {
    const Dim lines = std::ssize(windows_.rows);
    parallel_for(windows_.batch * lines, windows_.image_size() / lines,
                 [&](Dim begin, Dim end, int) HWY_ATTR {
                   for (; has_tiles_ && begin < end - 1; ++begin) run_tiles(arguments, begin);
                   options_.maps_input != 0 ? run_lines<true>(arguments, begin, end)
                                            : run_lines<false>(arguments, begin, end);
                 });
  }

 private:
  using P = Pack<T>;
  using Index = Positions<T>::Index;
  using Indices = Positions<T>::Wide;

  static HWY_INLINE void keep_larger(P value, Indices place, P& best, Indices& where) {
    const Test<T> wins{hn::Or((value > best).mask, is_nan(value).mask)};
    best = select(wins, value, best);
    where = select(Test<Index>{hn::RebindMask(typename Indices::Tag(), wins.mask)}, place, where);
  }

  HWY_INLINE void run_tiles(const Arguments& arguments, Dim line) const {
    const Dim channels = windows_.channels;
    const Dim width = windows_.width;
    const Dim first = line * (width / 2) * channels;
    const T* top = arguments.input<T>(0) + 4 * first;
    T* values = arguments.output<T>(0) + first;
    auto* positions = has_positions_ ? arguments.output<std::int32_t>(1) + first : nullptr;
    const Indices one = 1;
    const Indices below = static_cast<Index>(width);
    Indices corner = static_cast<Index>(2 * line % windows_.height * width);
    for (Dim result = 0; result < width / 2 * channels; result += channels) {
      for (Dim at = 0; at < channels; at += P::kLanes) {
        const T* from = top + 2 * result + at;
        P best = P::load(from);
        Indices where = corner;
        keep_larger(P::load(from + channels), corner + one, best, where);
        keep_larger(P::load(from + width * channels), corner + below, best, where);
        keep_larger(P::load(from + (width + 1) * channels), corner + below + one, best, where);
        best.store(values + result + at);
        if (positions != nullptr) Positions<T>::store(where, positions + result + at, P::kLanes);
      }
      corner = corner + one + one;
    }
  }

  template <bool MapsInput>
  void run_lines(const Arguments& arguments, Dim begin, Dim end) const {
    const T* input = arguments.input<T>(0);
    const MapArrays<T> arrays{arguments.input<T>(1), arguments.input<T>(2), arguments.input<T>(3)};
    const Bounds<T> bounds(options_.input_activation);
    T* values = arguments.output<T>(0);
    auto* positions = has_positions_ ? arguments.output<std::int32_t>(1) : nullptr;
    const Dim channels = windows_.channels;
    const Dim padded = MapsInput ? channels : round_up(channels, P::kLanes);
    const Dim width = windows_.width;
    const Dim input_end = windows_.batch * windows_.image_size();
    const Dim result_end = end * std::ssize(windows_.columns) * channels;
    windows_.for_each(begin, end, [&](Dim image, Dim result, Span row, Span column) SAMPAN_INLINE {
      const Dim last = image + ((row.end - 1) * width + column.end - 1) * channels;
      const bool has_room = last + padded <= input_end && result + padded <= result_end;
      for_each_pack<T>(has_room ? padded : channels, [&](Dim at, Dim count) SAMPAN_INLINE {
        const MapPack<T> map = MapsInput ? arrays.load(at, count) : MapPack<T>{P(), P(), P()};
        P best = -std::numeric_limits<T>::infinity();
        Indices where = static_cast<Index>(row.begin * width + column.begin);
        const auto compare = [&](Dim pixel) SAMPAN_INLINE {
          P value = P::load(input + image + pixel * channels + at, count);
          if constexpr (MapsInput) value = bounds.activate(map(value));
          keep_larger(value, static_cast<Index>(pixel), best, where);
        };
        const auto scan = [&](Dim rows, Dim columns) SAMPAN_INLINE {
          for (Dim y = 0; y < rows; ++y) {
            for (Dim x = 0; x < columns; ++x) compare((row.begin + y) * width + column.begin + x);
          }
        };
        const Dim rows = row.end - row.begin;
        const Dim columns = column.end - column.begin;
        // The usual windows are unrolled.
        if (rows == 2 && columns == 2) {
          scan(2, 2);
        } else if (rows == 3 && columns == 3) {
          scan(3, 3);
        } else {
          scan(rows, columns);
        }
        best.store(values + result + at, count);
        if (positions != nullptr) Positions<T>::store(where, positions + result + at, count);
      });
    });
  }

  Windows windows_;
  PoolingOptions options_;
  bool has_positions_;
  bool has_tiles_;
};

/// Each pixel gathers from the windows that cover it, so the result is written only once.
template <class T>
class MaxPoolGradient : public Kernel {
 public:
  explicit MaxPoolGradient(const Node& node)
      : windows_(node, true),
        rows_(covering(windows_.rows, windows_.height)),
        columns_(covering(windows_.columns, windows_.width)),
        has_tiles_(windows_.are_tiles(P::kLanes)) {}

  void run(const Arguments& arguments) const override {
    parallel_for(windows_.batch * windows_.height, windows_.width * windows_.channels,
                 [&](Dim begin, Dim end, int) HWY_ATTR {
                   for (; has_tiles_ && begin < end - 2; ++begin) run_tiles(arguments, begin);
                   run_lines(arguments, begin, end);
                 });
  }

 private:
  using P = Pack<T>;

  /// For each place on an axis, the windows that include it.
  static std::vector<Span> covering(const std::vector<Span>& windows, Dim size) {
    std::vector<Span> result(size);
    for (Dim i = 0; i < std::ssize(windows); ++i) {
      for (Dim at = windows[i].begin; at < windows[i].end; ++at) {
        if (result[at].end == 0) result[at].begin = i;
        result[at].end = i + 1;
      }
    }
    return result;
  }

  HWY_INLINE void run_tiles(const Arguments& arguments, Dim line) const {
    const Dim channels = windows_.channels;
    const Dim width = windows_.width;
    const Dim first = line / 2 * (width / 2) * channels;
    const T* gradient = arguments.input<T>(0) + first;
    const auto* positions = arguments.input<std::int32_t>(1) + first;
    T* to = arguments.output<T>(0) + line * width * channels;
    typename Positions<T>::Wide pixel =
        static_cast<Positions<T>::Index>(line % windows_.height * width);
    for (Dim pooled = 0; pooled < width / 2 * channels; pooled += channels) {
      HWY_UNROLL(2)
      for (int side = 0; side < 2; ++side, to += channels, pixel = pixel + 1) {
        for (Dim at = 0; at < channels; at += P::kLanes) {
          const auto is_here =
              (Positions<T>::load(positions + pooled + at, P::kLanes) == pixel).mask;
          select(Test<T>{hn::RebindMask(typename P::Tag(), is_here)},
                 P::load(gradient + pooled + at), 0)
              .store(to + at);
        }
      }
    }
  }

  void run_lines(const Arguments& arguments, Dim begin, Dim end) const {
    const T* gradient = arguments.input<T>(0);
    const auto* positions = arguments.input<std::int32_t>(1);
    const Dim channels = windows_.channels;
    const Dim padded = round_up(channels, P::kLanes);
    const Dim pooled_line = std::ssize(windows_.columns) * channels;
    const Dim pooled_image = std::ssize(windows_.rows) * pooled_line;
    const Dim pooled_end = windows_.batch * pooled_image;
    T* to = arguments.output<T>(0) + begin * windows_.width * channels;
    const T* to_end = arguments.output<T>(0) + end * windows_.width * channels;
    for (Dim line = begin; line < end; ++line) {
      const Span row = rows_[line % windows_.height];
      const Dim pooled_row = line / windows_.height * pooled_image + row.begin * pooled_line;
      auto pixel = static_cast<Positions<T>::Index>(line % windows_.height * windows_.width);
      for (const Span& column : columns_) {
        const Dim first = pooled_row + column.begin * channels;
        const auto gather = [&](Dim rows, Dim columns) SAMPAN_INLINE {
          const Dim last = first + (rows - 1) * pooled_line + (columns - 1) * channels;
          const bool has_room = last + padded <= pooled_end && padded <= to_end - to;
          for_each_pack<T>(has_room ? padded : channels, [&](Dim at, Dim count) SAMPAN_INLINE {
            P sum;
            for (Dim y = 0; y < rows; ++y) {
              for (Dim x = 0; x < columns; ++x) {
                const Dim from = first + y * pooled_line + x * channels + at;
                const auto is_here = (Positions<T>::load(positions + from, count) == pixel).mask;
                sum = sum + hn::IfThenElseZero(hn::RebindMask(typename P::Tag(), is_here),
                                               P::load(gradient + from, count).lanes);
              }
            }
            sum.store(to + at, count);
          });
        };
        const Dim rows = row.end - row.begin;
        const Dim columns = column.end - column.begin;
        if (rows == 1 && columns == 1) {
          gather(1, 1);
        } else if (rows == 1 && columns == 2) {
          gather(1, 2);
        } else if (rows == 2 && columns == 1) {
          gather(2, 1);
        } else if (rows == 2 && columns == 2) {
          gather(2, 2);
        } else {
          gather(rows, columns);
        }
        to += channels;
        ++pixel;
      }
    }
  }

  Windows windows_;
  std::vector<Span> rows_, columns_;
  bool has_tiles_;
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
