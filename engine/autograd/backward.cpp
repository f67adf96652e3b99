#include "engine/autograd/backward.h"

#include <algorithm>
#include <map>

#include "engine/graph/dispatch.h"
#include "engine/ops/apply.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"

namespace sampan {
namespace {

/// A leaf's gradient has storage of its own and the leaf's memory order, so that users can change
/// it in place and an optimizer can walk both as flat arrays.
Tensor fit_to(const Tensor& leaf, const Tensor& gradient) {
  const Layout wanted = leaf.layout().compact(leaf.dtype());
  const bool fits = gradient.layout().same_strides(wanted) &&
                    gradient.storage()->bytes == wanted.bytes() && owns_storage_alone(gradient);
  return fits ? gradient : copy(gradient, leaf.dtype(), wanted.order());
}

void store_gradient(const Tensor& leaf, Tensor gradient, bool is_zero = false) {
  before_gradient_change(leaf);
  leaf.state().gradient = std::move(gradient);
  leaf.state().gradient_is_zero = is_zero;
}

void accumulate(const Tensor& leaf, const Tensor& gradient) {
  const auto identity = [](const Tensor& x) { return x.defined() ? &x.state() : nullptr; };
  Tensor before;
  Tensor total;
  // Other Python threads run while an op does, and may add to the same leaf.
  do {
    before = leaf.state().gradient;
    total = before.defined() ? fit_to(leaf, before + gradient) : fit_to(leaf, gradient);
  } while (identity(before) != identity(leaf.state().gradient));
  store_gradient(leaf, std::move(total));
}

/// Runs nodes from the latest to the earliest, which is after everything that feeds each one.
class Driver {
 public:
  explicit Driver(bool retain_graph) : retain_graph_(retain_graph) {}

  void send(const Edge& edge, const Tensor& gradient) {
    if (edge.node) {
      Pending& pending = pending_[edge.node->sequence];
      pending.node = edge.node;
      pending.gradients.resize(edge.node->results.size());
      Tensor& total = pending.gradients[edge.result];
      total = total.defined() ? total + gradient : gradient;
    } else if (requires_gradient(edge.leaf)) {
      accumulate(edge.leaf, gradient);
    }
  }

  void run() {
    while (!pending_.empty()) {
      Pending pending = std::move(pending_.extract(std::prev(pending_.end())).mapped());
      const GradientNode& node = *pending.node;
      const Scoped layer(current_layer(), node.layer);
      const Scoped op(differentiated_op(), node.op);
      std::vector<Tensor> gradients = differentiate(pending);
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        if (!gradients[i].defined()) continue;
        Tensor gradient = std::move(gradients[i]);
        const Layout& input = node.inputs[i];
        gradient = sum_to(gradient, input.shape);
        // In the input's memory order, or a leaf would need a second copy.
        if (gradient.dtype() != input.dtype) gradient = copy(gradient, input.dtype, input.order());
        // A view would share its storage with its base, and so cost the leaf a copy.
        if (node.edges[i].leaf.defined() && !gradients_enabled()) gradient = gradient.detach();
        send(node.edges[i], gradient);
      }
    }
  }

 private:
  struct Pending {
    std::shared_ptr<GradientNode> node;
    std::vector<Tensor> gradients;
  };

  std::vector<Tensor> differentiate(Pending& pending) const {
    GradientNode& node = *pending.node;
    std::vector<Tensor> incoming = std::move(pending.gradients);
    const OnDevice beside(std::ranges::find_if(incoming, &Tensor::defined)->device());
    for (std::size_t i = 0; i < incoming.size(); ++i) {
      if (!incoming[i].defined()) incoming[i] = zeros_like(node.results[i]);
    }
    GradientContext context(pending.node, incoming);
    try {
      if (node.op->gradient_rule == nullptr) fail<RuntimeError>("this op has no gradient rule");
      node.op->gradient_rule(context);
    } catch (RuntimeError& error) {
      locate(error, node.op->name, node.op->inputs, node.inputs);
      throw;
    }
    if (!retain_graph_ && !node.saved.empty()) {
      node.saved.clear();
      node.released = true;
    }
    return context.take_gradients();
  }

  bool retain_graph_;
  std::map<std::uint64_t, Pending> pending_;
};

}  // namespace

void backward(const Tensor& root, const Tensor& seed, BackwardOptions options) {
  const Edge edge = edge_of(root);
  as_op("backward", {"tensor", "gradient"}, std::array{root, seed}, [&] {
    if (!edge.wanted()) {
      fail<RuntimeError>("the tensor depends on nothing that has stop_gradient=False");
    }
    if (seed.defined()) require_shape(seed, root.shape(), "gradient");
  });
  const Scoped enabled(gradients_enabled(), options.create_graph);
  const NoAutoCast types_follow_the_forward_pass;
  const OnDevice beside(root.device());
  Driver driver(options.retain_graph || options.create_graph);
  driver.send(edge, seed.defined()
                        ? copy(to_device(seed, root.device()), root.dtype(), root.layout().order())
                        : full(root.shape(), 1, root.dtype()));
  driver.run();
}

Tensor gradient_of(const Tensor& leaf) {
  const TensorState& state = leaf.state();
  if (state.gradient_is_zero) {
    Tensor zeros = zeros_like(leaf);
    // Another thread may have stored a gradient in the meantime.
    if (state.gradient_is_zero) store_gradient(leaf, std::move(zeros));
  }
  return state.gradient;
}

void set_gradient(const Tensor& leaf, const Tensor& gradient) {
  if (!gradient.defined()) {
    clear_gradient(leaf, false);
    return;
  }
  as_op("set_gradient", {"tensor", "gradient"}, std::array{leaf, gradient},
        [&] { require_shape(gradient, leaf.shape(), "gradient"); });
  const NoGradients no_gradients;
  store_gradient(leaf,
                 copy(to_device(gradient, leaf.device()), leaf.dtype(), leaf.layout().order()));
}

void clear_gradient(const Tensor& leaf, bool to_zero) {
  const TensorState& state = leaf.state();
  store_gradient(leaf, {}, to_zero && (state.gradient_is_zero || state.gradient.defined()));
}

}  // namespace sampan
