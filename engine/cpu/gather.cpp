#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cpu/vector/moves.h"
#include "engine/cpu/walk.h"
#include "engine/ops/scatter.h"

namespace sampan::cpu {
namespace {

/// Pairs each element of a tensor of values with its index and its line of a table.
class Lookup {
 public:
  Lookup(const Layout& values, Layout table, const Layout& index, std::size_t axis)
      : count(values.count()),
        size(std::exchange(table.shape[axis], 1)),
        stride(table.strides[axis]),
        walk_(values.shape, {values.strides, table.broadcast_to(values.shape).strides,
                             index.broadcast_to(values.shape).strides}) {}

  [[nodiscard]] std::int64_t value_step() const { return walk_.step(0); }
  [[nodiscard]] std::int64_t table_step() const { return walk_.step(1); }
  /// Whether neighbouring values share an index.
  [[nodiscard]] bool has_rows() const { return walk_.step(2) == 0; }

  /// Calls `visit(value, line, index, length)`, with two offsets, for each run with one index.
  template <class Visit>
  void for_each_run(const std::int64_t* indices, std::int64_t begin, std::int64_t end,
                    const Visit& visit) const {
    const std::array steps{walk_.step(0), walk_.step(1), walk_.step(2)};
    walk_.for_each_run(begin, end, [=](auto at, std::int64_t, std::int64_t length) {
      if (steps[2] == 0) {
        visit(at[0], at[1], indices[at[2]], length);
        return;
      }
      constexpr std::integral_constant<std::int64_t, 1> kOne;
      if (steps[0] == 1 && steps[1] == 0 && steps[2] == 1) {
        for (std::int64_t i = 0; i < length; ++i) visit(at[0] + i, at[1], indices[at[2] + i], kOne);
        return;
      }
      for (std::int64_t i = 0; i < length; ++i) {
        visit(at[0] + i * steps[0], at[1] + i * steps[1], indices[at[2] + i * steps[2]], kOne);
      }
    });
  }

  std::int64_t count;
  /// Of the table's axis.
  std::int64_t size;
  std::int64_t stride;

 private:
  Walk<3> walk_;
};

class Iota : public Kernel {
 public:
  explicit Iota(const Node& node) : count_(node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    auto* result = arguments.output<std::int64_t>(0);
    parallel_for(count_, 1, [&](std::int64_t begin, std::int64_t end, int) {
      std::iota(result + begin, result + end, begin);
    });
  }

 private:
  std::int64_t count_;
};

class Take : public Kernel {
 public:
  explicit Take(const Node& node)
      : dtype_(node.outputs[0].layout.dtype),
        moves_(moves_of(dtype_)),
        lookup_(node.outputs[0].layout, node.inputs[0].layout, node.inputs[1].layout,
                resolve_axis(node.attributes[0], node.inputs[0].layout.rank())),
        lowest_(node.attributes[1] != 0 ? -lookup_.size : 0) {}

  void run(const Arguments& arguments) const override {
    with_opaque(dtype_, [&]<class T>(T) {
      const auto visit = [&arguments, table = arguments.input<T>(0),
                          result = arguments.output<T>(0), lowest = lowest_, size = lookup_.size,
                          stride = lookup_.stride, step = lookup_.table_step(),
                          move = moves_.run](auto at, auto line, auto index, auto length) {
        if (index < lowest || index >= size) [[unlikely]] {
          report_fault(arguments, index);
          std::fill_n(result + at, std::int64_t{length}, T{});
          return;
        }
        const T* from = table + line + (index < 0 ? index + size : index) * stride;
        if (length == 1) {
          result[at] = *from;
        } else {
          move(from, step, result + at, 1, length);
        }
      };
      parallel_for(lookup_.count, 1, [&](std::int64_t begin, std::int64_t end, int) {
        lookup_.for_each_run(arguments.input<std::int64_t>(1), begin, end, visit);
      });
    });
  }

 private:
  DType dtype_;
  Moves moves_;
  Lookup lookup_;
  std::int64_t lowest_;
};

/// One thread gets all the values for a place, so that they always combine in the same order.
class Scatter : public Kernel {
 public:
  explicit Scatter(const Node& node)
      : table_(node.outputs[0].layout),
        moves_(moves_of(table_.dtype)),
        starts_from_zeros_(node.inputs.size() == 2),
        skips_on_fault_(node.op->is(kSkipsOnFault)),
        combine_(starts_from_zeros_ ? Combine::Add : static_cast<Combine>(node.attributes[1])),
        lookup_(node.inputs[0].layout, table_, node.inputs[1].layout, node.attributes[0]),
        index_count_(node.inputs[1].layout.count()),
        indices_(node.inputs[1].layout.shape, {node.inputs[1].layout.strides}) {
    for (std::int64_t axis = 0; axis < node.attributes[0]; ++axis) blocks_ *= table_.shape[axis];
  }

