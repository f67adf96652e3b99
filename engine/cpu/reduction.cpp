// What reductions share, and the kernel of argmax and argmin. The others are vector code.

#include "engine/cpu/reduction.h"

#include <cmath>
#include <functional>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/ops/reduce.h"

namespace sampan::cpu {
namespace {

template <class T>
class Position : public Kernel {
 public:
  explicit Position(const Node& node)
      : fold_(folds_of(node)[0]), of_largest_(node.op->name == "argmax") {}

  void run(const Arguments& arguments) const override {
    const Dim inner = fold_.inner;
    parallel_for(fold_.outer * inner, fold_.length, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t i = begin; i < end; ++i) {
        const T* values = arguments.input<T>(0) + i / inner * fold_.length * inner + i % inner;
        arguments.output<std::int64_t>(0)[i] =
            of_largest_ ? find(values, std::less_equal()) : find(values, std::greater_equal());
      }
    });
  }

 private:
  /// A new best is rare, so a branch is faster than a choice, which would wait for the one before.
  template <class Order>
  std::int64_t find(const T* values, Order is_no_better) const {
    std::int64_t position = 0;
    T best = values[0];
    for (std::int64_t i = 0; i < fold_.length; ++i) {
      const T value = values[i * fold_.inner];
      if (is_no_better(value, best)) [[likely]]
        continue;
      if (std::isnan(value)) return i;
      position = i;
      best = value;
    }
    return position;
  }

  Fold fold_;
  bool of_largest_;
};

const Registration positions({"argmax", "argmin"}, [](const Node& node) {
  const DType dtype = compute_type(node.inputs[0].layout.dtype);
  return stage(node, with_dense_input(node, dtype),
               is_floating(dtype) ? make_for_floats<Position> : make<Position<std::int64_t>>);
});

}  // namespace

std::vector<Fold> folds_of(const Node& node) {
  const Layout& input = node.inputs[0].layout;
  const Dim results = node.outputs[0].layout.count();
  if (input.count() <= results) return {{.length = input.count() / results, .inner = results}};

  const auto mask = static_cast<unsigned>(unpack<ReduceOptions>(node.attributes).axis_mask);
  std::vector<Fold> folds;
  Dim outer = 1;
  Dim inner = input.count();
  for (const std::int64_t axis : input.order()) {
    const Dim size = input.shape[axis];
    inner /= size;
    if (size == 1 || !has_axis(mask, axis)) {
      outer *= size;
    } else if (!folds.empty() && folds.back().outer == outer) {
      folds.back() = {outer, folds.back().length * size, inner};
    } else {
      folds.push_back({outer, size, inner});
    }
  }
  return folds;
}

Node with_dense_input(Node node, DType dtype) {
  node.inputs[0].layout = node.inputs[0].layout.compact(dtype);
  return node;
}

}  // namespace sampan::cpu
