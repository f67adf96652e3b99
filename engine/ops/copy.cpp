#include "engine/ops/copy.h"

#include <algorithm>

#include "engine/ops/apply.h"
#include "engine/ops/view.h"

namespace sampan {
namespace {

/// Attributes: the result's type, then its memory order.
const Op& copy_op = define({
    .name = "copy",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Axes order(std::span<const std::int64_t>(attributes).subspan(1));
      return {Layout::dense(static_cast<DType>(attributes[0]), inputs[0].shape(), order)};
    },
    .gradient_rule =
        [](GradientContext& context) { context.give(0, [&] { return context.gradient(); }); },
    .traits = kElementwise,
});

/// Its kernel has the value as input and the target as output. Its history has the target's base
/// as a second input and as the result, and the target's layout as attributes.
const Op& assign_op = define({
    .name = "assign",
    .inputs = {"value", "target"},
    .gradient_rule =
        [](GradientContext& context) {
          const StorageImage image(context.layout(1));
          assign(image.view(context.layout(1)), context.gradient());
          const Tensor written = image.view(unpack_layout(context.attributes()));
          context.give(0, [&] { return clone(written); });
          context.give(1, [&] {
            assign(written, 0);
            return image.view(context.layout(1));
          });
        },
    .traits = kElementwise,
});

const Op& concat_op = define({
    .name = "concat",
    .inputs = {"first", "second", "third", "fourth"},
    .shape_rule = [](Tensors parts, const Attributes& attributes) -> ResultLayouts {
      if (parts.empty()) fail("there is nothing to join");
      const std::size_t axis = resolve_axis(attributes[0], parts[0].rank());
      Shape shape = parts[0].shape();
      DType dtype = parts[0].dtype();
      for (const Tensor& part : parts.subspan(1)) {
        Shape others = part.shape();
        if (others.size() == shape.size()) others[axis] = shape[axis];
        if (others != shape) {
          fail("the shape ", part.shape(), " differs from the first outside axis ", axis);
        }
        shape[axis] += part.shape()[axis];
        check_shape(shape);
        dtype = promote(dtype, part.dtype());
      }
      // A part with one channel, or an expanded one, says little of where the channels lie.
      const Tensor& largest = *std::ranges::max_element(parts, {}, [](const Tensor& part) {
        return part.layout().is_broadcast() ? 0 : part.count();
      });
      return {Layout::dense(dtype, shape, largest.layout().order())};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const std::int64_t axis = context.attributes()[0];
          Dim start = 0;
          for (std::size_t i = 0; i < context.input_count(); ++i) {
            const Shape& shape = context.layout(i).shape;
            const Dim stop = start + shape[resolve_axis(axis, shape.size())];
            context.give(i, [&] { return slice(context.gradient(), axis, start, stop); });
            start = stop;
          }
        },
});

void check_assignment(const Tensor& target, const Tensor& base, const Tensor& value, bool tracked) {
  if (!broadcasts_to(value.shape(), target.shape())) {
    fail("the value does not broadcast to the target");
  }
  if (may_overlap(target.layout()) || (tracked && may_overlap(base.layout()))) {
    fail("the target repeats elements, as an expanded tensor does; write to a clone");
  }
  if (tracked && requires_gradient(base) && is_leaf(base)) {
    fail("a leaf that needs a gradient cannot be changed in place, except under no_grad");
  }
}

}  // namespace

Tensor copy(const Tensor& x, DType dtype, const Axes& order) {
  Attributes attributes{std::span<const std::int64_t>(order)};
  attributes.insert(0, static_cast<std::int64_t>(dtype));
  return apply(copy_op, {x}, attributes)[0];
}

Tensor clone(const Tensor& x) { return copy(x, x.dtype(), x.layout().order()); }

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : copy(x, dtype, x.layout().order());
}

Tensor contiguous(const Tensor& x) {
  return x.layout().is_contiguous() ? x : copy(x, x.dtype(), all_axes(x.rank()));
}

Tensor to_device(const Tensor& x, Device device) {
  if (x.device() == device || x.storage()->is_scalar) return x;
  static const Op& history =
      *new Op{.name = "to_device", .inputs = {"x"}, .gradient_rule = [](GradientContext& context) {
                const auto source = static_cast<Device>(context.attributes()[0]);
                context.give(0, [&] { return to_device(context.gradient(), source); });
              }};
  const Tensor moved = transfer(x, device);
  if (is_floating(x.dtype()) && wants_history({&x, 1})) {
    record_history(history, {&x, 1}, {&moved, 1}, {static_cast<std::int64_t>(x.device())});
  }
  return moved;
}

Tensor reinterpret(const Tensor& x, DType dtype, const Shape& shape) {
  const Tensor bytes = copy(x.detach(), x.dtype(), all_axes(x.rank()));
  const Layout layout = Layout::contiguous(dtype, shape);
  if (layout.bytes() != bytes.layout().bytes()) fail("view: the sizes in bytes differ");
  return {bytes.storage(), layout};
}

Tensor full(const Shape& shape, const Value& value, DType dtype) {
  return as_op("full", {}, {}, [&] {
    return copy(broadcast_to(value.operand(dtype), shape), dtype, all_axes(shape.size()));
  });
}

Tensor zeros_like(const Layout& layout) {
  const Tensor zero = Value(0).operand(layout.dtype);
  return copy(broadcast_to(zero, layout.shape), layout.dtype, layout.order());
}

Tensor zeros_like(const Tensor& x) {
  const OnDevice beside(device_for({&x, 1}));
  return zeros_like(x.layout());
}

Tensor concat(Tensors parts, std::int64_t axis) { return apply(concat_op, parts, {axis})[0]; }

void assign(const Tensor& target, const Value& value) {
  const Tensor base = target.state().base.defined() ? target.state().base : target;
  std::array operands{to_device(value.operand(target.dtype()), target.device()), target};
  Tensor& source = operands[0];
  const bool tracked = is_floating(target.dtype()) && wants_history(std::array{source, base});
  as_op("assign", {"value", "target"}, operands,
        [&] { check_assignment(target, base, source, tracked); });

  // A kernel may read and write one element, but not an element that it has already written.
  if (source.storage() == target.storage() && !source.layout().same_elements(target.layout())) {
    source = clone(source);
  }
  apply_in_place(assign_op, {&source, 1}, {&target, 1});
  if (tracked) {
    record_history(assign_op, std::array{source, base}, {&base, 1}, pack_layout(target.layout()));
    ++base.state().revision;
  }
}

}  // namespace sampan
