#include "engine/autograd/custom.h"

#include <limits>

#include "engine/autograd/backward.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

/// Never called. Its node's inputs are the call's, and then the saved tensors.
const Op& custom_op() {
  static const Op& op =
      *new Op{.name = "PyLayer", .differentiable_results = std::numeric_limits<std::size_t>::max()};
  return op;
}

/// The tensor, with a history that depends on the call's inputs and cannot be differentiated.
Tensor refusing(const Tensor& tensor, const GradientNode& call, std::string problem) {
  const Tensor result = tensor.detach();
  record_history(custom_op(), {}, {&result, 1}, {});
  GradientNode& node = *result.state().producer;
  node.inputs = call.inputs;
  node.edges = call.edges;
  node.rule = [problem = std::move(problem)](GradientContext&) { fail<RuntimeError>(problem); };
  return result;
}

struct Call {
  void operator()(GradientContext& context) const {
    std::vector<Tensor> incoming;
    for (std::size_t i = 0; i < context.node()->results.size(); ++i) {
      const Tensor& gradient = context.gradient(i);
      incoming.push_back(gradient.defined() ? writable(gradient) : Tensor());
      // A gradient that then comes back without history has left the engine on the way.
      if (gradient.defined() && gradients_enabled()) set_requires_gradient(incoming.back(), true);
    }
    const std::vector<Tensor> outgoing = rule(std::move(incoming), load(context));
    for (std::size_t i = 0; i < outgoing.size(); ++i) {
      if (!outgoing[i].defined()) continue;
      context.give(i, [&] {
        Tensor gradient = to_device(outgoing[i], devices[i]);
        if (!gradients_enabled() || requires_gradient(gradient)) return gradient;
        return refusing(gradient, *context.node(),
                        name +
                            " has no second derivative, because its backward does not compute "
                            "its result from the gradient with tensor ops");
      });
    }
  }

  [[nodiscard]] std::vector<Tensor> load(const GradientContext& context) const {
    const GradientNode& node = *context.node();
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < saved.size(); ++i) {
      const Edge edge = saved[i].result < 0
                            ? node.edges[devices.size() + i]
                            : Edge{context.node(), static_cast<std::size_t>(saved[i].result), {}};
      tensors.push_back(context.unpack(static_cast<Saved>(i), "saved tensor", edge));
      if (!gradients_enabled() || !saved[i].is_intermediate) continue;
      tensors.back() = refusing(tensors.back(), node,
                                name +
                                    " has no second derivative, because it saves a tensor that "
                                    "is neither an input nor an output; compute that in "
                                    "backward, or pass a constant to mark_non_differentiable");
    }
    return tensors;
  }

  std::string name;
  CustomRule rule;
  std::vector<Device> devices;
  /// Without their tensors, which the node keeps.
  std::vector<CustomSaved> saved;
};

}  // namespace

void record_custom(const std::string& name, Tensors inputs, Tensors results,
                   std::span<const CustomSaved> saved, CustomRule rule) {
  if (results.empty()) return;
  if (saved.size() > std::numeric_limits<Saved>::max()) fail(name, " saves too many tensors");
  Call call{.name = name, .rule = std::move(rule)};
  std::vector<Tensor> operands(inputs.begin(), inputs.end());
  for (const Tensor& input : inputs) call.devices.push_back(input.device());
  for (const CustomSaved& each : saved) {
    operands.push_back(each.tensor);
    call.saved.push_back({{}, each.result, each.is_intermediate});
  }
  record_history(custom_op(), operands, results, {});
  GradientNode& node = *results[0].state().producer;
  node.rule = std::move(call);
  for (std::size_t i = 0; i < saved.size(); ++i) node.save(static_cast<Saved>(i), saved[i].tensor);
}

}  // namespace sampan
