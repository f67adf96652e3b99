#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/sort.h"

namespace sampan::cuda {

inline bool comes_before(const SortEntry& a, const SortEntry& b) {
  return a.key < b.key || (a.key == b.key && a.position < b.position);
}

/// A thread for each entry, which goes to the number of earlier ones in its group.
template <class T>
void merge_runs(const MergeParameters& merge) {
  const Index length = merge.lines.length;
  const Index line = thread_in_grid() / length;
  const Index at = thread_in_grid() - line * length;
  if (line >= merge.lines.count || (at & (merge.run - 1)) >= merge.count) return;
  const Index begin = at & -(merge.run * merge.fan);
  const Index end = min(begin + merge.run * merge.fan, length);
  const T* x = static_cast<const T*>(merge.x) + merge.lines.start(line);
  const auto entry_at = [&](Index i) -> SortEntry {
    if (merge.from != nullptr) return merge.from[line * length + i];
    return {order_key(x[i * merge.lines.stride]) ^ merge.flip, i};
  };
  const SortEntry own = entry_at(at);
  Index place = 0;
  for (Index run = begin; run < end && place < merge.count; run += merge.run) {
    Index first = run;
    for (Index left = min(min(merge.run, merge.count), end - run); left > 0; left /= 2) {
      if (comes_before(entry_at(first + left / 2), own)) first += left - left / 2;
    }
    place += first - run;
  }
  if (place >= merge.count) return;
  if (merge.to != nullptr) {
    merge.to[line * length + begin + place] = own;
  } else {
    merge.result[merge.lines.start(line, merge.count) + place * merge.lines.stride] = own.position;
  }
}

template <class T>
void search_sorted(const SearchParameters& parameters) {
  if (thread_in_grid() < parameters.count) parameters.search<T>(thread_in_grid());
}

}  // namespace sampan::cuda
