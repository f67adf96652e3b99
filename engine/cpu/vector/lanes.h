// Packs of float32 whose lanes come from different rows, which is how weights are rearranged.

#if defined(SAMPAN_VECTOR_LANES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_LANES_H
#undef SAMPAN_VECTOR_LANES_H
#else
#define SAMPAN_VECTOR_LANES_H
#endif

#include <utility>

#include "engine/core/shape.h"
#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

using P = Pack<float>;
inline constexpr Dim kLanes = P::kLanes;

HWY_INLINE P multiply_add(P a, P b, P c) { return hn::MulAdd(a.lanes, b.lanes, c.lanes); }

/// A distance between rows of this many floats at which they do not meet in the cache's sets.
constexpr Dim spaced(Dim floats) { return round_up(floats, 16) | 16; }

/// Transposes the four by four floats in each block of 128 bits.
HWY_INLINE std::array<P, 4> transpose_blocks(const std::array<P, 4>& rows) {
  const P::Tag tag;
  const hn::Repartition<double, P::Tag> wide;
  std::array<P, 4> columns{};
  for (std::size_t half = 0; half < 2; ++half) {
    const auto pairs = [&](std::size_t row) SAMPAN_INLINE {
      const auto a = rows[row].lanes;
      const auto b = rows[row + 1].lanes;
      return hn::BitCast(
          wide, half == 0 ? hn::InterleaveLower(tag, a, b) : hn::InterleaveUpper(tag, a, b));
    };
    columns[2 * half] = hn::BitCast(tag, hn::InterleaveLower(wide, pairs(0), pairs(2)));
    columns[2 * half + 1] = hn::BitCast(tag, hn::InterleaveUpper(wide, pairs(0), pairs(2)));
  }
  return columns;
}

inline constexpr std::make_integer_sequence<int, kLanes / 4 - 1> kLaterBlocks;

template <int... Block>
HWY_INLINE P load_blocks(const float* from, [[maybe_unused]] Dim step,
                         std::integer_sequence<int, Block...>) {
  const hn::Full128<float> block;
  auto lanes = hn::ResizeBitCast(P::Tag(), hn::LoadU(block, from));
  ((lanes = hn::InsertBlock<Block + 1>(lanes, hn::LoadU(block, from + (Block + 1) * step))), ...);
  return lanes;
}

template <int... Block>
HWY_INLINE void store_blocks(P value, float* to, Dim step, std::integer_sequence<int, Block...>) {
  (hn::StoreU(hn::ExtractBlock<Block>(value.lanes), hn::Full128<float>(), to + Block * step), ...);
}

/// Calls `take(column, pack)` for each column of up to `kLanes` rows, for some of them twice. The
/// lanes past `rows` are zero.
template <class Take>
HWY_INLINE void read_columns(const float* from, Dim row_step, Dim rows, Dim columns,
                             const Take& take) {
  if (rows < kLanes || columns < 4) {
    for (Dim column = 0; column < columns; ++column) {
      std::array<float, kLanes> values{};
      for (Dim i = 0; i < std::min(rows, kLanes); ++i) values[i] = from[i * row_step + column];
      take(column, P::load(values.data()));
    }
    return;
  }
  const auto take_four = [&](Dim first) SAMPAN_INLINE {
    std::array<P, 4> blocks{};
    for (Dim i = 0; i < 4; ++i) {
      blocks[i] = load_blocks(from + i * row_step + first, 4 * row_step, kLaterBlocks);
    }
    blocks = transpose_blocks(blocks);
    for (Dim i = 0; i < 4; ++i) take(first + i, blocks[i]);
  };
  for (Dim first = 0; first + 4 <= columns; first += 4) take_four(first);
  if (columns % 4 != 0) take_four(columns - 4);
}

/// The reverse: stores or adds the pack `give(column)` as each column of up to `kLanes` rows.
template <class Give>
HWY_INLINE void write_columns(float* to, Dim row_step, Dim rows, Dim columns, bool adds,
                              const Give& give) {
  Dim column = 0;
  for (; rows >= kLanes && column + 4 <= columns; column += 4) {
    const std::array<P, 4> blocks =
        transpose_blocks({give(column), give(column + 1), give(column + 2), give(column + 3)});
    for (Dim i = 0; i < 4; ++i) {
      float* place = to + i * row_step + column;
      store_blocks(adds ? blocks[i] + load_blocks(place, 4 * row_step, kLaterBlocks) : blocks[i],
                   place, 4 * row_step, std::make_integer_sequence<int, kLanes / 4>());
    }
  }
  for (; column < columns; ++column) {
    std::array<float, kLanes> values;
    give(column).store(values.data());
    for (Dim i = 0; i < std::min(rows, kLanes); ++i) {
      const Dim place = i * row_step + column;
      to[place] = adds ? to[place] + values[i] : values[i];
    }
  }
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
