#include "engine/ops/optimizer.h"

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

Layout state_layout(UpdateRule rule, const Tensor& parameter, std::size_t slot) {
  const bool is_step_count = rule == UpdateRule::Adam && slot == 2;
  return is_step_count ? Layout::contiguous(DType::Int64, {}) : parameter.layout();
}

template <class Numbers>
Tensor as_scalars(const Numbers& numbers) {
  constexpr Dim kCount = sizeof(Numbers) / sizeof(double);
  return Tensor::scalars(DType::Float64, {kCount}, &numbers);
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
  for (std::size_t slot = 0; slot < update.state.size(); ++slot) {
    if (!matches(update.state[slot], state_layout(rule, parameter, slot))) {
      fail("the state, ", update.state[slot].layout(), ", does not fit the parameter, now ",
           parameter.layout(), "; make a new optimizer");
    }
  }
}

}  // namespace

std::vector<Tensor> initial_state(UpdateRule rule, const Tensor& parameter) {
  const OnDevice beside(parameter.device());
  std::vector<Tensor> state;
  state.reserve(state_count(rule));
  for (std::size_t slot = 0; slot < state_count(rule); ++slot) {
    state.push_back(zeros_like(state_layout(rule, parameter, slot)));
  }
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
  std::vector<Tensor> inputs{as_scalars(hyperparameters), as_scalars(limits)};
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
