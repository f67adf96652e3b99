#include "engine/ops/sort.h"

#include "engine/cuda/kernel.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cuda {
namespace {

constexpr int kThreads = 256;

Program program_for(std::string_view function, const Node& node) {
  return {"sort.cuh", text(function, '<', type_name(node.inputs[0].layout.dtype), '>'), kThreads};
}

class Sort : public Kernel {
 public:
  explicit Sort(const Node& node) : program_(program_for("merge_runs", node)) {
    const auto options = unpack<SortOptions>(node.attributes);
    first_.lines = lines_along(node.inputs[0].layout.shape, options.axis);
    first_.count = options.count;
    first_.flip = options.descending != 0 ? ~0UL : 0;
    first_.run = 1;
    first_.fan = kFirstFan;
    if (first_.lines.length <= kFirstFan) return;
    for (std::int64_t& entries : entries_at_) {
      entries = reserve_scratch(bytes_of<SortEntry>(node.inputs[0].layout.count()));
    }
  }

  void run(const Arguments& arguments) const override {
    MergeParameters pass = first_;
    pass.x = arguments.input<void>(0);
    pass.result = arguments.output<Index>(0);
    for (std::size_t i = 0; i == 0 || pass.from != nullptr; ++i) {
      const bool is_last = pass.run * pass.fan >= pass.lines.length;
      pass.to = is_last ? nullptr : scratch_at<SortEntry>(arguments, entries_at_[i % 2]);
      program_.launch({ceil_divide(pass.lines.count * pass.lines.length, kThreads)}, pass);
      pass.from = pass.to;
      pass.run *= std::exchange(pass.fan, kFan);
    }
  }

 private:
  static constexpr Index kFirstFan = 64;
  static constexpr Index kFan = 4;

  MergeParameters first_{};
  std::array<std::int64_t, 2> entries_at_{};
  Program program_;
};

class Search : public Kernel {
 public:
  explicit Search(const Node& node)
      : parameters_(search_parameters(node)), program_(program_for("search_sorted", node)) {}

  void run(const Arguments& arguments) const override {
    program_.launch({ceil_divide(parameters_.count, kThreads)}, bound(parameters_, arguments));
  }

 private:
  SearchParameters parameters_;
  Program program_;
};

const Registration sorts({"argsort"}, [](const Node& node) {
  return stage(node, with_common_inputs(node), make<Sort>);
});

const Registration searches({"searchsorted"}, [](const Node& node) {
  return stage(node, with_common_inputs(node), make<Search>);
});

}  // namespace
}  // namespace sampan::cuda
