#include "engine/ops/view.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"
#include "engine/ops/gather.h"
#include "engine/ops/reduce.h"

namespace sampan {
namespace {

Shape as_shape(const Attributes& attributes) {
  return Shape(std::span<const std::int64_t>(attributes));
}

Attributes as_attributes(const Shape& shape) {
  return Attributes(std::span<const std::int64_t>(shape));
}

Dim count_without_zeros(const Shape& shape) {
  Dim count = 1;
  for (const Dim size : shape) count *= std::max<Dim>(size, 1);
  return count;
}

// Each of these gives the shape that its op regroups the elements into.

Shape reshaped(const Shape& input, const Attributes& attributes) {
  const Shape asked = as_shape(attributes);
  Shape shape = asked;
  Dim* inferred = nullptr;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && axis < input.size()) {
      shape[axis] = input[axis];
    } else if (shape[axis] == -1) {
      if (inferred != nullptr) fail("the shape ", asked, " has more than one -1");
      inferred = &shape[axis];
      *inferred = 1;
    }
  }
  check_shape(shape);
  if (inferred != nullptr) {
    *inferred = element_count(shape) != 0 ? element_count(input) / element_count(shape)
                                          : count_without_zeros(input) / count_without_zeros(shape);
  }
  if (element_count(shape) == element_count(input)) return shape;
  // An empty input can only stay empty, so there a zero may be meant literally.
  if (inferred == nullptr && element_count(asked) == element_count(input)) return asked;
  fail(element_count(input), " elements do not make the shape ", asked);
}

Shape flattened(const Shape& input, const Attributes& attributes) {
  Shape shape = input.empty() ? Shape{1} : input;
  const std::size_t first = resolve_axis(attributes[0], shape.size());
  const std::size_t last = resolve_axis(attributes[1], shape.size());
  if (first > last) fail("the first axis, ", first, ", comes after the last, ", last);
  for (std::size_t axis = last; axis > first; --axis) {
    shape[first] *= shape[axis];
    shape.erase(axis);
  }
  return shape;
}

Shape squeezed(const Shape& input, const Attributes& attributes) {
  const unsigned mask = axis_mask(as_shape(attributes), input.size());
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!has_axis(mask, axis) || input[axis] != 1) shape.push_back(input[axis]);
  }
  return shape;
}

Shape unsqueezed(const Shape& input, const Attributes& attributes) {
  Shape shape = input;
  shape.insert(resolve_axis(attributes[0], input.size() + 1), 1);
  return shape;
}

using Regrouping = Shape (*)(const Shape&, const Attributes&);

template <Regrouping NewShape>
const Op& define_regrouping(std::string_view name) noexcept {
  return define({
      .name = name,
      .inputs = {"x"},
      .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
        const auto layout = inputs[0].layout().reshaped(NewShape(inputs[0].shape(), attributes));
        if (!layout) fail("the elements must be copied first");
        return {*layout};
      },
      .gradient_rule =
          [](GradientContext& context) {
            const Layout& input = context.layout(0);
            context.give(0, [&] {
              return input.count() == 0 ? zeros_like(input)
                                        : reshape(context.gradient(), input.shape);
            });
          },
      .traits = kView,
  });
}

const Op& reshape_op = define_regrouping<reshaped>("reshape");
const Op& flatten_op = define_regrouping<flattened>("flatten");
const Op& squeeze_op = define_regrouping<squeezed>("squeeze");
const Op& unsqueeze_op = define_regrouping<unsqueezed>("unsqueeze");

Tensor regroup(const Op& op, Regrouping new_shape, const Tensor& x, const Attributes& attributes) {
  const bool is_view = as_op(op.name, {"x"}, {&x, 1}, [&] {
    return x.layout().reshaped(new_shape(x.shape(), attributes)).has_value();
  });
  return apply(op, {is_view ? x : contiguous(x)}, attributes)[0];
}

const Op& transpose_op = define({
    .name = "transpose",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const std::size_t rank = inputs[0].rank();
      Axes order = as_shape(attributes);
      if (order.size() != rank) fail("the order ", order, " must list all ", rank, " axes");
      axis_mask(order, rank);
      for (std::int64_t& axis : order) axis = static_cast<std::int64_t>(resolve_axis(axis, rank));
      return {inputs[0].layout().permuted(order)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Axes order = as_shape(context.attributes());
          Axes inverse = order;
          for (const std::int64_t axis : all_axes(order.size())) {
            inverse[resolve_axis(order[axis], order.size())] = axis;
          }
          context.give(0, [&] { return transpose(context.gradient(), inverse); });
        },
    .traits = kView,
});

