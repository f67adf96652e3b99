#include "engine/cuda/kernels/gather.h"

#include <algorithm>
#include <vector>

#include "engine/cuda/axes.h"
#include "engine/cuda/kernel.h"

namespace sampan::cuda {
namespace {

Grid grid_for(Index threads) { return {ceil_divide(threads, kGatherThreads)}; }

/// The layout's strides over `shape`, but for `axis`.
Strides strides_beside(Layout layout, std::size_t axis, const Shape& shape) {
  layout.shape[axis] = 1;
  return layout.broadcast_to(shape).strides;
}

/// An integer type of the same size, for code that only moves elements.
DType word_for(DType dtype) {
  constexpr std::array kBySize{DType::UInt8, DType::Int16, DType::Int32, DType::Int64};
  return *std::ranges::find(kBySize, size_of(dtype), size_of);
}

class Iota : public Kernel {
 public:
  explicit Iota(const Node& node) : count_(node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    program_.launch(grid_for(count_), IotaParameters{arguments.output<Index>(0), count_});
  }

 private:
  Index count_;
  Program program_{"gather.cuh", "iota", kGatherThreads};
};

class Take : public Kernel {
 public:
  explicit Take(const Node& node) {
    const Layout& table = node.inputs[0].layout;
    const Layout& index = node.inputs[1].layout;
    const Layout& result = node.outputs[0].layout;
    const std::size_t axis = resolve_axis(node.attributes[0], table.rank());
    const MergedAxes axes =
        merge_axes(result.shape, std::array{strides_beside(table, axis, result.shape),
                                            index.broadcast_to(result.shape).strides});
    const Dim bytes = size_of(table.dtype);
    const bool takes_rows = axes[0].strides[1] == 0 && table.is_aligned() && result.is_aligned();
    Dim width = takes_rows ? kVectorBytes / bytes : 1;
    while (width > 1 && (!has_vectors(axes, 0, width) || table.strides[axis] % width != 0)) {
      width /= 2;
    }
    parameters_.walk = make_walk<2>(axes, width);
    parameters_.indices = make_walk<1>(merge_axes(index.shape, {&index.strides, 1}));
    parameters_.size = table.shape[axis];
    parameters_.stride = table.strides[axis];
    parameters_.lowest = node.attributes[1] != 0 ? -parameters_.size : 0;
    const DType word = word_for(table.dtype);
    program_ = Program(
        "gather.cuh",
        text("take_along_axis<", type_name(word), ", ", width, ", ", type_name(index.dtype), '>'),
        kGatherThreads);
  }

  void run(const Arguments& arguments) const override {
    TakeParameters parameters = parameters_;
    parameters.table = arguments.input<void>(0);
    parameters.index = arguments.input<void>(1);
    parameters.result = arguments.output<void>(0);
    parameters.fault = fault_slot(arguments);
    program_.launch(grid_for(parameters.walk.count), parameters);
  }

 private:
  TakeParameters parameters_{};
  Program program_;
};

/// A scatter, which may sort its index into keys.
class Sorting : public Kernel {
 protected:
  explicit Sorting(const Node& node) : axis_(node.attributes[0]), lines_(node.inputs[1].layout) {}

  /// From here on, `lines_` describes the keys.
  void prepare_sort(Dim length, Dim rows) {
    Shape shape = lines_.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == axis_ || lines_.strides[axis] == 0) shape[axis] = 1;
    }
    sort_parameters_.lines = make_walk<1>(merge_axes(shape, {&lines_.strides, 1}));
    sort_parameters_.index_stride = lines_.strides[axis_];
    sort_parameters_.length = Extent::of(length);
    sort_parameters_.rows = rows;
    Axes order = all_axes(shape.size());
    order.erase(axis_);
    order.push_back(static_cast<std::int64_t>(axis_));
    shape[axis_] = length;
    lines_ = Layout::dense(DType::Int64, shape, order);
    for (std::int64_t& keys : keys_at_) keys = reserve_scratch(lines_.bytes());
    sort_ = Program("gather.cuh", "sort_keys", kGatherThreads);
  }

  [[nodiscard]] const Index* sort(const Arguments& arguments) const {
    SortParameters pass = sort_parameters_;
    pass.index = arguments.input<Index>(1);
    pass.fault = fault_slot(arguments);
    pass.run = 1;
    for (std::size_t i = 0; i == 0 || pass.run < pass.length.size; ++i) {
      pass.to = scratch_at<Index>(arguments, keys_at_[i % 2]);
      pass.fan = i == 0 ? kFirstFan : kFan;
      sort_.launch(grid_for(lines_.count()), pass);
      pass.from = pass.to;
      pass.run *= pass.fan;
    }
    return pass.from;
  }

  [[nodiscard]] std::size_t axis() const { return axis_; }
  [[nodiscard]] const Layout& lines() const { return lines_; }

 private:
  static constexpr Dim kFirstFan = 256;
  static constexpr Dim kFan = 4;

  std::size_t axis_;
  Layout lines_;
  SortParameters sort_parameters_{};
  std::array<std::int64_t, 2> keys_at_{};
  Program sort_;
};

