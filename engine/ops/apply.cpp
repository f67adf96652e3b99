#include "engine/ops/apply.h"

#include <algorithm>

#include "engine/graph/dispatch.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

Tensor make_view(const Tensor& input, const Layout& layout) {
  Tensor view(input.storage(), layout);
  // A view taken with gradients off stays outside its base's history, as after `detach`.
  if (gradients_enabled() || !requires_gradient(input)) {
    view.state().base = input.state().base.defined() ? input.state().base : input;
    view.state().revision = view.state().base.state().revision;
  }
  return view;
}

bool are_on(Device device, Tensors tensors) {
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    return tensor.device() == device || tensor.storage()->is_scalar;
  });
}

std::vector<Tensor> moved_to(Device device, Tensors tensors) {
  std::vector<Tensor> moved;
  for (const Tensor& tensor : tensors) moved.push_back(to_device(tensor, device));
  return moved;
}

}  // namespace

std::int64_t& calls_of(const Op& op) {
  thread_local std::vector<std::int64_t> calls;
  if (op.index >= calls.size()) calls.resize(all_ops().size());
  return calls[op.index];
}

Results apply(const Op& op, Tensors inputs, const Attributes& attributes) {
  const Device device = device_for(inputs);
  if (!are_on(device, inputs)) return apply(op, Tensors(moved_to(device, inputs)), attributes);
  ++calls_of(op);
  if (Watcher* watcher = current_watcher()) watcher->read(inputs);
  Results results;
  try {
    const ResultLayouts layouts = op.shape_rule(inputs, attributes);
    if (op.is(kView)) {
      results.push_back(make_view(inputs[0], layouts[0]));
    } else {
      for (const Layout& layout : layouts) results.push_back(Tensor(layout, device));
    }
  } catch (Error& error) {
    locate(error, op.name, op.inputs, layouts_of(inputs));
    throw;
  }
  if (!op.is(kView)) submit(device, op, inputs, results, attributes);
  if (!results.empty() && is_floating(results[0].dtype()) && wants_history(inputs)) {
    record_history(op, inputs, results, attributes);
  }
  return results;
}

void apply_in_place(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes) {
  const Device device = outputs[0].device();
  if (!are_on(device, outputs)) {
    fail(op.name, ": some of the tensors to change are on the CPU, and some on the GPU");
  }
  if (!are_on(device, inputs)) {
    apply_in_place(op, moved_to(device, inputs), outputs, attributes);
    return;
  }
  ++calls_of(op);
  if (Watcher* watcher = current_watcher()) {
    watcher->read(inputs);
    for (const Tensor& output : outputs) watcher->before_write(output);
  }
  submit(device, op, inputs, outputs, attributes);
  for (const Tensor& output : outputs) ++output.storage()->version;
}

void require_rank(const Tensor& tensor, std::size_t rank, std::string_view name) {
  if (tensor.rank() != rank) fail("the ", name, " must have ", rank, " axes, not ", tensor.rank());
}

void require_shape(const Tensor& tensor, const Shape& shape, std::string_view name) {
  if (tensor.shape() != shape) fail("the ", name, " must have the shape ", shape);
}

void require_one_float_type(Tensors tensors) {
  for (const Tensor& tensor : tensors) {
    if (!is_floating(tensor.dtype())) {
      fail<TypeError>("expected floating-point values but got ", tensor.dtype());
    }
    if (tensor.dtype() != tensors[0].dtype()) {
      fail<TypeError>("the operands must have one type, but ", tensors[0].dtype(), " meets ",
                      tensor.dtype());
    }
  }
}

}  // namespace sampan