  void run(const Arguments& arguments) const override {
    if (skips_on_fault_ && arguments.fault->raised != 0) return;
    if (starts_from_zeros_) {
      parallel_for(table_.count(), 1, [&](std::int64_t begin, std::int64_t end, int) {
        const std::int64_t zero = 0;
        std::byte* first = arguments.output<std::byte>(0) + begin * size_of(table_.dtype);
        moves_.run(&zero, 0, first, 1, end - begin);
      });
    }
    if (!check(arguments)) return;
    if (combine_ == Combine::Assign) {
      with_opaque(table_.dtype,
                  [&]<class T>(T) { write<T>(arguments, [](T, T value) { return value; }); });
    } else if (table_.dtype == DType::Float32) {
      compute<float>(arguments);
    } else if (table_.dtype == DType::Float64) {
      compute<double>(arguments);
    } else {
      compute<std::int64_t, std::uint64_t>(arguments);
    }
  }

 private:
  [[nodiscard]] bool check(const Arguments& arguments) const {
    std::atomic<bool> is_sound = true;
    const auto visit = [&](auto at, std::int64_t, std::int64_t length) {
      const std::int64_t size = lookup_.size;
      const std::int64_t step = indices_.step(0);
      const std::int64_t* indices = arguments.input<std::int64_t>(1) + at[0];
      for (std::int64_t i = 0; i < length; ++i) {
        if (indices[i * step] >= -size && indices[i * step] < size) [[likely]]
          continue;
        report_fault(arguments, indices[i * step]);
        is_sound = false;
      }
    };
    parallel_for(index_count_, 1, [&](std::int64_t begin, std::int64_t end, int) {
      indices_.for_each_run(begin, end, visit);
    });
    return is_sound;
  }

  /// Integers wrap round, as their unsigned twins do.
  template <class T, class Wrapping = T>
  void compute(const Arguments& arguments) const {
    if (combine_ == Combine::Add) {
      write<Wrapping>(arguments, std::plus());
    } else if (combine_ == Combine::Multiply) {
      write<Wrapping>(arguments, std::multiplies());
    } else {
      write<T>(arguments, [is_max = combine_ == Combine::Max](T best, T value) {
        return (is_max ? value > best : value < best) || std::isnan(value) ? value : best;
      });
    }
  }

  template <class T, class Rule>
  void write(const Arguments& arguments, const Rule& rule) const {
    // The values in [begin, end) that go to the rows in [first, last).
    const auto write_part = [&](std::int64_t begin, std::int64_t end, std::int64_t first,
                                std::int64_t last) {
      const auto visit = [=, values = arguments.input<T>(0), table = arguments.output<T>(0),
                          size = lookup_.size, stride = lookup_.stride,
                          to_step = lookup_.table_step(), step = lookup_.value_step()](
                             auto at, auto line, auto index, auto length) {
        const std::int64_t row = index < 0 ? index + size : index;
        if (row < first || row >= last) return;
        T* to = table + line + row * stride;
        const T* from = values + at;
        if (length > 1 && to_step == 1 && step == 1) {
          std::transform(to, to + length, from, to, rule);
        } else if (length > 1 && to_step == 1 && step == 0) {
          std::transform(to, to + length, to,
                         [&rule, value = *from](T old) { return rule(old, value); });
        } else {
          for (std::int64_t i = 0; i < length; ++i)
            to[i * to_step] = rule(to[i * to_step], from[i * step]);
        }
      };
      lookup_.for_each_run(arguments.input<std::int64_t>(1), begin, end, visit);
    };
    if (const std::int64_t threads = thread_count(); blocks_ < threads && lookup_.has_rows()) {
      parallel_for(threads, lookup_.count / threads,
                   [&](std::int64_t begin, std::int64_t end, int) {
                     write_part(0, lookup_.count, lookup_.size * begin / threads,
                                lookup_.size * end / threads);
                   });
    } else {
      const std::int64_t block = lookup_.count / blocks_;
      parallel_for(blocks_, block, [&](std::int64_t begin, std::int64_t end, int) {
        write_part(begin * block, end * block, 0, lookup_.size);
      });
    }
  }

  Layout table_;
  Moves moves_;
  bool starts_from_zeros_;
  bool skips_on_fault_;
  Combine combine_;
  Lookup lookup_;
  std::int64_t index_count_;
  Walk<1> indices_;
  /// The places on the axes before the scatter's.
  std::int64_t blocks_ = 1;
};

Node with_wide_index(Node node) {
  Layout& index = node.inputs[1].layout;
  if (index.dtype != DType::Int64) index = index.compact(DType::Int64);
  return node;
}

const Registration iota({"iota"}, make<Iota>);
const Registration scatter({"scatter", "scatter_update"}, make<Scatter>);

const Registration take({"take_along_axis"}, [](const Node& node) {
  return stage(node, with_wide_index(node), make<Take>);
});

const Registration scatter_add({"scatter_add"}, [](const Node& node) {
  return stage(node, with_wide_index(with_form(node, widened)), make<Scatter>);
});

}  // namespace
}  // namespace sampan::cpu
