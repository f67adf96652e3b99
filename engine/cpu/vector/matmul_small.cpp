// Products whose operands stay in the cores' caches, as a small network's do.
//
// The threads share out the largest matrix by its outer axis, as the optimizer does. So each core
// keeps its part of a weight and of its gradient from step to step, and they never cross over.

#include "engine/cpu/matmul.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/matmul_small.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/blocked.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {
namespace {

class SmallMatmul : public Kernel {
 public:
  explicit SmallMatmul(const Matrices& matrices)
      : matrices_(matrices),
        whole_{Range{0, matrices.left.shape[1]}, Range{0, matrices.left.shape[2]},
               Range{0, matrices.right.shape[2]}} {
    const auto [rows, depth, columns] = whole_;
    if (std::min(depth.count, columns.count) > rows.count) {
      axis_ = is_right_transposed() || depth.count < 2 * kLeastDepth ? kColumns : kDepth;
    }
    unit_ = axis_ == kColumns ? kPanel : 1;
    const Dim least = std::array{kTileRows, kLeastDepth, kPanel}[axis_];
    const Dim work = (rows.count + kTileRows) * depth.count * columns.count;
    parts_ = std::clamp<Dim>(std::min(whole_[axis_].count / least, work / kLeastWork), 1,
                             thread_count());
    sum_parts_ = axis_ == kDepth ? parts_ : 1;
    is_direct_ = sum_parts_ == 1 && columns.count % kLanes == 0;
    sum_step_ = is_direct_ ? columns.count : spaced(columns.count);
    sums_ = reserve_scratch(is_direct_ ? 0 : bytes_of<float>(sum_parts_ * rows.count * sum_step_));
    panels_ = reserve_scratch(bytes_of<float>(parts_ * kPanelFloats * kGroup / kPanel));
  }

  void run(const Arguments& arguments) const override {
    parallel_for(parts_, kGrain, [&](Dim begin, Dim end, int) {
      for (Dim part = begin; part < end; ++part) {
        const Dim count = whole_[axis_].count;
        const auto bound = [&](Dim i) {
          return std::min(round_up(count * i / parts_, unit_), count);
        };
        std::array own = whole_;
        own[axis_] = {bound(part), bound(part + 1) - bound(part)};
        add_up(arguments, part, own[kRows], own[kDepth], own[kColumns]);
        if (sum_parts_ == 1) finish(arguments, own[kRows], own[kColumns]);
      }
    });
    if (sum_parts_ == 1) return;
    parallel_for(whole_[kRows].count, sum_parts_ * sum_step_, [&](Dim begin, Dim end, int) {
      finish(arguments, {begin, end - begin}, whole_[kColumns]);
    });
  }

 private:
  enum Axis : std::uint8_t { kRows, kDepth, kColumns };

  static constexpr Dim kLeastDepth = 64;
  static constexpr Dim kLeastWork = 1 << 19;
  /// The depth and the columns of the right side that are arranged at once.
  static constexpr Dim kSlice = 128;
  static constexpr Dim kGroup = 256;
  static constexpr Dim kPanelFloats = spaced(kSlice * kPanel);
  static constexpr Dim kBlockRows = 72;

  [[nodiscard]] bool is_right_transposed() const { return !matrices_.right.is_contiguous(); }

  [[nodiscard]] float* sums_of(const Arguments& arguments, Dim part) const {
    if (is_direct_) return arguments.output<float>(0);
    return scratch_at<float>(arguments, sums_) + part * whole_[kRows].count * sum_step_;
  }

