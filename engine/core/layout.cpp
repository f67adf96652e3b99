#include "engine/core/layout.h"

#include <cstdlib>
#include <ostream>

namespace sampan {

Layout Layout::dense(DType dtype, const Shape& shape, const Axes& order) {
  check_shape(shape);
  Layout layout{.dtype = dtype, .shape = shape, .strides = shape};
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = stride;
    stride *= std::max<Dim>(shape[order[i]], 1);
  }
  return layout;
}

Layout Layout::contiguous(DType dtype, const Shape& shape) {
  return dense(dtype, shape, all_axes(shape.size()));
}

Layout Layout::channels_last(DType dtype, const Shape& shape) {
  Axes order = all_axes(shape.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return dense(dtype, shape, order);
}

Axes Layout::order() const {
  Axes result = all_axes(rank());
  const auto has_say = [&](std::size_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  for (std::size_t outer = 0; outer < rank(); ++outer) {
    if (!has_say(outer)) continue;
    for (std::size_t inner = outer + 1; inner < rank(); ++inner) {
      if (has_say(inner) && std::abs(strides[result[inner]]) > std::abs(strides[result[outer]])) {
        std::swap(result[outer], result[inner]);
      }
    }
  }
  return result;
}

bool Layout::same_strides(const Layout& other) const {
  if (count() == 0) return true;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

bool Layout::same_elements(const Layout& other) const {
  return dtype == other.dtype && offset == other.offset && shape == other.shape &&
         same_strides(other);
}

bool Layout::is_contiguous() const { return same_strides(contiguous(dtype, shape)); }

bool Layout::is_broadcast() const {
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return count() > 0;
  }
  return false;
}

Layout Layout::broadcast_to(const Shape& target) const {
  if (!broadcasts_to(shape, target)) fail("the shape ", shape, " does not broadcast to ", target);
  check_shape(target);
  Layout result{
      .dtype = dtype, .shape = target, .strides = Strides(target.size(), 0), .offset = offset};
  const std::size_t lead = target.size() - rank();
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[lead + axis] = strides[axis];
  }
  return result;
}

Layout Layout::permuted(const Axes& order) const {
  Layout result = *this;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result = contiguous(dtype, target);
  result.offset = offset;
  if (count() == 0) return result;

  // From the innermost axis outwards, each new axis takes its elements from a run of old axes
  // that steps evenly through memory.
  std::size_t unread = rank();
  Dim run = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = target.size(); axis-- > 0;) {
    while (run % target[axis] != 0) {
      --unread;
      if (shape[unread] == 1) continue;
      if (run == 1) {
        stride = strides[unread];
      } else if (strides[unread] != stride * run) {
        return std::nullopt;
      }
      run *= shape[unread];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return result;
}

std::ostream& operator<<(std::ostream& stream, const Layout& layout) {
  return stream << layout.dtype << ' ' << layout.shape;
}

}  // namespace sampan