const Op& broadcast_op = define({
    .name = "broadcast_to",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Shape& input = inputs[0].shape();
      Shape shape = as_shape(attributes);
      for (std::size_t back = 1; back <= std::min(shape.size(), input.size()); ++back) {
        Dim& size = shape[shape.size() - back];
        if (size == -1) size = input[input.size() - back];
      }
      return {inputs[0].layout().broadcast_to(shape)};
    },
    .gradient_rule =
        [](GradientContext& context) { context.give(0, [&] { return context.gradient(); }); },
    .traits = kView,
});

/// The gradient of an op that picks elements: zeros, with the gradient where the op looked.
template <const Op* const& Picker>
void scatter_gradient(GradientContext& context) {
  context.give(0, [&] {
    // A slice of a whole axis, in either direction, is its own inverse.
    if (context.gradient().shape() == context.layout(0).shape) {
      return apply(*Picker, {context.gradient()}, context.attributes())[0];
    }
    Tensor gradient = zeros_like(context.layout(0));
    assign(apply(*Picker, {gradient}, context.attributes())[0], context.gradient());
    return gradient;
  });
}

/// Attributes: axis, start, stop, step.
const Op* const slice_op = &define({
    .name = "slice",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      Layout layout = inputs[0].layout();
      const std::size_t axis = resolve_axis(attributes[0], layout.rank());
      const Dim size = layout.shape[axis];
      if (attributes[3] == 0) fail("the step cannot be zero");
      const Dim step = std::clamp(attributes[3], -size - 1, size + 1);
      const Dim lowest = step > 0 ? 0 : -1;
      const auto clip = [&](std::int64_t bound) {
        return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
      };
      const Dim start = clip(attributes[1]);
      const Dim length = (clip(attributes[2]) - start) * (step > 0 ? 1 : -1);
      layout.shape[axis] = ceil_divide(std::max<Dim>(length, 0), std::abs(step));
      if (layout.count() > 0) layout.offset += start * layout.strides[axis];
      if (layout.shape[axis] > 1) layout.strides[axis] *= step;
      return {layout};
    },
    .gradient_rule = scatter_gradient<slice_op>,
    .traits = kView,
});

/// Attributes: axis, index.
const Op* const select_op = &define({
    .name = "select",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      Layout layout = inputs[0].layout();
      const std::size_t axis = resolve_axis(attributes[0], layout.rank());
      const Dim size = layout.shape[axis];
      const std::int64_t index = attributes[1];
      if (index < -size || index >= size) {
        fail<IndexError>("index ", index, " is out of range for axis ", axis, " of size ", size);
      }
      if (layout.count() > 0) {
        layout.offset += (index < 0 ? index + size : index) * layout.strides[axis];
      }
      layout.shape.erase(axis);
      layout.strides.erase(axis);
      return {layout};
    },
    .gradient_rule = scatter_gradient<select_op>,
    .traits = kView,
});

const Op& strided_view_op = define({
    .name = "strided_view",
    .inputs = {"base"},
    .shape_rule = [](Tensors, const Attributes& attributes) -> ResultLayouts {
      return {unpack_layout(attributes)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            StorageImage image(context.layout(0));
            image.receive(unpack_layout(context.attributes()), context.gradient());
            return image.view(context.layout(0));
          });
        },
    .traits = kView,
});

/// Only history has this op. Attributes: the axis, and the number of pieces.
const Op& split_history() {
  static const Op& history =
      *new Op{.name = "split",
              .inputs = {"x"},
              .gradient_rule =
                  [](GradientContext& context) {
                    const std::int64_t axis = context.attributes()[0];
                    std::vector<Tensor> parts;
                    for (std::int64_t i = 0; i < context.attributes()[1]; ++i) {
                      const Tensor& part = context.gradient(i);
                      parts.push_back(part.rank() < context.layout(0).rank() ? unsqueeze(part, axis)
                                                                             : part);
                    }
                    context.give(0, [&] { return concat(parts, axis); });
                  },
              .differentiable_results = std::numeric_limits<std::size_t>::max()};
  return history;
}

std::vector<Tensor> with_one_history(std::vector<Tensor> pieces, const Tensor& x,
                                     std::int64_t axis) {
  if (wants_history({&x, 1}))
    record_history(split_history(), {&x, 1}, pieces, {axis, std::ssize(pieces)});
  return pieces;
}

}  // namespace

