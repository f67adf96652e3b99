#include "engine/autograd/backward.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>

#include "engine/autograd/sparse_gradient.h"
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
    if (is_sparse(before) || is_sparse(gradient)) {
      total = add_sparse(before, gradient, leaf.layout());
      if (!is_sparse(total)) total = fit_to(leaf, total);
    } else {
      total = before.defined() ? fit_to(leaf, before + gradient) : fit_to(leaf, gradient);
    }
  } while (identity(before) != identity(leaf.state().gradient));
  store_gradient(leaf, std::move(total));
}

/// Where an edge ends: at a node's result, or at a leaf.
using End = std::pair<const void*, std::size_t>;

End end_of(const Edge& edge) {
  if (edge.leaf.defined()) return {&edge.leaf.state(), 0};
  return {edge.node.get(), edge.result};
}

void add_to(Tensor& total, const Tensor& gradient) {
  total = total.defined() ? total + gradient : gradient;
}

/// The part of a history between some roots and the tensors whose gradients are asked for.
class Selection {
 public:
  Selection(Tensors roots, Tensors inputs, Tensors constants) {
    for (const Tensor& input : inputs) found.emplace(end_of(edge_of(input)), Tensor());
    for (const Tensor& constant : constants) blocked_.insert(end_of(edge_of(constant)));
    std::map<std::uint64_t, const GradientNode*> reached;
    const auto reach = [&](const Edge& edge) {
      if (edge.node) reached.emplace(edge.node->sequence, edge.node.get());
    };
    for (const Tensor& root : roots) reach(edge_of(root));
    // A node adds only earlier ones, which the walk has yet to come to.
    for (auto at = reached.end(); at != reached.begin();) {
      std::ranges::for_each((--at)->second->edges, reach);
    }
    for (const GradientNode* node : reached | std::views::values) {
      if (std::ranges::any_of(node->edges, [&](const Edge& edge) { return follows(edge); })) {
        runs_.insert(node);
      }
    }
  }

  [[nodiscard]] bool follows(const Edge& edge) const {
    if (!edge.wanted() || blocked_.contains(end_of(edge))) return false;
    return found.contains(end_of(edge)) || runs(edge.node.get());
  }
  [[nodiscard]] bool runs(const GradientNode* node) const { return runs_.contains(node); }

  std::map<End, Tensor> found;

 private:
  std::set<End> blocked_;
  std::unordered_set<const GradientNode*> runs_;
};

/// Runs nodes from the latest to the earliest, which is after everything that feeds each one.
class Driver {
 public:
  /// With a selection, gradients go there and not to the leaves.
  Driver(BackwardOptions options, Selection* selection)
      : options_(options), selection_(selection) {}

  void run(Tensors roots, Tensors seeds) {
    if (roots.size() != seeds.size()) {
      fail("backward: got ", seeds.size(), " gradients for ", roots.size(), " tensors");
    }
    for (std::size_t i = 0; i < roots.size(); ++i) check(roots[i], seeds[i]);
    const Scoped enabled(gradients_enabled(), options_.create_graph);
    const NoAutoCast types_follow_the_forward_pass;
    for (std::size_t i = 0; i < roots.size(); ++i) start(roots[i], seeds[i]);
    while (!pending_.empty()) {
      run_node(std::move(pending_.extract(std::prev(pending_.end())).mapped()));
    }
    for (auto& [leaf, gradient] : leaves_) {
      const OnDevice beside(leaf.device());
      arrive({&leaf.state(), 0}, leaf.state().producer.get(), gradient);
      if (selection_ == nullptr) accumulate(leaf, gradient);
    }
  }

 private:
  struct Pending {
    std::shared_ptr<GradientNode> node;
    std::vector<Tensor> gradients;
  };

  void check(const Tensor& root, const Tensor& seed) const {
    as_op(selection_ == nullptr ? "backward" : "grad", {"tensor", "gradient"},
          std::array{root, seed}, [&] {
            if (selection_ == nullptr && !edge_of(root).wanted()) {
              fail<RuntimeError>("the tensor depends on nothing that has stop_gradient=False");
            }
            if (seed.defined()) require_shape(seed, root.shape(), "gradient");
          });
  }

  void start(const Tensor& root, const Tensor& seed) {
    const Edge edge = edge_of(root);
    if (selection_ != nullptr && !selection_->follows(edge)) return;
    const OnDevice beside(root.device());
    if (!seed.defined()) return send(edge, full(root.shape(), 1, root.dtype()));
    // Whoever writes to a gradient first copies one that is shared, as this is with the caller.
    const Tensor moved = to_device(options_.create_graph ? seed : seed.detach(), root.device());
    const bool fits = moved.dtype() == root.dtype() && !options_.create_graph &&
                      moved.layout().same_strides(root.layout().compact(root.dtype()));
    send(edge, fits ? moved : copy(moved, root.dtype(), root.layout().order()));
  }

  void send(const Edge& edge, const Tensor& gradient) {
    if (edge.node) {
      Pending& pending = pending_[edge.node->sequence];
      pending.node = edge.node;
      pending.gradients.resize(edge.node->results.size());
      add_to(pending.gradients[edge.result], gradient);
    } else if (!requires_gradient(edge.leaf)) {
      return;
    } else if (selection_ == nullptr && !edge.leaf.state().producer) {
      accumulate(edge.leaf, gradient);
    } else {
      const auto [place, is_new] = leaf_places_.try_emplace(&edge.leaf.state(), leaves_.size());
      if (is_new) leaves_.emplace_back(edge.leaf, Tensor());
      add_to(leaves_[place->second].second, gradient);
    }
  }

