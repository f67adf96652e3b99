#include "engine/cpu/copy.h"

#include <cstdlib>

#include "engine/cpu/threads.h"
#include "engine/cpu/vector/moves.h"
#include "engine/cpu/walk.h"

namespace sampan::cpu {
namespace {

using Axis = Walk<2>::Axis;

/// Copies run by run.
class RunCopy : public Kernel {
 public:
  RunCopy(const Layout& to, const Walk<2>& walk)
      : moves_(moves_of(to.dtype)), size_(size_of(to.dtype)), count_(to.count()), walk_(walk) {}

  void run(const Arguments& arguments) const override {
    parallel_for(count_, 1, [&](Dim begin, Dim end, int) {
      walk_.for_each_run(begin, end, [&](auto at, Dim /*done*/, Dim length) {
        moves_.run(arguments.operands[0] + at[0] * size_, walk_.step(0),
                   arguments.operands[1] + at[1] * size_, walk_.step(1), length);
      });
    });
  }

 private:
  Moves moves_;
  Dim size_;
  Dim count_;
  Walk<2> walk_;
};

/// Transposes blocks of the plane in which the target's neighbours lie along `columns`, and the
/// source's along `rows`.
class TurningCopy : public Kernel {
 public:
  TurningCopy(const Layout& to, const Axis& rows, const Axis& columns, const Walk<2>& planes)
      : moves_(moves_of(to.dtype)),
        size_(size_of(to.dtype)),
        rows_(rows),
        columns_(columns),
        plane_count_(to.count() / (rows.size * columns.size)),
        planes_(planes) {}

  void run(const Arguments& arguments) const override {
    const Dim blocks = ceil_divide(rows_.size, kRows);
    const Dim cost = std::min(kRows, rows_.size) * columns_.size;
    parallel_for(plane_count_ * blocks, cost, [&](Dim begin, Dim end, int) {
      for (Dim task = begin; task < end; ++task) {
        const Dim row = task % blocks * kRows;
        planes_.for_each_run(task / blocks, task / blocks + 1, [&](auto at, Dim, Dim) {
          moves_.turn(arguments.operands[0] + (at[0] + row) * size_, columns_.strides[0],
                      arguments.operands[1] + (at[1] + row * rows_.strides[1]) * size_,
                      rows_.strides[1], std::min(kRows, rows_.size - row), columns_.size);
        });
      }
    });
  }

 private:
  static constexpr Dim kRows = 64;

  Moves moves_;
  Dim size_;
  Axis rows_;
  Axis columns_;
  Dim plane_count_;
  Walk<2> planes_;
};

}  // namespace

std::unique_ptr<Kernel> make_plain_copy(const Layout& from, const Layout& to) {
  const Axes order = to.order();
  const Layout target = to.permuted(order);
  const Walk<2> walk(target.shape,
                     {from.broadcast_to(to.shape).permuted(order).strides, target.strides});
  const std::span<const Axis> axes = walk.axes();
  const auto rows = std::ranges::find(axes, 1, [](const Axis& axis) { return axis.strides[0]; });
  if (std::abs(walk.step(0)) <= 1 || walk.step(1) != 1 || rows == axes.end()) {
    return std::make_unique<RunCopy>(to, walk);
  }
  Shape shape;
  std::array<Strides, 2> strides;
  for (const Axis& axis : axes.subspan(1)) {
    if (&axis == &*rows) continue;
    shape.insert(0, axis.size);
    for (std::size_t i = 0; i < 2; ++i) strides[i].insert(0, axis.strides[i]);
  }
  return std::make_unique<TurningCopy>(to, *rows, axes[0], Walk<2>(shape, strides));
}

}  // namespace sampan::cpu
