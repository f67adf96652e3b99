#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cpu/walk.h"

namespace sampan::cpu {
namespace {

/// Pairs each element of a contiguous tensor with the place in a table that its index selects.
class Lookup {
 public:
  Lookup(const Layout& dense, const Layout& table, const Layout& index, std::int64_t axis)
      : Lookup(dense.shape, table, index, resolve_axis(axis, table.rank())) {}

  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Calls `visit(element, place, step, length)` for each run. `place` is empty for a bad index.
  template <class Visit>
  void for_each_run(const Arguments& arguments, std::int64_t begin, std::int64_t end,
                    const Visit& visit) const {
    const auto* indices = arguments.input<std::int64_t>(1);
    walk_.for_each_run(begin, end, [&](auto offsets, std::int64_t done, std::int64_t length) {
      const std::int64_t run = walk_.step(1) == 0 ? length : 1;
      for (std::int64_t i = 0; i < length; i += run) {
        const std::int64_t index = indices[offsets[1] + i * walk_.step(1)];
        std::optional<std::int64_t> place;
        if (index >= -size_ && index < size_) {
          place = offsets[0] + i * walk_.step(0) + (index < 0 ? index + size_ : index) * stride_;
        } else {
          report_fault(arguments, index);
        }
        visit(begin + done + i, place, walk_.step(0), run);
      }
    });
  }

 private:
  Lookup(const Shape& shape, const Layout& table, const Layout& index, std::size_t axis)
      : count_(element_count(shape)),
        size_(table.shape[axis]),
        stride_(table.strides[axis]),
        walk_(shape, {without_axis(table, axis).broadcast_to(shape).strides,
                      index.broadcast_to(shape).strides}) {}

  static Layout without_axis(Layout layout, std::size_t axis) {
    layout.shape[axis] = 1;
    return layout;
  }

  std::int64_t count_;
  std::int64_t size_;
  std::int64_t stride_;
  Walk<2> walk_;
};

class Take : public Kernel {
 public:
  explicit Take(const Node& node)
      : dtype_(node.outputs[0].layout.dtype),
        lookup_(node.outputs[0].layout, node.inputs[0].layout, node.inputs[1].layout,
                node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    with_opaque(dtype_, [&]<class T>(T zero) {
      const T* table = arguments.input<T>(0);
      T* result = arguments.output<T>(0);
      parallel_for(lookup_.count(), 1, [&](std::int64_t begin, std::int64_t end, int) {
        lookup_.for_each_run(arguments, begin, end, [&](auto at, auto place, auto step, auto run) {
          copy_run(place ? table + *place : &zero, place ? step : 0, result + at, 1, run);
        });
      });
    });
  }

 private:
  DType dtype_;
  Lookup lookup_;
};

/// On one thread, so that repeated indices always add up in the same order.
template <class T>
class ScatterAdd : public Kernel {
 public:
  explicit ScatterAdd(const Node& node)
      : count_(node.outputs[0].layout.count()),
        lookup_(node.inputs[0].layout, node.outputs[0].layout, node.inputs[1].layout,
                node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    const T* values = arguments.input<T>(0);
    T* table = arguments.output<T>(0);
    std::fill_n(table, count_, T{0});
    lookup_.for_each_run(arguments, 0, lookup_.count(),
                         [&](auto at, auto place, auto step, auto run) {
                           for (std::int64_t i = 0; place && i < run; ++i)
                             table[*place + i * step] += values[at + i];
                         });
  }

 private:
  std::int64_t count_;
  Lookup lookup_;
};

Node with_wide_index(Node node) {
  Layout& index = node.inputs[1].layout;
  if (index.dtype != DType::Int64) index = index.compact(DType::Int64);
  return node;
}

const Registration take({"take_along_axis"}, [](const Node& node) {
  return stage(node, with_wide_index(node), make<Take>);
});

const Registration scatter_add({"scatter_add"}, [](const Node& node) {
  return stage(node, with_wide_index(with_form(node, contiguous)), make_for_floats<ScatterAdd>);
});

}  // namespace
}  // namespace sampan::cpu
