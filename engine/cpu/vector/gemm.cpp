#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/gemm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

/// A line is fetched for this many terms of the sums.
constexpr Dim kTermsPerLine = 2;

/// Does the next `count` tiles of a product, and moves past them.
template <Dim Rows, Dim Packs>
HWY_NOINLINE void multiply_tiles(Product& product, Dim count, Ahead& ahead) {
  const Dim left_row = product.left_row;
  const Dim left_step = product.left_step;
  const Dim right_step = product.right_step;
  // The processor does not foresee a walk down columns, nor the jump to the next tile's rows.
  const Dim soon = left_row == 1 ? Rows - 1 + 16 * left_step : Rows * left_row;
  for (; count > 0; --count) {
    Ahead::Lines lines = ahead.take(product.depth / kTermsPerLine);
    // Two bases let every row be reached with one index register.
    const float* upper = product.left;
    const float* lower = upper + 3 * left_row;
    const float* right = product.right;
    std::array<std::array<P, Packs>, Rows> sums{};
    const auto add_term = [&]() SAMPAN_INLINE {
      std::array<P, Packs> terms{};
      HWY_UNROLL(4)
      for (Dim j = 0; j < Packs; ++j) terms[j] = P::load(right + j * kLanes);
      HWY_UNROLL(6)
      for (Dim i = 0; i < Rows; ++i) {
        const P factor = (i < 3 ? upper : lower)[i % 3 * left_row];
        HWY_UNROLL(4)
        for (Dim j = 0; j < Packs; ++j) sums[i][j] = multiply_add(factor, terms[j], sums[i][j]);
      }
      __builtin_prefetch(upper + soon);
      upper += left_step;
      lower += left_step;
      right += right_step;
    };
    Dim terms = product.depth - lines.count * kTermsPerLine;
    for (; lines.count > 0; --lines.count, lines.start += lines.step) {
      fetch(lines.start);
      HWY_UNROLL(4)
      for (Dim k = 0; k < kTermsPerLine; ++k) add_term();
    }
    for (; terms > 0; --terms) add_term();

    float* result = product.result;
    const Dim step = product.result_step;
    const auto store = [&](bool adds) SAMPAN_INLINE {
      HWY_UNROLL(6)
      for (Dim i = 0; i < Rows; ++i, result += step) {
        HWY_UNROLL(4)
        for (Dim j = 0; j < Packs; ++j) {
          float* to = result + j * kLanes;
          (adds ? sums[i][j] + P::load(to) : sums[i][j]).store(to);
        }
      }
    };
    product.adds ? store(true) : store(false);
    product.result = result;
    product.left += Rows * left_row;
  }
}

template <Dim... Index>
constexpr auto list_tiles(std::integer_sequence<Dim, Index...>) {
  return std::array{&multiply_tiles<Index % kTileRows + 1, Index / kTileRows + 1>...};
}

constexpr auto kTiles = list_tiles(std::make_integer_sequence<Dim, kTileRows * kPanelPacks>());

}  // namespace

void Ahead::add(const float* start, Dim floats, Dim rows, Dim step) {
  if (first_ == end_) first_ = end_ = 0;
  if (end_ == regions_.size() || floats * rows <= 0) return;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (rows == 1 || step == floats) {
    regions_[end_++] = {{address, kLine, ceil_divide(4 * floats * rows, kLine)}};
  } else if (const Dim lines = ceil_divide(4 * floats, kLine); lines >= 8) {
    regions_[end_++] = {{address, kLine, lines}, rows - 1, 4 * step};
  } else {
    regions_[end_++] = {{address, 4 * step, rows}, lines - 1, kLine};
  }
}

void multiply(Product product, Ahead& ahead) {
  const auto* tiles = &kTiles[(ceil_divide(product.columns, kLanes) - 1) * kTileRows];
  const Dim whole = product.rows / kTileRows;
  Dim rest = product.rows % kTileRows;
  // With fewer than four rows, the sums would wait for one another.
  const bool borrows = whole > 0 && rest > 0 && rest < 4;
  tiles[kTileRows - 1](product, whole - borrows, ahead);
  if (borrows) tiles[3](product, 1, ahead);
  if (borrows) rest += kTileRows - 4;
  if (rest > 0) tiles[rest - 1](product, 1, ahead);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
