#pragma once

#include "engine/cuda/kernels/walk.h"

namespace sampan::cuda {

inline constexpr int kGatherThreads = 256;

struct IotaParameters {
  Index* result;
  Index count;
};

struct TakeParameters {
  const void* table;
  const void* index;
  void* result;
  /// By the result's vectors: the table without its axis, and the index.
  Walk<2> walk;
  /// The index alone.
  Walk<1> indices;
  /// Of the table's axis.
  Index size;
  Index stride;
  Index lowest;  ///< The least index that is allowed.
  FaultSlot fault;
};

// A scatter's index is a set of lines along the axis. The entry at `position` of a line that names
// `row` has the key `row * length + position`, so sorted keys list each row's terms in order.

/// Merges each `fan` sorted runs of a line's keys into one.
struct SortParameters {
  const Index* index;
  /// Null in the first pass, which makes the keys.
  const Index* from;
  Index* to;
  Walk<1> lines;  ///< Of the index.
  Index index_stride;
  Extent length;
  Index rows;
  Index run;  ///< A power of two, as is `fan`.
  Index fan;
  FaultSlot fault;
};

struct ScatterParameters {
  /// Keys in a chunk. One whose keys all name the same row is summed ahead, by another thread.
  static constexpr Index kChunk = 128;
  enum Operand : unsigned char { kValues, kRow, kLine, kChunkSums };

  const void* values;
  /// The sorted keys, or the index itself if its lines are short.
  const Index* lines;
  /// Null if there are none.
  void* chunk_sums;
  void* result;
  /// By the vectors that the launch writes. Only `kRow` moves along the axis.
  Walk<4> walk;
  Index length;
  Index rows;
  /// Along the axis.
  Index value_stride;
  Index index_stride;
  Index chunk_stride;
  FaultSlot fault;
};

struct WriteParameters {
  /// As the host's `Combine`.
  enum Rule : unsigned char { kAssign, kAdd, kMultiply, kMax, kMin };
  enum Operand : unsigned char { kValues, kKey, kLine, kTable };

  const void* values;
  const Index* keys;
  void* table;
  /// By the values. Only `kKey` moves along the axis.
  Walk<4> walk;
  Index length;
  Index rows;
  /// Along the axis.
  Index value_stride;
  Index table_stride;
  Rule rule;
  bool skips_on_any_fault;
  FaultSlot fault;
};

}  // namespace sampan::cuda
