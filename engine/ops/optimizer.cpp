#include "engine/ops/optimizer.h"

#include <bit>

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

const Op& update_op = define({.name = "update_parameters", .traits = kSkipsOnFault});

const Op& joint_norm_op = define({
    .name = "joint_norm",
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      for (const Tensor& input : inputs) require_one_float_type({&input, 1});
      return {Layout::contiguous(DType::Float64, {})};
    },
});

Layout state_layout(UpdateRule rule, const Tensor& parameter, int slot, Dim window) {
  if (slot >= array_count(rule)) {
    return Layout::contiguous(slot == array_count(rule) ? DType::Int64 : DType::Float64, {});
  }
  if (rule != UpdateRule::Asgd || slot == 0) return parameter.layout();
  if (window < 1) fail("ASGD keeps at least one gradient");
  Shape shape{window};
  Axes order{0};
  for (const Dim size : parameter.shape()) shape.push_back(size);
  for (const auto axis : parameter.layout().order()) order.push_back(axis + 1);
  return Layout::dense(parameter.dtype(), shape, order);
}

std::vector<Tensor> as_scalars(const UpdateNumbers& numbers) {
  constexpr Dim kFirst = UpdateNumbers::kFirstBytes / sizeof(double);
  constexpr Dim kCount = sizeof(numbers) / sizeof(double);
  const auto values = std::bit_cast<std::array<double, kCount>>(numbers);
  return {Tensor::scalars(DType::Float64, {kFirst}, values.data()),
          Tensor::scalars(DType::Float64, {kCount - kFirst}, &values[kFirst])};
}

bool matches(const Tensor& tensor, const Layout& layout) {
  return tensor.dtype() == layout.dtype && tensor.shape() == layout.shape &&
         tensor.layout().same_strides(layout);
}

bool is_one_double(const Tensor& tensor) {
  return tensor.defined() && tensor.dtype() == DType::Float64 && tensor.shape().empty();
}

void check(UpdateRule rule, const Update& update) {
  const Tensor& parameter = update.parameter;
  if (parameter.dtype() != DType::Float32 && parameter.dtype() != DType::Float64) {
    fail<TypeError>("parameters must be float32 or float64; smaller types lose their updates");
  }
  if (!parameter.layout().is_dense()) fail("the parameter is a view with gaps; train a clone");
  if (!matches(update.gradient, parameter.layout())) fail("the gradient does not fit");
  if (update.state.size() != state_count(rule)) fail("the state is another optimizer's");
  const bool has_window = rule == UpdateRule::Asgd && update.state[1].rank() > 0;
  const Dim window = has_window ? update.state[1].size(0) : 1;
  for (int slot = 0; slot < std::ssize(update.state); ++slot) {
    if (!matches(update.state[slot], state_layout(rule, parameter, slot, window))) {
      fail("the state, ", update.state[slot].layout(), ", does not fit the parameter, now ",
           parameter.layout(), "; make a new optimizer");
    }
  }
}

}  // namespace

std::vector<Tensor> initial_state(UpdateRule rule, const Tensor& parameter, Dim window) {
  const OnDevice beside(parameter.device());
  std::vector<Tensor> state;
  state.reserve(state_count(rule));
  for (int slot = 0; std::cmp_less(slot, state_count(rule)); ++slot) {
    state.push_back(zeros_like(state_layout(rule, parameter, slot, window)));
  }
  if (rule == UpdateRule::NAdam) assign(state.back(), 1);
  return state;
}

Tensor joint_norm(Tensors tensors) {
  if (tensors.empty()) return zeros_like(Layout::contiguous(DType::Float64, {}));
  std::vector<Tensor> inputs;
  inputs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) inputs.push_back(tensor.detach());
  return apply(joint_norm_op, Tensors(inputs), {})[0];
}

void update_parameters(UpdateRule rule, const Hyperparameters& hyperparameters,
                       const std::vector<Update>& updates, const GradientLimits& limits,
                       const Tensor& unscale) {
  if (updates.empty()) return;
  std::vector<Tensor> inputs = as_scalars({hyperparameters, limits});
  std::vector<Tensor> outputs;
  for (const Update& update : updates) {
    as_op(update_op.name, {"parameter", "gradient"}, std::array{update.parameter, update.gradient},
          [&] { check(rule, update); });
    for (const Tensor& state : update.state) {
      // The state follows a parameter that has moved.
      const Device device = update.parameter.device();
      if (state.device() != device) state.state() = transfer(state, device).state();
    }
    inputs.push_back(update.gradient);
    for (std::vector<Tensor>* operands : {&inputs, &outputs}) {
      operands->push_back(update.parameter);
      operands->insert(operands->end(), update.state.begin(), update.state.end());
    }
  }
  const bool has_norms = updates.front().norm.defined();
  for (const Update& update : updates) {
    if (is_one_double(update.norm) != has_norms)
      fail("each update needs a 0-D float64 norm, or none may have one");
    if (has_norms) inputs.push_back(update.norm);
  }
  const bool is_scaled = unscale.defined();
  if (is_one_double(unscale) != is_scaled) fail("the factor that unscales must be a 0-D float64");
  if (is_scaled) inputs.push_back(unscale);
  apply_in_place(update_op, inputs, outputs,
                 {static_cast<std::int64_t>(rule), has_norms ? 1 : 0, is_scaled ? 1 : 0});
}

}  // namespace sampan
