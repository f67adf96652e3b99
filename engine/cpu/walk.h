#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "engine/core/layout.h"

namespace sampan::cpu {

/// Visits operands of one shape together, in row-major order and in runs as long as their strides
/// allow.
template <std::size_t Count>
class Walk {
 public:
  using Offsets = std::array<std::int64_t, Count>;
  struct Axis {
    std::int64_t size;
    Offsets strides;
  };

  Walk(const Shape& shape, const std::array<Strides, Count>& strides) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Axis next{shape[axis], {}};
      bool continues = !axes_.empty();
      for (std::size_t i = 0; i < Count; ++i) {
        next.strides[i] = strides[i][axis];
        continues = continues && next.strides[i] == axes_.back().strides[i] * axes_.back().size;
      }
      if (continues) {
        axes_.back().size *= next.size;
      } else {
        axes_.push_back(next);
      }
    }
    if (axes_.empty()) axes_.push_back({1, {}});
  }

  /// An operand's stride within a run.
  [[nodiscard]] std::int64_t step(std::size_t operand) const { return axes_[0].strides[operand]; }
  [[nodiscard]] bool is_one_run() const { return axes_.size() == 1; }
  /// After joining those that continue each other, and innermost first.
  [[nodiscard]] std::span<const Axis> axes() const { return axes_; }

  /// Calls `visit(offsets, done, length)` for the runs that make up elements [begin, end).
  template <class Visit>
  void for_each_run(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    if (begin >= end) return;
    std::array<std::int64_t, kMaxRank> index{};
    Offsets offsets{};
    std::int64_t rest = begin;
    for (std::size_t axis = 0; rest != 0; ++axis) {
      index[axis] = rest % axes_[axis].size;
      rest /= axes_[axis].size;
      advance(offsets, axis, index[axis]);
    }
    for (std::int64_t done = 0;;) {
      const std::int64_t length = std::min(axes_[0].size - index[0], end - begin - done);
      visit(offsets, done, length);
      done += length;
      if (begin + done == end) return;
      advance(offsets, 0, -std::exchange(index[0], 0));
      for (std::size_t axis = 1;; ++axis) {
        advance(offsets, axis, 1);
        if (++index[axis] < axes_[axis].size) break;
        advance(offsets, axis, -std::exchange(index[axis], 0));
      }
    }
  }

 private:
  void advance(Offsets& offsets, std::size_t axis, std::int64_t steps) const {
    for (std::size_t i = 0; i < Count; ++i) offsets[i] += steps * axes_[axis].strides[i];
  }

  InlineVector<Axis, kMaxRank> axes_;
};

/// Elements of any type, for code that only moves them.
template <std::size_t Size>
struct [[gnu::may_alias]] Opaque {
  std::array<std::byte, Size> bytes;
};

/// Calls `body` with an `Opaque` of the type's size.
template <class Body>
void with_opaque(DType dtype, const Body& body) {
  switch (size_of(dtype)) {
    case 1:
      return body(Opaque<1>{});
    case 2:
      return body(Opaque<2>{});
    case 4:
      return body(Opaque<4>{});
    default:
      return body(Opaque<8>{});
  }
}

}  // namespace sampan::cpu
