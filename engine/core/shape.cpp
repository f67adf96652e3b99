#include "engine/core/shape.h"

#include <numeric>

namespace sampan {

void check_shape(const Shape& shape) {
  constexpr Dim kMostElements = Dim{1} << 56;
  Dim count = 1;
  for (const Dim size : shape) {
    if (size < 0) fail("the shape ", shape, " has a negative size");
    if (__builtin_mul_overflow(count, std::max<Dim>(size, 1), &count) || count > kMostElements) {
      fail<MemoryError>("no memory can hold the shape ", shape);
    }
  }
}

Shape broadcast(const Shape& left, const Shape& right) {
  const bool left_is_longer = left.size() >= right.size();
  Shape result = left_is_longer ? left : right;
  const Shape& shorter = left_is_longer ? right : left;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& size = result[lead + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      fail("the shapes do not broadcast: size ", size, " meets size ", shorter[axis]);
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](Dim size, Dim target) { return size == 1 || size == target; });
}

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis ", axis, " is out of range for ", rank, " axes");
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

unsigned axis_mask(const Axes& axes, std::size_t rank) {
  unsigned mask = 0;
  for (const std::int64_t axis : axes) {
    const std::size_t index = resolve_axis(axis, rank);
    if (has_axis(mask, index)) fail("the axes ", axes, " name axis ", index, " twice");
    mask |= 1U << index;
  }
  return mask;
}

Axes all_axes(std::size_t rank) {
  Axes axes(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace sampan
