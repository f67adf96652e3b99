// The one matrix product in float32, on operands that are in the cache.

#if defined(SAMPAN_VECTOR_GEMM_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_GEMM_H
#undef SAMPAN_VECTOR_GEMM_H
#else
#define SAMPAN_VECTOR_GEMM_H
#endif

#include "engine/cpu/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// The sums of this many rows and packs fill three quarters of the registers.
inline constexpr Dim kTileRows = 6;
inline constexpr Dim kPanelPacks = HWY_REGISTERS / 8;
inline constexpr Dim kPanel = kPanelPacks * kLanes;

inline constexpr Dim kLine = 64;

/// Asks for a line to be brought into the second-level cache. Any address will do.
HWY_INLINE void fetch(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

/// Memory that will be needed soon. Products fetch it a little at a time while they compute.
class Ahead {
 public:
  /// Adds `rows` pieces of `floats` each. What does not fit is left to the processor.
  void add(const float* start, Dim floats, Dim rows = 1, Dim step = 0);

  struct Lines {
    std::uintptr_t start = 0;
    Dim step = 0;
    Dim count = 0;
  };
  /// Takes up to `count` lines off the front.
  HWY_INLINE Lines take(Dim count) {
    if (first_ == end_) return {};
    auto& [lines, repeats, jump, done] = regions_[first_];
    const Lines taken{lines.start + done * lines.step, lines.step,
                      std::min(count, lines.count - done)};
    done += taken.count;
    if (done == lines.count) {
      done = 0;
      lines.start += jump;
      if (repeats-- == 0) ++first_;
    }
    return taken;
  }

 private:
  struct Region {
    Lines lines;
    /// There are this many more sets of such lines, each `jump` bytes after the last.
    Dim repeats = 0;
    Dim jump = 0;
    Dim done = 0;
  };
  std::array<Region, 4> regions_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

struct Product {
  /// Element (i, k) is `left[i * left_row + k * left_step]`.
  const float* left;
  Dim left_row, left_step;
  const float* right;
  Dim right_step;
  float* result;
  Dim result_step;
  Dim rows, depth, columns;
  bool adds = false;
};

/// Multiplies into at most `kPanel` columns. It reads and writes whole packs of them.
void multiply(Product product, Ahead& ahead);

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
