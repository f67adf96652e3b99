#include "engine/cuda/copies.h"

#include <array>
#include <limits>
#include <numeric>
#include <optional>

#include "engine/core/error.h"
#include "engine/cuda/axes.h"
#include "engine/cuda/kernels/copies.h"
#include "engine/cuda/table.h"

namespace sampan::cuda {
namespace {

bool suits(const Layout& layout) {
  return is_floating(layout.dtype) && layout.dtype != DType::Float64 && layout.is_dense() &&
         layout.is_aligned() && layout.count() <= std::numeric_limits<int>::max();
}

/// Without the addresses.
std::optional<CopyEntry> entry_for(const Layout& source, const Layout& target) {
  if (source.shape != target.shape || !suits(source) || !suits(target)) return std::nullopt;
  const Layout walked = source.permuted(target.order());
  const MergedAxes axes = merge_axes(walked.shape, std::array{walked.strides});
  // The source's matrices.
  const Dim rows = axes.size() > 1 ? axes[0].size : 1;
  const Dim columns = axes.size() > 1 ? axes[1].size : 1;
  if (axes.size() > 3 ||
      (axes.size() > 1 && (axes[0].strides[0] != columns || axes[1].strides[0] != 1))) {
    return std::nullopt;
  }
  const Dim unit = std::lcm(rows * columns, Dim{CopiesCommon::kWidth});
  if (unit > CopiesCommon::kElementsPerBlock) return std::nullopt;
  const auto long_side = columns > rows ? CopyEntry::Long::Source : CopyEntry::Long::Target;
  return CopyEntry{
      .count = static_cast<unsigned>(source.count()),
      .per_block = static_cast<unsigned>(CopiesCommon::kElementsPerBlock / unit * unit),
      .matrix = Divisor::of(rows * columns),
      .longer = Divisor::of(std::max(rows, columns)),
      .shorter = static_cast<unsigned>(std::min(rows, columns)),
      .long_side = axes.size() > 1 ? long_side : CopyEntry::Long::Neither};
}

class GatheredCopies : public Kernel {
 public:
  explicit GatheredCopies(const Node& node) {
    std::vector<Index> blocks;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the planner has asked `can_gather`.
      entries_.push_back(entry_for(node.inputs[i].layout, node.outputs[i].layout).value());
      blocks.push_back(ceil_divide(Index{entries_[i].count}, Index{entries_[i].per_block}));
    }
    program_ = {"copies.cuh",
                text("gathered_copies<", type_name(node.inputs[0].layout.dtype), ", ",
                     type_name(node.outputs[0].layout.dtype), '>'),
                std::move(blocks)};
  }

  void run(const Arguments& arguments) const override {
    program_.launch([](std::size_t, std::size_t) { return CopiesCommon{}; },
                    [&](std::size_t i) {
                      CopyEntry entry = entries_[i];
                      entry.source = arguments.operands[i];
                      entry.target = arguments.output<std::byte>(i);
                      return entry;
                    });
  }

 private:
  std::vector<CopyEntry> entries_;
  TableProgram<CopiesCommon, CopyEntry> program_;
};

const Registration copies({"gathered_copies"}, make<GatheredCopies>);

}  // namespace

bool can_gather(const Node& copy) {
  return entry_for(copy.inputs[0].layout, copy.outputs[0].layout).has_value();
}

}  // namespace sampan::cuda
