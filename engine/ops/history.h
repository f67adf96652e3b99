#pragma once

// What an op call leaves behind for the backward pass.

#include <memory>
#include <utility>
#include <vector>

#include "engine/graph/op.h"

namespace sampan {

/// Whether this thread's ops record history.
bool& gradients_enabled();

/// The op whose gradient this thread is computing, or null.
const Op*& differentiated_op();

/// Gives a variable another value until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value)
      : variable_(variable), previous_(std::exchange(variable, std::move(value))) {}
  ~Scoped() { variable_ = previous_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T previous_;
};

struct NoGradients : Scoped<bool> {
  NoGradients() : Scoped(gradients_enabled(), false) {}
};

/// Where an input's gradient goes: to a result of an earlier node, to a leaf, or nowhere.
struct Edge {
  std::shared_ptr<GradientNode> node;
  std::size_t result = 0;
  Tensor leaf;

  [[nodiscard]] bool wanted() const { return node != nullptr || leaf.defined(); }
};

struct GradientNode {
  /// Detached, since a result would otherwise keep its own node alive.
  struct SavedTensor {
    Saved operand;
    Tensor tensor;
    std::uint64_t version;
  };

  GradientNode() = default;
  /// Frees the chain behind it in a loop, so that no depth overflows the stack.
  ~GradientNode();
  GradientNode(const GradientNode&) = delete;
  GradientNode& operator=(const GradientNode&) = delete;

  const Op* op = nullptr;
  Attributes attributes;
  std::vector<Layout> inputs;
  std::vector<Layout> results;
  std::vector<Edge> edges;
  std::vector<SavedTensor> saved;
  bool released = false;
  /// Later than that of every node that its edges reach.
  std::uint64_t sequence = 0;
  LayerName layer = nullptr;
};

/// What a gradient rule sees of one call.
class GradientContext {
 public:
  GradientContext(const std::shared_ptr<GradientNode>& node, Tensors result_gradients)
      : node_(node), result_gradients_(result_gradients), input_gradients_(node->inputs.size()) {}

  [[nodiscard]] const Tensor& gradient(std::size_t result = 0) const {
    return result_gradients_[result];
  }
  [[nodiscard]] const Attributes& attributes() const { return node_->attributes; }
  [[nodiscard]] std::size_t input_count() const { return node_->inputs.size(); }
  [[nodiscard]] const Layout& layout(std::size_t input) const { return node_->inputs[input]; }

  /// Operands that the record's `saves` lists; undefined for the others.
  [[nodiscard]] Tensor input(std::size_t index) const;
  [[nodiscard]] Tensor result(std::size_t index = 0) const;

  /// Calls `compute` only if this input exists and wants a gradient.
  template <class Compute>
  void give(std::size_t input, const Compute& compute) {
    if (input < input_count() && node_->edges[input].wanted()) input_gradients_[input] = compute();
  }

  std::vector<Tensor> take_gradients() { return std::move(input_gradients_); }

 private:
  [[nodiscard]] Tensor unpack(Saved operand, std::string_view name, const Edge& edge) const;

  const std::shared_ptr<GradientNode>& node_;
  Tensors result_gradients_;
  std::vector<Tensor> input_gradients_;
};

bool requires_gradient(const Tensor& tensor);
/// Setting it on a tensor without history makes a leaf. Clearing it drops the history.
void set_requires_gradient(const Tensor& tensor, bool required);
Edge edge_of(const Tensor& tensor);

/// Whether a call with these inputs is to be differentiated.
bool wants_history(Tensors inputs);
/// Makes a node for the call and sets it as the producer of the differentiable results.
void record_history(const Op& op, Tensors inputs, Tensors results, const Attributes& attributes);

}  // namespace sampan
