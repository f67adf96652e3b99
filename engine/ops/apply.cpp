#include "engine/ops/apply.h"

#include "engine/graph/dispatch.h"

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

}  // namespace

std::int64_t& calls_of(const Op& op) {
  thread_local std::vector<std::int64_t> calls;
  if (op.index >= calls.size()) calls.resize(all_ops().size());
  return calls[op.index];
}

Results apply(const Op& op, Tensors inputs, const Attributes& attributes) {
  ++calls_of(op);
  Results results;
  try {
    const ResultLayouts layouts = op.shape_rule(inputs, attributes);
    if (op.is(kView)) {
      results.push_back(make_view(inputs[0], layouts[0]));
    } else {
      for (const Layout& layout : layouts) results.push_back(Tensor(layout));
    }
  } catch (Error& error) {
    locate(error, op.name, op.inputs, layouts_of(inputs));
    throw;
  }
  if (!op.is(kView)) submit(op, inputs, results, attributes);
  if (!results.empty() && is_floating(results[0].dtype()) && wants_history(inputs)) {
    record_history(op, inputs, results, attributes);
  }
  return results;
}

void apply_in_place(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes) {
  ++calls_of(op);
  submit(op, inputs, outputs, attributes);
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
