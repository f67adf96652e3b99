#include "engine/ops/regions.h"

#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {
namespace {

/// The weights of one bin along one axis, from the first that is not zero to the last.
template <class T>
struct Weights {
  const T* all;
  Dim start = 0;
  Dim stop;

  Weights(const T* table, Dim index, Dim size) : all(table + index * size), stop(size) {
    while (start < stop && all[start] == 0) ++start;
    while (start < stop && all[stop - 1] == 0) --stop;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Dim at = start; at < stop; ++at) {
      if (all[at] != 0) visit(at, all[at]);
    }
  }
};

/// `Result` is T for the sums, and an integer for the places of the largest.
template <class T, class Result>
class Pool : public Kernel {
 public:
  explicit Pool(const Node& node) : sizes_(node.inputs[0].layout, node.inputs[1].layout) {}

  void run(const Arguments& arguments) const override {
    const Dim cost = sizes_.across * (4 * sizes_.channels + sizes_.width);
    parallel_for(sizes_.regions * sizes_.down, cost, [&](Dim begin, Dim end, int) {
      for (Dim strip = begin; strip < end; ++strip) {
        const Weights rows(arguments.input<T>(2), strip, sizes_.height);
        for (Dim across = 0; across < sizes_.across; ++across) {
          const Dim index = strip / sizes_.down * sizes_.across + across;
          pool(arguments, strip * sizes_.across + across, rows,
               Weights(arguments.input<T>(3), index, sizes_.width));
        }
      }
    });
  }

 private:
  static constexpr bool kSums = std::is_same_v<T, Result>;

  void pool(const Arguments& arguments, Dim bin, const Weights<T>& rows,
            const Weights<T>& columns) const {
    const Dim channels = sizes_.channels;
    Result* result = arguments.output<Result>(0) + bin * channels;
    std::fill_n(result, channels, static_cast<Result>(kSums ? 0 : -1));
    const Dim owner = arguments.input<Dim>(1)[bin];
    if (owner < 0 || owner >= sizes_.images) {
      report_fault(arguments, owner);
      return;
    }
    rows.for_each([&](Dim y, T row_weight) {
      columns.for_each([&](Dim x, T column_weight) {
        take_in(arguments.input<T>(0), (owner * sizes_.height + y) * sizes_.width + x,
                row_weight * column_weight, result);
      });
    });
  }

  void take_in(const T* images, Dim pixel, [[maybe_unused]] T weight, Result* result) const {
    const Dim channels = sizes_.channels;
    for (Dim c = 0; c < channels; ++c) {
      const T value = images[pixel * channels + c];
      if constexpr (kSums) {
        result[c] += weight * value;
      } else if (result[c] < 0 || value > images[result[c] * channels + c] || std::isnan(value)) {
        result[c] = pixel;
      }
    }
  }

  RegionSizes sizes_;
};

template <class T>
using Sum = Pool<T, T>;
template <class T>
using Argmax = Pool<T, Dim>;

/// A thread owns one row of every image, so each pixel adds its bins up in one order.
template <class T>
class Spread : public Kernel {
 public:
  explicit Spread(const Node& node) : sizes_(node.outputs[0].layout, node.inputs[1].layout) {}

  void run(const Arguments& arguments) const override {
    T* images = arguments.output<T>(0);
    const Dim row_size = sizes_.images * sizes_.width * sizes_.channels;
    std::fill_n(images, sizes_.height * row_size, T{0});
    parallel_for(sizes_.height, row_size, [&](Dim begin, Dim end, int) {
      for (Dim strip = 0; strip < sizes_.regions * sizes_.down; ++strip) {
        Weights rows(arguments.input<T>(2), strip, sizes_.height);
        rows.start = std::max(rows.start, begin);
        rows.stop = std::min(rows.stop, end);
        for (Dim across = 0; rows.start < rows.stop && across < sizes_.across; ++across) {
          const Dim index = strip / sizes_.down * sizes_.across + across;
          spread(arguments, strip * sizes_.across + across, rows,
                 Weights(arguments.input<T>(3), index, sizes_.width));
        }
      }
    });
  }

 private:
  void spread(const Arguments& arguments, Dim bin, const Weights<T>& rows,
              const Weights<T>& columns) const {
    const Dim channels = sizes_.channels;
    const T* values = arguments.input<T>(0) + bin * channels;
    const Dim owner = arguments.input<Dim>(1)[bin];
    if (owner < 0 || owner >= sizes_.images) return;
    rows.for_each([&](Dim y, T row_weight) {
      columns.for_each([&](Dim x, T column_weight) {
        T* pixel =
            arguments.output<T>(0) + ((owner * sizes_.height + y) * sizes_.width + x) * channels;
        for (Dim c = 0; c < channels; ++c) pixel[c] += row_weight * column_weight * values[c];
      });
    });
  }

  RegionSizes sizes_;
};

template <template <class> class Concrete>
std::unique_ptr<Kernel> make_staged(const Node& node) {
  const Node wanted = with_form(node, [](const Layout& layout) {
    return layout.rank() == 4 ? channels_last(layout) : contiguous(layout);
  });
  return stage(node, wanted, make_for_floats<Concrete>);
}

const Registration sums({"region_sum"}, make_staged<Sum>);
const Registration places({"region_argmax"}, make_staged<Argmax>);
const Registration spreads({"region_spread"}, make_staged<Spread>);

}  // namespace
}  // namespace sampan::cpu
