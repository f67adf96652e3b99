// Every reduction is one launch, whatever its axes and strides.

#include "engine/cuda/kernels/reduce.h"

#include <algorithm>
#include <bit>

#include "engine/cuda/axes.h"
#include "engine/cuda/kernel.h"

namespace sampan::cuda {
namespace {

constexpr Dim kThreads = ReduceParameters::kThreads;
/// Terms are shared among blocks until there are so many for each multiprocessor.
constexpr Dim kBlocksPerMultiprocessor = 4;
/// For fewer terms to a thread, another block costs more than it saves.
constexpr Dim kTermsPerThread = 16;

Dim power_of_two_for(Dim count, Dim most) {
  return std::min(most, static_cast<Dim>(std::bit_ceil(static_cast<std::uint64_t>(count))));
}

bool finds_position(const Node& node) { return node.op->name.starts_with("arg"); }

std::string rule_of(const Node& node) {
  const std::string_view name = node.op->name;
  const auto input = type_name(node.inputs[0].layout.dtype);
  if (name == "sum" || name == "mean") {
    return text("Sum<", input, ", ", type_name(node.outputs[0].layout.dtype), '>');
  }
  return text(finds_position(node) ? "Position<" : "Extreme<", input, ", ",
              name.ends_with("max") ? "true" : "false", '>');
}

/// How many neighbours a thread would load at once, if the axes allow.
Dim widest_vector(const Node& node) {
  const auto is_aligned = [](const Operand& operand) { return operand.layout.is_aligned(); };
  if (finds_position(node) || !std::ranges::all_of(node.inputs, is_aligned) ||
      !std::ranges::all_of(std::span(node.outputs).subspan(1), is_aligned)) {
    return 1;
  }
  const DType dtype = node.inputs[0].layout.dtype;
  // An integer's state takes two registers.
  return std::min<Dim>(kVectorBytes / size_of(dtype), is_floating(dtype) ? 8 : 4);
}

class Reduce : public Kernel {
 public:
  explicit Reduce(const Node& node) : masks_(node.inputs.size() > 1) {
    const Layout& input = node.inputs[0].layout;
    const Layout& output = node.outputs[0].layout;
    const Axes order = input.order();
    const std::array strides{input.permuted(order).strides, output.permuted(order).strides};
    const Shape kept_shape = output.permuted(order).shape;
    Shape terms_shape = input.permuted(order).shape;
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
      if (kept_shape[axis] != 1) terms_shape[axis] = 1;
    }
    const MergedAxes kept = merge_axes(kept_shape, strides);
    const MergedAxes terms = merge_axes(terms_shape, std::span(strides).first(1));

    const auto pace = [](const MergedAxes& axes) { return std::abs(axes[0].strides[0]); };
    const bool is_along = pace(kept) == 0 || (pace(terms) != 0 && pace(terms) < pace(kept));
    const MergedAxes& inner = is_along ? terms : kept;
    const MergedAxes& outer = is_along ? kept : terms;
    Dim width = widest_vector(node);
    if (!has_vectors(inner, 0, width) || !has_aligned_rows(outer, 0, width) ||
        pace(outer) % width != 0) {
      width = 1;
    }
    const Dim results = is_along ? 1 : width;
    parameters_.output_step = kept[0].strides[1];
    parameters_.kept = make_walk<2>(kept, results);
    parameters_.terms = make_walk<1>(terms, width / results);
    parameters_.divisor = node.op->name == "mean" ? element_count(terms_shape) : 1;
    parameters_.lanes_are_inner = is_along;
    share_out(width);

    if (grid_.y > 1) {
      const Dim state_bytes = finds_position(node) ? 16 : size_of(compute_type(output.dtype));
      reserve_scratch(grid_.x * grid_.y * parameters_.columns * results * state_bytes);
    }
    program_ = Program("reduce.cuh",
                       text("reduce<", rule_of(node), ", ", type_name(input.dtype), ", ", width,
                            ", ", results, ", ", masks_ ? "true" : "false", '>'),
                       kThreads, {}, masks_ ? 2 : kBlocksPerMultiprocessor);
  }

  void run(const Arguments& arguments) const override {
    ReduceParameters parameters = parameters_;
    parameters.input = arguments.input<void>(0);
    parameters.output = arguments.output<void>(0);
    if (masks_) {
      parameters.activated = arguments.input<void>(1);
      parameters.masked = arguments.output<void>(1);
    }
    if (grid_.y > 1) {
      parameters.partials = arguments.scratch;
      parameters.counters = borrow_counters(grid_.x);
    }
    program_.launch(grid_, parameters);
  }

 private:
  void share_out(Dim width) {
    const Dim columns = parameters_.kept.count;
    const Dim terms = parameters_.terms.count;
    // Columns that lie side by side are read a line of the cache at a time.
    const Dim fewest_columns =
        parameters_.lanes_are_inner ? 1 : power_of_two_for(columns, width == 1 ? 32 : 8);
    const Dim lanes = power_of_two_for(ceil_divide(terms, 4), kThreads / fewest_columns);
    parameters_.lanes = lanes;
    parameters_.columns = kThreads / lanes;
    grid_.x = ceil_divide(columns, parameters_.columns);
    const Dim room = kBlocksPerMultiprocessor * context().properties.multiprocessors / grid_.x;
    grid_.y = std::max<Dim>(1, std::min(room, ceil_divide(terms, lanes * kTermsPerThread)));
  }

  bool masks_;
  ReduceParameters parameters_{};
  Grid grid_;
  Program program_;
};

const Registration reductions({"sum", "mean", "max", "min", "argmax", "argmin"}, make<Reduce>);

}  // namespace
}  // namespace sampan::cuda
