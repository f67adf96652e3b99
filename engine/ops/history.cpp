#include "engine/ops/history.h"

#include <algorithm>
#include <atomic>

#include "engine/ops/view.h"

namespace sampan {
namespace {

/// After an in-place write to its base, a view's gradient has to flow through that write.
void refresh_view(TensorState& view) {
  if (!view.base.defined() || view.revision == view.base.state().revision) return;
  const Scoped enabled(gradients_enabled(), true);
  const Tensor fresh = strided_view(view.base, view.layout);
  view.requires_gradient = fresh.state().requires_gradient;
  view.producer = fresh.state().producer;
  view.result = 0;
  view.revision = view.base.state().revision;
}

}  // namespace

bool& gradients_enabled() {
  thread_local bool enabled = true;
  return enabled;
}

const Op*& differentiated_op() {
  thread_local const Op* op = nullptr;
  return op;
}

const Packer*& current_packer() {
  thread_local const Packer* packer = nullptr;
  return packer;
}

Watcher*& current_watcher() {
  thread_local Watcher* watcher = nullptr;
  return watcher;
}

void GradientNode::save(Saved operand, const Tensor& tensor) {
  const Packer* packer = current_packer();
  const std::uint64_t version = tensor.storage()->version;
  if (packer == nullptr || tensor.storage()->is_scalar) {
    saved.push_back({operand, tensor.detach(), version, nullptr});
    return;
  }
  const NoGradients no_gradients;
  auto packed = std::make_shared<const Packed>(tensor.storage(), (*packer)(tensor.detach()));
  saved.push_back({operand, {}, version, std::move(packed)});
}

GradientNode::~GradientNode() {
  std::vector<Edge> orphans = std::move(edges);
  while (!orphans.empty()) {
    const Edge edge = std::move(orphans.back());
    orphans.pop_back();
    if (edge.node.use_count() != 1) continue;
    std::ranges::move(edge.node->edges, std::back_inserter(orphans));
    edge.node->edges.clear();
  }
}

Tensor GradientContext::input(std::size_t index) const {
  if (index >= input_count()) return {};
  // An op names only the inputs that its errors show.
  const auto& names = node_->op->inputs;
  return unpack(saved_input(index), index < names.size() ? names[index] : "input",
                node_->edges[index]);
}

Tensor GradientContext::result(std::size_t index) const {
  const bool differentiable = index < node_->op->differentiable_results;
  return unpack(saved_result(index), "result",
                differentiable ? Edge{.node = node_, .result = index} : Edge{});
}

Tensor GradientContext::unpack(Saved operand, std::string_view name, const Edge& edge) const {
  // Checked at each read, since another thread's pass may end while this rule is running.
  if (node_->released) {
    fail<RuntimeError>(
        "an earlier backward pass released what its gradient needs; pass retain_graph=True to "
        "that pass");
  }
  const auto saved = std::ranges::find(node_->saved, operand, &GradientNode::SavedTensor::operand);
  if (saved == node_->saved.end()) return {};
  const std::shared_ptr<const GradientNode::Packed> packed = saved->packed;
  const std::shared_ptr<Storage> storage =
      packed ? packed->storage.lock() : saved->tensor.storage();
  if (storage && saved->version != storage->version) {
    fail<RuntimeError>("its gradient needs the ", name,
                       ", which was overwritten in place after the op ran; write to a clone");
  }
  if (gradients_enabled() && edge.leaf.defined()) return edge.leaf;
  Tensor tensor = packed ? packed->load() : saved->tensor;
  if (!gradients_enabled() || !edge.wanted()) return tensor;
  Tensor attached = tensor.detach();
  attached.state().requires_gradient = true;
  attached.state().producer = edge.node;
  attached.state().result = edge.result;
  return attached;
}

bool requires_gradient(const Tensor& tensor) {
  refresh_view(tensor.state());
  return tensor.state().requires_gradient;
}

void set_requires_gradient(const Tensor& tensor, bool required) {
  if (required == requires_gradient(tensor)) return;
  TensorState& state = tensor.state();
  if (!is_leaf(tensor)) state.producer.reset();
  state.requires_gradient = required;
  state.base = {};
}

Edge edge_of(const Tensor& tensor) {
  if (!requires_gradient(tensor) || !is_floating(tensor.dtype())) return {};
  const TensorState& state = tensor.state();
  if (!state.producer || state.producer->op == nullptr) return {.leaf = tensor};
  return {.node = state.producer, .result = state.result};
}

bool is_leaf(const Tensor& tensor) { return edge_of(tensor).node == nullptr; }

std::shared_ptr<GradientHook>& hook_of(const Tensor& tensor) {
  const std::size_t result = edge_of(tensor).result;
  std::shared_ptr<GradientNode>& node = tensor.state().producer;
  if (!node) node = std::make_shared<GradientNode>();
  if (node->hooks.size() <= result) node->hooks.resize(result + 1);
  return node->hooks[result];
}

bool wants_history(Tensors inputs) {
  return gradients_enabled() && std::ranges::any_of(inputs, [](const Tensor& input) {
           return is_floating(input.dtype()) && requires_gradient(input);
         });
}

void record_history(const Op& op, Tensors inputs, Tensors results, const Attributes& attributes) {
  static std::atomic<std::uint64_t> next_sequence{0};
  const auto node = std::make_shared<GradientNode>();
  node->op = &op;
  node->attributes = attributes;
  node->layer = current_layer();
  node->inputs.reserve(inputs.size());
  node->edges.reserve(inputs.size());
  Saved needed = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    node->inputs.push_back(inputs[i].layout());
    node->edges.push_back(edge_of(inputs[i]));
    if (node->edges[i].wanted() && i < op.saves.size()) needed |= op.saves[i];
  }
  node->sequence = next_sequence.fetch_add(1, std::memory_order_relaxed);

  const auto save = [&](Saved operand, const Tensor& tensor) {
    if ((needed & operand) != 0) node->save(operand, tensor);
  };
  for (std::size_t i = 0; i < std::min(inputs.size(), kMaxSavedInputs); ++i) {
    save(saved_input(i), inputs[i]);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i < kMaxResults) save(saved_result(i), results[i]);
    if (i >= op.differentiable_results) continue;
    node->results.push_back(results[i].layout());
    TensorState& state = results[i].state();
    state.requires_gradient = true;
    state.producer = node;
    state.result = i;
  }
}

}  // namespace sampan
