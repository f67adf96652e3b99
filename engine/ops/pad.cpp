#include "engine/ops/pad.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

/// A part of the border, and the elements that it repeats.
struct Strip {
  Tensor border;
  Tensor source;
};

/// The views of a padded tensor.
class Frame {
 public:
  /// Attributes: the mode, then the elements added before each axis.
  Frame(Tensor whole, const Shape& inner, const Attributes& attributes)
      : whole_(std::move(whole)), inner_(inner), attributes_(attributes) {}

  /// Without the borders of the axes from `first` on.
  [[nodiscard]] Tensor interior(std::size_t first = 0) const {
    Tensor view = whole_;
    for (const std::int64_t axis : all_axes(inner_.size()) | std::views::drop(first)) {
      if (inner_[axis] == whole_.size(axis)) continue;
      view = slice(view, axis, attributes_[axis + 1], attributes_[axis + 1] + inner_[axis]);
    }
    return view;
  }

  /// Each source lies in the interior or in earlier borders.
  [[nodiscard]] std::vector<Strip> strips() const {
    std::vector<Strip> strips;
    const auto mode = static_cast<PadMode>(attributes_[0]);
    if (mode == PadMode::Constant || whole_.count() == 0) return strips;
    for (const std::int64_t axis : all_axes(inner_.size())) {
      if (inner_[axis] == whole_.size(axis)) continue;
      const Tensor view = interior(axis + 1);
      const Dim start = attributes_[axis + 1];
      add_end(strips, view, axis, start + inner_[axis]);
      const Dim size = view.size(axis);
      add_end(strips, slice(view, axis, -1, -size - 1, -1), axis, size - start);
    }
    return strips;
  }

 private:
  /// The strips from `edge`, where the interior ends, to the end of the axis.
  void add_end(std::vector<Strip>& strips, const Tensor& view, std::int64_t axis, Dim edge) const {
    const auto mode = static_cast<PadMode>(attributes_[0]);
    const Dim size = view.size(axis);
    const Dim start = edge - inner_[axis];
    while (edge < size) {
      const Dim width =
          mode == PadMode::Circular ? std::min(size - edge, edge - start) : size - edge;
      Tensor source;
      if (mode == PadMode::Circular) {
        source = slice(view, axis, start, start + width);
      } else if (mode == PadMode::Reflect) {
        source = slice(view, axis, edge - 2, edge - 2 - width - size, -1);
      } else {
        source = slice(view, axis, edge - 1, edge);
      }
      strips.push_back({slice(view, axis, edge, edge + width), source});
      edge += width;
    }
  }

  Tensor whole_;
  Shape inner_;
  Attributes attributes_;
};

void gradient_of_pad(GradientContext& context) {
  context.give(0, [&] {
    const bool is_constant = static_cast<PadMode>(context.attributes()[0]) == PadMode::Constant;
    const Frame frame(is_constant ? context.gradient() : clone(context.gradient()),
                      context.layout(0).shape, context.attributes());
    const std::vector<Strip> strips = frame.strips();
    for (const auto& [border, source] : strips | std::views::reverse) {
      assign(source, source + sum_to(border, source.shape()));
    }
    return frame.interior();
  });
}

Shape padded_shape(const Tensor& x, const Shape& before, const Shape& after, PadMode mode) {
  Shape shape = x.shape();
  if (before.size() != x.rank() || after.size() != x.rank()) fail("each axis needs two amounts");
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    check_shape({before[axis]});
    check_shape({after[axis]});
    const Dim most = std::max(before[axis], after[axis]);
    if (most > 0 && mode != PadMode::Constant &&
        shape[axis] <= (mode == PadMode::Reflect ? most : 0)) {
      fail("axis ", axis, " is too short to give ", most, " more elements in this mode");
    }
    shape[axis] += before[axis] + after[axis];
  }
  check_shape(shape);
  return shape;
}

}  // namespace

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, PadMode mode,
           const Value& value) {
  const OnDevice beside(x.device());
  Attributes attributes{std::span<const std::int64_t>(before)};
  attributes.insert(0, static_cast<std::int64_t>(mode));
  Tensor result = as_op("pad", {"x"}, {&x, 1}, [&] {
    const Shape shape = padded_shape(x, before, after, mode);
    const NoGradients no_gradients;
    Tensor whole =
        copy(broadcast_to(value.operand(x.dtype()), shape), x.dtype(), x.layout().order());
    const Frame frame(whole, x.shape(), attributes);
    assign(frame.interior(), x);
    for (const auto& [border, source] : frame.strips()) assign(border, source);
    return whole;
  });
  if (wants_history({&x, 1})) {
    static const Op& history =
        *new Op{.name = "pad", .inputs = {"x"}, .gradient_rule = gradient_of_pad};
    record_history(history, {&x, 1}, {&result, 1}, attributes);
  }
  return result;
}

}  // namespace sampan