std::vector<Tensor> split(const Tensor& x, std::int64_t axis, const std::vector<Dim>& sizes) {
  std::vector<Tensor> pieces;
  pieces.reserve(sizes.size());
  Dim start = 0;
  for (const Dim size : sizes) {
    pieces.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  return with_one_history(std::move(pieces), x, axis);
}

std::vector<Tensor> unbind(const Tensor& x, std::int64_t axis) {
  std::vector<Tensor> pieces(as_op("unbind", {"x"}, {&x, 1}, [&] { return x.size(axis); }));
  for (Dim i = 0; i < std::ssize(pieces); ++i) pieces[i] = select(x, axis, i);
  return with_one_history(std::move(pieces), x, axis);
}

Tensor restride(const Tensor& x, const Shape& shape, const Strides& strides, std::int64_t offset) {
  check_shape(shape);
  if (element_count(shape) == 0) offset = 0;
  return strided_view(x, {x.dtype(), shape, strides, x.layout().offset + offset});
}

bool may_overlap(const Layout& layout) {
  if (layout.count() == 0) return false;
  const Axes order = layout.order();
  std::int64_t reach = 0;
  for (std::size_t i = order.size(); i-- > 0;) {
    const Dim size = layout.shape[order[i]];
    const std::int64_t stride = std::abs(layout.strides[order[i]]);
    if (size > 1 && stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return regroup(reshape_op, reshaped, x, as_attributes(shape));
}

Tensor flatten(const Tensor& x, std::int64_t first, std::int64_t last) {
  return regroup(flatten_op, flattened, x, {first, last});
}

Tensor transpose(const Tensor& x, const Axes& order) {
  return apply(transpose_op, {x}, as_attributes(order))[0];
}

Tensor swap_axes(const Tensor& x, std::int64_t first, std::int64_t second) {
  Axes order = all_axes(x.rank());
  std::swap(order[resolve_axis(first, x.rank())], order[resolve_axis(second, x.rank())]);
  return transpose(x, order);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  return apply(squeeze_op, {x}, as_attributes(axes))[0];
}

Tensor unsqueeze(const Tensor& x, std::int64_t axis) { return apply(unsqueeze_op, {x}, {axis})[0]; }

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return apply(broadcast_op, {x}, as_attributes(shape))[0];
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
             std::int64_t step) {
  return apply(*slice_op, {x}, {axis, start, stop, step})[0];
}

Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index) {
  return apply(*select_op, {x}, {axis, index})[0];
}

Tensor strided_view(const Tensor& base, const Layout& layout) {
  return apply(strided_view_op, {base}, pack_layout(layout))[0];
}

Attributes pack_layout(const Layout& layout) {
  Attributes attributes{static_cast<std::int64_t>(layout.dtype), layout.offset};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    attributes.push_back(layout.shape[axis]);
    attributes.push_back(layout.strides[axis]);
  }
  return attributes;
}

Layout unpack_layout(const Attributes& attributes) {
  Layout layout{.dtype = static_cast<DType>(attributes[0]), .offset = attributes[1]};
  for (std::size_t i = 2; i < attributes.size(); i += 2) {
    layout.shape.push_back(attributes[i]);
    layout.strides.push_back(attributes[i + 1]);
  }
  return layout;
}

StorageImage::StorageImage(const Layout& base) : start_(base.offset) {
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < base.rank() && base.count() > 0; ++axis) {
    const std::int64_t reach = (base.shape[axis] - 1) * base.strides[axis];
    start_ += std::min<std::int64_t>(reach, 0);
    length += std::abs(reach);
  }
  zeros_ = full({length}, 0, base.dtype);
}

Tensor StorageImage::view(Layout layout) const {
  layout.offset -= start_;
  return strided_view(zeros_, layout);
}

void StorageImage::receive(Layout layout, const Tensor& gradient) {
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] > 1) layout.shape[axis] = 1;
  }
  const Tensor summed = sum_to(gradient, layout.shape);
  if (!may_overlap(layout)) {
    assign(view(layout), summed);
    return;
  }
  const Tensor places =
      restride(iota(zeros_.count()), layout.shape, layout.strides, layout.offset - start_);
  zeros_ = scatter_add(flatten(summed), flatten(places), 0, zeros_.count());
}

}  // namespace sampan
