#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/table.h"

namespace sampan::cuda {

/// A program that takes a `Table`, and is launched as often as its tensors need.
template <class Common, class Entry>
class TableProgram {
 public:
  TableProgram() = default;
  /// `blocks` has a count for each tensor.
  TableProgram(std::string_view header, std::string_view function, std::vector<Index> blocks)
      : blocks_(std::move(blocks)) {
    if (!blocks_.empty()) program_ = Program(header, function, kTableThreads, {}, 2);
  }

  /// `entry(tensor)` describes a tensor, and `common(first, end)` a launch for a range of them.
  template <class MakeCommon, class MakeEntry>
  void launch(const MakeCommon& common, const MakeEntry& entry) const {
    constexpr std::size_t kCapacity = Table<Common, Entry>::kCapacity;
    for (std::size_t first = 0; first < blocks_.size(); first += kCapacity) {
      const std::size_t end = std::min(blocks_.size(), first + kCapacity);
      Table<Common, Entry> table{.common = common(first, end)};
      Index blocks = 0;
      for (std::size_t tensor = first; tensor < end; ++tensor) {
        table.entries[table.count] = entry(tensor);
        table.first_blocks[++table.count] = blocks += blocks_[tensor];
      }
      program_.launch({blocks}, table);
    }
  }

 private:
  std::vector<Index> blocks_;
  Program program_;
};

}  // namespace sampan::cuda
