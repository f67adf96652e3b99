// oneDNN's max pooling drops NaN.

#include "engine/cpu/kernel.h"
#include "engine/cpu/pooling.h"
#include "engine/cpu/threads.h"
#include "engine/ops/pooling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/max_pool.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/channel_map.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// The pixel that each maximum came from, in lanes as wide as those of the values.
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

/// Calls `body(start, length)` for each pack of a pixel. Short packs are slow, so if there is room,
/// the last one runs over into the next pixels, which are written later.
template <class T, class Body>
HWY_INLINE void for_each_pack_of_pixel(Dim channels, bool has_room, const Body& body) {
  if (!has_room) return for_each_pack<T>(channels, body);
  for (Dim at = 0; at < channels; at += Pack<T>::kLanes) body(at, Pack<T>::kLanes);
}

template <class T>
class MaxPool : public Kernel {
 public:
  explicit MaxPool(const Node& node)
      : windows_(node, false),
        options_(unpack<PoolingOptions>(node.attributes)),
        halves_(windows_.halve()),
        has_positions_(node.outputs.size() > 1) {}

  void run(const Arguments& arguments) const override {
    const Dim lines = std::ssize(windows_.rows);
    parallel_for(windows_.batch * lines, windows_.image_size() / lines,
                 [&](Dim begin, Dim end, int) HWY_ATTR {
                   for (Dim line = begin; line < end; ++line) {
                     options_.maps_input != 0 ? run_line<true>(arguments, line, end)
                                              : run_line<false>(arguments, line, end);
                   }
                 });
  }

 private:
  using P = Pack<T>;
  using Index = Positions<T>::Index;
  using Indices = Positions<T>::Wide;

  template <bool MapsInput>
  void run_line(const Arguments& arguments, Dim line, Dim end) const {
    const Dim channels = windows_.channels;
    const Dim width = windows_.width;
    const Span row = windows_.rows[line % std::ssize(windows_.rows)];
    const Dim image = line / std::ssize(windows_.rows);
    const T* input = arguments.input<T>(0) + image * windows_.image_size();
    const MapArrays<T> arrays{arguments.input<T>(1), arguments.input<T>(2), arguments.input<T>(3)};
    const Bounds<T> bounds(options_.input_activation);
    T* values = arguments.output<T>(0);
    auto* positions = has_positions_ ? arguments.output<std::int32_t>(1) : nullptr;
    const Dim line_size = std::ssize(windows_.columns) * channels;
    Dim result = line * line_size;

    const auto pool = [&](Dim corner, Dim rows, Dim columns, bool has_room) SAMPAN_INLINE {
      for_each_pack_of_pixel<T>(channels, has_room, [&](Dim at, Dim count) SAMPAN_INLINE {
        const MapPack<T> map = MapsInput ? arrays.load(at, count) : MapPack<T>{P(), P(), P()};
        const auto read = [&](Dim offset) SAMPAN_INLINE {
          const P value = P::load(input + (corner + offset) * channels + at, count);
          return MapsInput ? bounds.activate(map(value)) : value;
        };
        P best = read(0);
        Indices where;
        HWY_UNROLL(3)
        for (Dim y = 0; y < rows; ++y) {
          HWY_UNROLL(3)
          for (Dim x = 0; x < columns; ++x) {
            if (y == 0 && x == 0) continue;
            const P value = read(y * width + x);
            const Test<T> wins{hn::Or((value > best).mask, hn::IsNaN(value.lanes))};
            best = select(wins, value, best);
            where = select(Test<Index>{hn::RebindMask(typename Indices::Tag(), wins.mask)},
                           static_cast<Index>(y * width + x), where);
          }
        }
        best.store(values + result + at, count);
        if (positions == nullptr) return;
        Positions<T>::store(where + static_cast<Index>(corner), positions + result + at, count);
      });
      result += channels;
    };

    const Dim lines_left = (windows_.batch - image) * windows_.height - row.end;
    const bool has_room =
        channels % P::kLanes == 0 || (!MapsInput && lines_left * width * channels >= P::kLanes &&
                                      (end - line - 1) * line_size >= P::kLanes);
    if (halves_ && has_room) {
      for (Dim x = 0; x < width; x += 2) pool(row.begin * width + x, 2, 2, true);
      return;
    }
    for (const Span column : windows_.columns) {
      const Dim corner = row.begin * width + column.begin;
      const Dim rows = row.end - row.begin;
      const Dim columns = column.end - column.begin;
      if (rows == 3 && columns == 3 && has_room) {
        pool(corner, 3, 3, true);
      } else {
        pool(corner, rows, columns, has_room);
      }
    }
  }