/// Each element of the result finds its own terms, and adds them in a fixed order. The values are
/// contiguous.
class ScatterAdd : public Sorting {
 public:
  explicit ScatterAdd(const Node& node) : Sorting(node), values_(node.inputs[0].layout) {
    const Dim length = values_.shape[axis()];
    const Dim rows = node.outputs[0].layout.shape[axis()];
    width_ = vector_width();
    parameters_.length = length;
    parameters_.rows = rows;
    parameters_.value_stride = values_.strides[axis()];
    parameters_.index_stride = lines().strides[axis()];
    const bool sorts = length > kLongestSearch;
    if (sorts) prepare_sort(length, rows);

    const Dim chunks = length < kShortestChunked ? 0 : length / ScatterParameters::kChunk;
    chunk_sums_ = Layout::contiguous(compute_type(values_.dtype), with_rows(chunks));
    parameters_.chunk_stride = chunk_sums_.strides[axis()];
    parameters_.walk = walk_over(rows);
    scatter_ = program(sorts ? "scatter_sorted" : "scatter_by_search");
    if (chunks == 0) return;
    chunk_sums_at_ = reserve_scratch(chunk_sums_.bytes());
    chunk_walk_ = walk_over(chunks);
    sum_chunks_ = program("sum_chunks");
  }

  void run(const Arguments& arguments) const override {
    ScatterParameters parameters = parameters_;
    parameters.values = arguments.input<void>(0);
    parameters.lines =
        parameters.length > kLongestSearch ? sort(arguments) : arguments.input<Index>(1);
    parameters.result = arguments.output<void>(0);
    parameters.fault = fault_slot(arguments);
    if (chunk_walk_.count != 0) {
      parameters.chunk_sums = scratch_at<void>(arguments, chunk_sums_at_);
      ScatterParameters ahead = parameters;
      ahead.walk = chunk_walk_;
      sum_chunks_.launch(grid_for(ahead.walk.count), ahead);
    }
    scatter_.launch(grid_for(parameters.walk.count), parameters);
  }

 private:
  static constexpr Dim kLongestSearch = 32;
  static constexpr Dim kShortestChunked = 4 * ScatterParameters::kChunk + 1;

  [[nodiscard]] Shape with_rows(Dim rows) const {
    Shape shape = values_.shape;
    shape[axis()] = rows;
    return shape;
  }

  /// Vectors lie along the last axes, if those come after the scatter's and share one index.
  [[nodiscard]] Dim vector_width() const {
    Dim shared = 1;
    for (std::size_t at = values_.rank() - 1; at > axis(); --at) {
      if (lines().shape[at] > 1 && lines().strides[at] != 0) break;
      shared *= values_.shape[at];
    }
    const Dim width = kVectorBytes / size_of(values_.dtype);
    return shared % width == 0 ? width : 1;
  }

  [[nodiscard]] Walk<4> walk_over(Dim rows) const {
    const Shape shape = with_rows(rows);
    Strides row(shape.size(), 0);
    row[axis()] = 1;
    const std::array strides{strides_beside(values_, axis(), shape), row,
                             strides_beside(lines(), axis(), shape),
                             strides_beside(chunk_sums_, axis(), shape)};
    return make_walk<4>(merge_axes(shape, strides), width_);
  }

  [[nodiscard]] Program program(std::string_view function) const {
    return {"gather.cuh", text(function, '<', type_name(values_.dtype), ", ", width_, '>'),
            kGatherThreads};
  }

  Layout values_;
  Layout chunk_sums_;
  Dim width_ = 1;
  ScatterParameters parameters_{};
  Walk<4> chunk_walk_{};
  std::int64_t chunk_sums_at_ = 0;
  Program sum_chunks_;
  Program scatter_;
};

class Scatter : public Sorting {
 public:
  explicit Scatter(const Node& node) : Sorting(node) {
    const Layout& values = node.inputs[0].layout;
    const Layout& table = node.outputs[0].layout;
    const Shape& shape = values.shape;
    parameters_.length = shape[axis()];
    parameters_.rows = table.shape[axis()];
    parameters_.value_stride = values.strides[axis()];
    parameters_.table_stride = table.strides[axis()];
    parameters_.rule = static_cast<WriteParameters::Rule>(node.attributes[1]);
    parameters_.skips_on_any_fault = node.op->is(kSkipsOnFault);
    prepare_sort(parameters_.length, parameters_.rows);
    Strides key(shape.size(), 0);
    key[axis()] = 1;
    const std::array strides{strides_beside(values, axis(), shape), key,
                             strides_beside(lines(), axis(), shape),
                             strides_beside(table, axis(), shape)};
    parameters_.walk = make_walk<4>(merge_axes(shape, strides));
    const bool moves = parameters_.rule == WriteParameters::kAssign;
    program_ = Program(
        "gather.cuh", text("scatter<", type_name(moves ? word_for(table.dtype) : table.dtype), '>'),
        kGatherThreads);
  }

  void run(const Arguments& arguments) const override {
    WriteParameters parameters = parameters_;
    parameters.values = arguments.input<void>(0);
    parameters.keys = sort(arguments);
    parameters.table = arguments.output<void>(0);
    parameters.fault = fault_slot(arguments);
    program_.launch(grid_for(parameters.walk.count), parameters);
  }

 private:
  WriteParameters parameters_{};
  Program program_;
};

const Registration iota({"iota"}, make<Iota>);
const Registration scatter({"scatter", "scatter_update"}, make<Scatter>);
const Registration take({"take_along_axis"}, make<Take>);

const Registration scatter_add({"scatter_add"}, [](const Node& node) {
  Node wanted = with_form(node, contiguous);
  const Layout& index = node.inputs[1].layout;
  wanted.inputs[1].layout = index.dtype == DType::Int64 ? index : index.compact(DType::Int64);
  return stage(node, wanted, make<ScatterAdd>);
});

}  // namespace
}  // namespace sampan::cuda
