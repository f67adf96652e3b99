#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/gemm.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>

#include "engine/cpu/vector/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

constexpr Dim kLine = 64;
/// A line is fetched for this many terms of the sums.
constexpr Dim kTermsPerLine = 2;

template <Dim Rows, Dim Packs>
HWY_NOINLINE void multiply_tile(const Product& product, Ahead::Lines lines) {
  const float* left = product.left;
  const float* right = product.right;
  const Dim left_row = product.left_row;
  const Dim left_step = product.left_step;
  const Dim right_step = product.right_step;
  std::array<std::array<P, Packs>, Rows> sums{};
  const auto add_term = [&]() SAMPAN_INLINE {
    std::array<P, Packs> terms{};
    HWY_UNROLL(4)
    for (Dim j = 0; j < Packs; ++j) terms[j] = P::load(right + j * kLanes);
    HWY_UNROLL(6)
    for (Dim i = 0; i < Rows; ++i) {
      const P factor = left[i * left_row];
      HWY_UNROLL(4)
      for (Dim j = 0; j < Packs; ++j) sums[i][j] = multiply_add(factor, terms[j], sums[i][j]);
    }
    left += left_step;
    right += right_step;
  };
  for (Dim line = 0; line < lines.count; ++line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(lines.start), 0, 2);
    lines.start += lines.step;
    HWY_UNROLL(4)
    for (Dim k = 0; k < kTermsPerLine; ++k) add_term();
  }
  HWY_UNROLL(2)
  for (Dim k = product.depth - lines.count * kTermsPerLine; k > 0; --k) add_term();

  float* const result = product.result;
  const Dim step = product.result_step;
  const auto store = [&](bool adds) SAMPAN_INLINE {
    HWY_UNROLL(6)
    for (Dim i = 0; i < Rows; ++i) {
      HWY_UNROLL(4)
      for (Dim j = 0; j < Packs; ++j) {
        float* to = result + i * step + j * kLanes;
        (adds ? sums[i][j] + P::load(to) : sums[i][j]).store(to);
      }
    }
  };
  product.adds ? store(true) : store(false);
}

template <Dim... Index>
constexpr auto list_tiles(std::integer_sequence<Dim, Index...>) {
  return std::array{&multiply_tile<Index % kTileRows + 1, Index / kTileRows + 1>...};
}

constexpr auto kTiles = list_tiles(std::make_integer_sequence<Dim, kTileRows * kPanelPacks>());

}  // namespace

void Ahead::add(const float* start, Dim floats, Dim rows, Dim step) {
  if (first_ == end_) first_ = end_ = 0;
  if (end_ == regions_.size() || floats * rows <= 0) return;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (rows == 1 || step == floats) {
    regions_[end_++] = {{address, kLine, ceil_divide(4 * floats * rows, kLine)}};
  } else {
    regions_[end_++] = {{address, 4 * step, rows}, ceil_divide(4 * floats, kLine) - 1};
  }
}

Ahead::Lines Ahead::take(Dim count) {
  if (first_ == end_) return {};
  auto& [lines, columns, done] = regions_[first_];
  const Lines taken{lines.start + done * lines.step, lines.step,
                    std::min(count, lines.count - done)};
  done += taken.count;
  if (done == lines.count) {
    done = 0;
    lines.start += kLine;
    if (columns-- == 0) ++first_;
  }
  return taken;
}

void multiply(Product product, Ahead& ahead) {
  const auto* tiles = &kTiles[(ceil_divide(product.columns, kLanes) - 1) * kTileRows];
  for (Dim left = product.rows; left > 0;) {
    // With fewer than four rows, the sums would wait for one another.
    const Dim rows = left > kTileRows && left < kTileRows + 4 ? 4 : std::min(left, kTileRows);
    tiles[rows - 1](product, ahead.take(product.depth / kTermsPerLine));
    product.left += rows * product.left_row;
    product.result += rows * product.result_step;
    left -= rows;
  }
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