  Windows windows_;
  PoolingOptions options_;
  bool halves_;
  bool has_positions_;
};

/// Each pixel gathers from the windows that cover it, so the result is written only once.
template <class T>
class MaxPoolGradient : public Kernel {
 public:
  explicit MaxPoolGradient(const Node& node)
      : windows_(node, true),
        halves_(windows_.halve()),
        rows_(covering(windows_.rows, windows_.height)),
        columns_(covering(windows_.columns, windows_.width)) {}

  void run(const Arguments& arguments) const override {
    parallel_for(windows_.batch * windows_.height, windows_.width * windows_.channels,
                 [&](Dim begin, Dim end, int) HWY_ATTR {
                   for (Dim line = begin; line < end; ++line) run_line(arguments, line, end);
                 });
  }

 private:
  using P = Pack<T>;
  using Index = Positions<T>::Index;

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

  void run_line(const Arguments& arguments, Dim line, Dim end) const {
    const Dim channels = windows_.channels;
    const Dim width = windows_.width;
    const Span row = rows_[line % windows_.height];
    const Dim pooled_width = std::ssize(windows_.columns) * channels;
    const Dim pooled_line = line / windows_.height * std::ssize(windows_.rows) + row.begin;
    const T* gradient = arguments.input<T>(0) + pooled_line * pooled_width;
    const auto* positions = arguments.input<std::int32_t>(1) + pooled_line * pooled_width;
    T* to = arguments.output<T>(0) + line * width * channels;
    typename Positions<T>::Wide pixel = static_cast<Index>(line % windows_.height * width);

    const auto gather = [&](Dim first, Dim rows, Dim columns, bool has_room) SAMPAN_INLINE {
      for_each_pack_of_pixel<T>(channels, has_room, [&](Dim at, Dim count) SAMPAN_INLINE {
        P sum;
        for (Dim y = 0; y < rows; ++y) {
          for (Dim x = 0; x < columns; ++x) {
            const Dim from = y * pooled_width + (first + x) * channels + at;
            const auto is_here = (Positions<T>::load(positions + from, count) == pixel).mask;
            sum = sum + hn::IfThenElseZero(hn::RebindMask(typename P::Tag(), is_here),
                                           P::load(gradient + from, count).lanes);
          }
        }
        sum.store(to + at, count);
      });
      to += channels;
      pixel = pixel + Index{1};
    };

    const Dim rows = row.end - row.begin;
    const Dim lines_left = windows_.batch * std::ssize(windows_.rows) - pooled_line - rows;
    const bool has_room =
        channels % P::kLanes == 0 || (lines_left * pooled_width >= P::kLanes &&
                                      (end - line - 1) * width * channels >= P::kLanes);
    if (halves_ && has_room) {
      for (Dim x = 0; x < width / 2; ++x) {
        gather(x, 1, 1, true);
        gather(x, 1, 1, true);
      }
      return;
    }
    for (const Span column : columns_) {
      const Dim columns = column.end - column.begin;
      // The usual cases are unrolled.
      if (!has_room || rows < 1 || rows > 2 || columns < 1 || columns > 2) {
        gather(column.begin, rows, columns, has_room);
      } else if (rows == 1) {
        columns == 1 ? gather(column.begin, 1, 1, true) : gather(column.begin, 1, 2, true);
      } else {
        columns == 1 ? gather(column.begin, 2, 1, true) : gather(column.begin, 2, 2, true);
      }
    }
  }

  Windows windows_;
  bool halves_;
  std::vector<Span> rows_, columns_;
};

std::unique_ptr<Kernel> make_max_pool(const Node& node) {
  return stage(
      node, with_form(node, channels_last),
      node.op->name == "max_pool2d" ? make_for_floats<MaxPool> : make_for_floats<MaxPoolGradient>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_max_pool);
const Registration max_pools({"max_pool2d", "max_pool2d_grad"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_max_pool)(node);
});

}  // namespace sampan::cpu
#endif