  void arrange(const float* right, Range depth, Range columns, float* panels) const {
    const auto place = [&](Dim at) { return panels + at / kPanel * kPanelFloats + at % kPanel; };
    if (is_right_transposed()) {
      const Dim step = whole_[kDepth].count;
      return for_each_pack<float>(columns.count, [&](Dim at, Dim count) SAMPAN_INLINE {
        float* to = place(at);
        read_columns(right + (columns.first + at) * step + depth.first, step, count, depth.count,
                     [&](Dim k, P value) SAMPAN_INLINE { value.store(to + k * kPanel); });
      });
    }
    const Dim step = whole_[kColumns].count;
    for (Dim k = 0; k < depth.count; ++k) {
      const float* from = right + (depth.first + k) * step + columns.first;
      for_each_pack<float>(columns.count, [&](std::size_t at, Dim count) SAMPAN_INLINE {
        P::load(from + at, count)
            .store(panels + at / kPanel * kPanelFloats + at % kPanel + k * kPanel);
      });
    }
  }

  void add_up(const Arguments& arguments, Dim part, Range rows, Range depth, Range columns) const {
    const Dim left_row = matrices_.left.strides[1];
    const Dim left_step = matrices_.left.strides[2];
    float* sums = sums_of(arguments, part % sum_parts_);
    float* panels = scratch_at<float>(arguments, panels_) + part * kPanelFloats * kGroup / kPanel;
    Ahead nothing;
    for_each_part(depth, kSlice, 1, [&](Range slice) {
      for_each_part(columns, kGroup, kPanel, [&](Range group) {
        arrange(arguments.input<float>(1), slice, group, panels);
        for_each_part(rows, kBlockRows, kTileRows, [&](Range block) {
          for (Dim at = 0; at < group.count; at += kPanel) {
            multiply({arguments.input<float>(0) + block.first * left_row + slice.first * left_step,
                      left_row, left_step, panels + at / kPanel * kPanelFloats, kPanel,
                      sums + block.first * sum_step_ + group.first + at, sum_step_, block.count,
                      slice.count, std::min(kPanel, group.count - at), slice.first > depth.first},
                     nothing);
          }
        });
      });
    });
  }

  void finish(const Arguments& arguments, Range rows, Range columns) const {
    const float* bias = arguments.input<float>(2);
    if (is_direct_ && bias == nullptr && !matrices_.relu) return;
    const Bounds<float> bounds(matrices_.relu ? Activation::Relu : Activation::None);
    const Dim parts = sum_parts_;
    const Dim part_step = whole_[kRows].count * sum_step_;
    for (Dim row = rows.first; row < rows.end(); ++row) {
      const float* from = sums_of(arguments, 0) + row * sum_step_ + columns.first;
      float* to = arguments.output<float>(0) + row * whole_[kColumns].count + columns.first;
      for_each_pack<float>(columns.count, [&](Dim at, Dim count) SAMPAN_INLINE {
        P value = P::load(from + at, count);
        for (Dim i = 1; i < parts; ++i) value = value + P::load(from + i * part_step + at, count);
        if (bias != nullptr) value = value + P::load(bias + columns.first + at, count);
        bounds.activate(value).store(to + at, count);
      });
    }
  }

  Matrices matrices_;
  std::array<Range, 3> whole_;
  Axis axis_ = kRows;
  Dim unit_, parts_;
  /// Each part of the depth has sums of its own. If `is_direct_`, the sums are the result.
  Dim sum_parts_, sum_step_;
  bool is_direct_;
  std::int64_t sums_, panels_;
};

}  // namespace

std::unique_ptr<Kernel> try_small_matmul(const Matrices& matrices) {
  const Dim rows = matrices.left.shape[1];
  const bool suits = matrices.result.shape[0] == 1 && rows >= 8 &&
                     matrices.right.shape[2] >= kLanes / 2 &&
                     rows * matrices.right.count() <= Dim{1} << 26;
  return suits ? std::make_unique<SmallMatmul>(matrices) : nullptr;
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(try_small_matmul);

std::unique_ptr<Kernel> make_small_matmul(const Node& node) {
  return HWY_DYNAMIC_DISPATCH(try_small_matmul)(Matrices(node));
}

}  // namespace sampan::cpu
#endif
