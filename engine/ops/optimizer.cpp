#include "engine/ops/optimizer.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

const Op& update_op = define({.name = "update_parameters", .traits = kSkipsOnFault});

Layout state_layout(UpdateRule rule, const Tensor& parameter, std::size_t slot) {
  const bool is_step_count = rule == UpdateRule::Adam && slot == 2;
  return is_step_count ? Layout::contiguous(DType::Int64, {}) : parameter.layout();
}

bool matches(const Tensor& tensor, const Layout& layout) {
  return tensor.dtype() == layout.dtype && tensor.shape() == layout.shape &&
         tensor.layout().same_strides(layout);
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
  std::vector<Tensor> state;
  state.reserve(state_count(rule));
  for (std::size_t slot = 0; slot < state_count(rule); ++slot) {
    state.push_back(zeros_like(state_layout(rule, parameter, slot)));
  }
  return state;
}

void update_parameters(UpdateRule rule, const Hyperparameters& hyperparameters,
                       const std::vector<Update>& updates) {
  if (updates.empty()) return;
  constexpr Dim kScalars = sizeof(Hyperparameters) / sizeof(double);
  std::vector<Tensor> inputs{Tensor::scalars(DType::Float64, {kScalars}, &hyperparameters)};
  std::vector<Tensor> outputs;
  for (const Update& update : updates) {
    as_op(update_op.name, {"parameter", "gradient"}, std::array{update.parameter, update.gradient},
          [&] { check(rule, update); });
    inputs.push_back(update.gradient);
    for (std::vector<Tensor>* operands : {&inputs, &outputs}) {
      operands->push_back(update.parameter);
      operands->insert(operands->end(), update.state.begin(), update.state.end());
    }
  }
  apply_in_place(update_op, inputs, outputs, {static_cast<std::int64_t>(rule)});
}

}  // namespace sampan