  /// The gradient at this end is now complete. `node` has its hook, or is null.
  void arrive(End end, const GradientNode* node, Tensor& gradient) const {
    if (node != nullptr && end.second < node->hooks.size() && node->hooks[end.second]) {
      const std::shared_ptr<GradientHook> hook = node->hooks[end.second];
      gradient = hook->run(writable(std::move(gradient)), selection_ == nullptr);
    }
    if (selection_ != nullptr && selection_->found.contains(end)) selection_->found[end] = gradient;
  }

  /// Only a leaf's own gradient can be sparse: not what a rule, a hook or a caller gets.
  [[nodiscard]] bool takes_sparse_gradient(const Edge& edge) const {
    return !edge.node && !edge.leaf.state().producer && selection_ == nullptr &&
           !options_.create_graph;
  }

  void run_node(Pending pending) {
    const GradientNode& node = *pending.node;
    const Scoped layer(current_layer(), node.layer);
    const Scoped op(differentiated_op(), node.op);
    const OnDevice beside(std::ranges::find_if(pending.gradients, &Tensor::defined)->device());
    for (std::size_t i = 0; i < pending.gradients.size(); ++i) {
      if (pending.gradients[i].defined()) arrive({&node, i}, &node, pending.gradients[i]);
    }
    if (selection_ != nullptr && !selection_->runs(&node)) return;
    std::vector<Tensor> gradients = differentiate(pending);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      Tensor gradient = std::move(gradients[i]);
      const Layout& input = node.inputs[i];
      if (is_sparse(gradient) && takes_sparse_gradient(node.edges[i])) {
        send(node.edges[i], gradient);
        continue;
      }
      gradient = sum_to(densified(gradient, input), input.shape);
      // In the input's memory order, or a leaf would need a second copy.
      if (gradient.dtype() != input.dtype) gradient = copy(gradient, input.dtype, input.order());
      // A view would share its storage with its base, and so cost the leaf a copy.
      if (node.edges[i].leaf.defined() && !gradients_enabled()) gradient = gradient.detach();
      send(node.edges[i], gradient);
    }
  }

  std::vector<Tensor> differentiate(Pending& pending) const {
    GradientNode& node = *pending.node;
    std::vector<Tensor> incoming = std::move(pending.gradients);
    for (std::size_t i = 0; i < incoming.size() && !node.rule; ++i) {
      if (!incoming[i].defined()) incoming[i] = zeros_like(node.results[i]);
    }
    std::vector<bool> skipped;
    for (std::size_t i = 0; i < node.edges.size() && selection_ != nullptr; ++i) {
      skipped.push_back(!selection_->follows(node.edges[i]));
    }
    GradientContext context(pending.node, incoming, std::move(skipped));
    try {
      if (node.rule) {
        node.rule(context);
      } else if (node.op->gradient_rule != nullptr) {
        node.op->gradient_rule(context);
      } else {
        fail<RuntimeError>("this op has no gradient rule");
      }
    } catch (RuntimeError& error) {
      locate(error, node.op->name, node.op->inputs, node.inputs);
      throw;
    }
    if (!options_.retain_graph && !options_.create_graph && !node.saved.empty()) {
      node.released = true;
      node.saved.clear();
    }
    return context.take_gradients();
  }

  BackwardOptions options_;
  Selection* selection_;
  std::map<std::uint64_t, Pending> pending_;
  /// The leaves whose whole gradient is needed at once, in the order of their first.
  std::vector<std::pair<Tensor, Tensor>> leaves_;
  std::map<const TensorState*, std::size_t> leaf_places_;
};

}  // namespace

void backward(const Tensor& root, const Tensor& seed, BackwardOptions options) {
  backward(Tensors(&root, 1), Tensors(&seed, 1), options);
}

void backward(Tensors roots, Tensors seeds, BackwardOptions options) {
  Driver(options, nullptr).run(roots, seeds);
}

std::vector<Tensor> gradients(Tensors roots, Tensors seeds, Tensors inputs, Tensors constants,
                              BackwardOptions options) {
  // A hook may write to an input, which would move its edge.
  std::vector<End> ends;
  for (const Tensor& input : inputs) ends.push_back(end_of(edge_of(input)));
  std::vector<Tensor> results;
  {
    Selection selection(roots, inputs, constants);
    Driver(options, &selection).run(roots, seeds);
    for (const End& end : ends) results.push_back(selection.found[end]);
  }
  const Scoped enabled(gradients_enabled(), options.create_graph);
  for (Tensor& result : results) {
    if (result.defined()) result = writable(std::move(result));
  }
  return results;
}

Tensor writable(Tensor gradient) {
  if (!gradients_enabled()) gradient = gradient.detach();
  if (owns_storage_alone(gradient) && !gradient.layout().is_broadcast()) return gradient;
  const OnDevice beside(device_for({&gradient, 1}));
  return clone(gradient);
}

Tensor gradient_of(const Tensor& leaf) {
  const TensorState& state = leaf.state();
  if (const Tensor held = state.gradient; is_sparse(held)) {
    store_gradient(leaf, fit_to(leaf, densified(held, leaf.layout())));
  }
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
