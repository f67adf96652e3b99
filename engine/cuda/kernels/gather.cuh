#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/gather.h"

namespace sampan::cuda {

inline void iota(const IotaParameters& parameters) {
  if (thread_in_grid() < parameters.count) parameters.result[thread_in_grid()] = thread_in_grid();
}

/// `rows` for an index that is out of range.
inline Index row_of(Index index, Index rows) {
  if (index < -rows || index >= rows) return rows;
  return index < 0 ? index + rows : index;
}

/// The thread that raises the flag looks for an earlier bad index, so that the error is the same
/// each time. It gives up before that would take long.
template <class Integer>
void report_bad_index(const TakeParameters& take, Index index) {
  constexpr Index kMostLooks = 1 << 20;
  if (!report_fault(take.fault, index)) return;
  for (Index i = 0; i < take.indices.count && i < kMostLooks; ++i) {
    const Index earlier = static_cast<const Integer*>(take.index)[take.indices.at(i).of[0]];
    if (earlier >= take.lowest && earlier < take.size) continue;
    take.fault.words[2] = earlier;
    return;
  }
}

/// `T` only needs the size of the table's type.
template <class T, int Width, class Integer>
void take_along_axis(const TakeParameters& take) {
  const Index position = thread_in_grid();
  if (position >= take.walk.count) return;
  const auto offsets = take.walk.at(position);
  const Index index = static_cast<const Integer*>(take.index)[offsets.of[1]];
  const Index row = row_of(index, take.size);
  Vector<T, Width> values{};
  if (index >= take.lowest && index < take.size) {
    values = load<Width>(static_cast<const T*>(take.table) + offsets.of[0] + row * take.stride);
  } else {
    report_bad_index<Integer>(take, index);
  }
  store(static_cast<T*>(take.result) + position * Width, values);
}

/// The first place in [begin, end) whose key is not less.
inline Index lower_bound(const Index* keys, Index begin, Index end, Index key) {
  while (begin < end) {
    const Index middle = (begin + end) >> 1;
    if (keys[middle] < key) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

/// No two keys of a line are equal, so each goes to the number of smaller ones in its group.
inline void sort_keys(const SortParameters& sort) {
  const Index length = sort.length.size;
  const Index line = sort.length.divide(thread_in_grid());
  if (line >= sort.lines.count) return;
  const Index position = thread_in_grid() - line * length;
  const Index group = sort.run * sort.fan;
  const Index begin = position & -group;
  const Index end = begin + group < length ? begin + group : length;
  Index key = 0;
  Index place = begin;
  if (sort.from == nullptr) {
    const Index* index = sort.index + sort.lines.at(line).of[0];
    const auto key_at = [&](Index at) {
      return row_of(index[at * sort.index_stride], sort.rows) * length + at;
    };
    key = key_at(position);
    if (key >= sort.rows * length) report_fault(sort.fault, index[position * sort.index_stride]);
#pragma unroll 8
    for (Index other = begin; other < end; ++other) place += key_at(other) < key ? 1 : 0;
  } else {
    const Index* keys = sort.from + line * length;
    key = keys[position];
    for (Index run = begin; run < end; run += sort.run) {
      const Index stop = run + sort.run < end ? run + sort.run : end;
      place +=
          (position >= run && position < stop ? position : lower_bound(keys, run, stop, key)) - run;
    }
  }
  sort.to[line * length + place] = key;
}

/// One thread's vector of a scatter's sums.
template <class T, int Width>
struct Scatter {
  using Parameters = ScatterParameters;
  using Sums = Vector<Compute<T>, Width>;

  explicit Scatter(const Parameters& scatter) : scatter(scatter) {
    const auto offsets = scatter.walk.at(thread_in_grid());
    values = static_cast<const T*>(scatter.values) + offsets.of[Parameters::kValues];
    line = scatter.lines + offsets.of[Parameters::kLine];
    row = offsets.of[Parameters::kRow];
    chunk_sums = offsets.of[Parameters::kChunkSums];
  }

  void add(const Sums& more) {
#pragma unroll
    for (int i = 0; i < Width; ++i) sums[i] += more[i];
  }

  void add_value(Index position) {
    add(convert_all<Compute<T>>(load<Width>(values + position * scatter.value_stride)));
  }

  /// The keys in [begin, end), which all name `named`.
  void add_keys(Index begin, Index end, Index named) {
#pragma unroll 4
    for (Index at = begin; at < end; ++at) add_value(line[at] - named * scatter.length);
  }

  template <class To>
  void write(void* to) const {
    store(static_cast<To*>(to) + thread_in_grid() * Width, convert_all<To>(sums));
  }

  const Parameters& scatter;
  const T* values;
  const Index* line;
  Index row;
  Index chunk_sums;
  Sums sums{};
};

/// For short lines, which need no sorting.
template <class T, int Width>
void scatter_by_search(const ScatterParameters& scatter) {
  if (thread_in_grid() >= scatter.walk.count) return;
  Scatter<T, Width> own(scatter);
#pragma unroll 4
  for (Index at = 0; at < scatter.length; ++at) {
    const Index index = own.line[at * scatter.index_stride];
    const Index row = row_of(index, scatter.rows);
    if (row == own.row) own.add_value(at);
    if (row == scatter.rows) report_fault(scatter.fault, index);
  }
  own.template write<T>(scatter.result);
}

/// Its rows are chunks.
template <class T, int Width>
void sum_chunks(const ScatterParameters& scatter) {
  if (thread_in_grid() >= scatter.walk.count) return;
  Scatter<T, Width> own(scatter);
  const Index begin = own.row * ScatterParameters::kChunk;
  const Index end = begin + ScatterParameters::kChunk;
  const Index named = own.line[begin] / scatter.length;
  if (own.line[end - 1] >= (named + 1) * scatter.length) return;
  own.add_keys(begin, end, named);
  own.template write<Compute<T>>(scatter.chunk_sums);
}

template <class T, int Width>
void scatter_sorted(const ScatterParameters& scatter) {
  constexpr Index kChunk = ScatterParameters::kChunk;
  if (thread_in_grid() >= scatter.walk.count) return;
  Scatter<T, Width> own(scatter);
  const Index length = scatter.length;
  const Index next_row = (own.row + 1) * length;
  Index begin = lower_bound(own.line, 0, length, own.row * length);
  const bool is_named = begin < length && own.line[begin] < next_row;
  const Index end = is_named ? lower_bound(own.line, begin + 1, length, next_row) : begin;
  const Index first_chunk = (begin + kChunk - 1) / kChunk;
  if (scatter.chunk_sums != nullptr && first_chunk < end / kChunk) {
    own.add_keys(begin, first_chunk * kChunk, own.row);
    const auto* sums = static_cast<const Compute<T>*>(scatter.chunk_sums) + own.chunk_sums;
#pragma unroll 4
    for (Index chunk = first_chunk; chunk < end / kChunk; ++chunk) {
      own.add(load<Width>(sums + chunk * scatter.chunk_stride));
    }
    begin = end / kChunk * kChunk;
  }
  own.add_keys(begin, end, own.row);
  own.template write<T>(scatter.result);
}

template <class T>
T combine(WriteParameters::Rule rule, T total, T value) {
  if (rule == WriteParameters::kAdd) return total + value;
  if (rule == WriteParameters::kMultiply) return total * value;
  const bool wins = rule == WriteParameters::kMax ? value > total : value < total;
  return wins || value != value ? value : total;
}

/// A thread for each key. The one with a row's last key writes that row.
template <class T>
void scatter(const WriteParameters& write) {
  using Parameters = WriteParameters;
  if (thread_in_grid() >= write.walk.count) return;
  const FaultSlot& fault = write.fault;
  if (fault.words[0] != 0 && (write.skips_on_any_fault || fault.words[1] == fault.origin)) return;
  const auto offsets = write.walk.at(thread_in_grid());
  const Index* keys = write.keys + offsets.of[Parameters::kLine];
  const Index last = offsets.of[Parameters::kKey];
  const Index row = keys[last] / write.length;
  const Index first_key = row * write.length;
  if (row == write.rows) return;
  if (last + 1 < write.length && keys[last + 1] < first_key + write.length) return;
  const T* values = static_cast<const T*>(write.values) + offsets.of[Parameters::kValues];
  const auto value_at = [&](Index at) {
    return values[(keys[at] - first_key) * write.value_stride];
  };
  T& place =
      static_cast<T*>(write.table)[offsets.of[Parameters::kTable] + row * write.table_stride];
  if (write.rule == Parameters::kAssign) {
    place = value_at(last);
    return;
  }
  T total = place;
  for (Index at = lower_bound(keys, 0, last, first_key); at <= last; ++at) {
    total = combine(write.rule, total, value_at(at));
  }
  place = total;
}

}  // namespace sampan::cuda
