#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

/// Launches a program that takes a `Table` as often as its tensors need. `entry(tensor)` describes
/// a tensor, and `common(first, end)` a launch for a range of them.
template <class Common, class Entry, class MakeCommon, class MakeEntry>
void launch_tables(const Program& program, const std::vector<Index>& block_counts,
                   const MakeCommon& common, const MakeEntry& entry) {
  constexpr std::size_t kCapacity = Table<Common, Entry>::kCapacity;
  for (std::size_t first = 0; first < block_counts.size(); first += kCapacity) {
    const std::size_t end = std::min(block_counts.size(), first + kCapacity);
    Table<Common, Entry> table{.common = common(first, end)};
    Index blocks = 0;
    for (std::size_t tensor = first; tensor < end; ++tensor) {
      table.entries[table.count] = entry(tensor);
      table.first_blocks[++table.count] = blocks += block_counts[tensor];
    }
    program.launch({blocks}, table);
  }
}

/// Such a program for tensors whose sizes are known when it is prepared.
template <class Common, class Entry>
class TableProgram {
 public:
  TableProgram() = default;
  /// `blocks` has a count for each tensor.
  TableProgram(std::string_view header, std::string_view function, std::vector<Index> blocks)
      : blocks_(std::move(blocks)) {
    if (!blocks_.empty()) program_ = Program(header, function, kTableThreads, {}, 2);
  }

  template <class MakeCommon, class MakeEntry>
  void launch(const MakeCommon& common, const MakeEntry& entry) const {
    launch_tables<Common, Entry>(program_, blocks_, common, entry);
  }

 private:
  std::vector<Index> blocks_;
  Program program_;
};

}  // namespace sampan::cuda
