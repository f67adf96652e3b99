#pragma once

// What an op call leaves behind for the backward pass.

#include <functional>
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

/// Gets a tensor's whole gradient once in each pass, and returns the one to go on with.
struct GradientHook {
  virtual ~GradientHook() = default;
  /// `accumulates` says whether the pass stores gradients, or only returns them.
  [[nodiscard]] virtual Tensor run(Tensor gradient, bool accumulates) const = 0;
};

/// A packer takes over each tensor that an op saves, and its loader later gives the same values.
using Loader = std::function<Tensor()>;
using Packer = std::function<Loader(const Tensor&)>;

/// Is told what a thread's ops read and write. The ops that it calls itself are told too.
struct Watcher {
  virtual ~Watcher() = default;
  virtual void read(Tensors inputs) = 0;
  virtual void before_write(const Tensor& target) = 0;
};

/// This thread's, or null.
const Packer*& current_packer();
Watcher*& current_watcher();

/// One call in a history. A leaf with a hook has a node too, with nothing but that.
struct GradientNode {
  struct Packed {
    std::weak_ptr<Storage> storage;
    Loader load;
  };
  /// Detached, since a result would otherwise keep its own node alive.
  struct SavedTensor {
    Saved operand;
    Tensor tensor;
    std::uint64_t version;
    /// In place of the tensor.
    std::shared_ptr<const Packed> packed;
  };

  GradientNode() = default;
  /// Frees the chain behind it in a loop, so that no depth overflows the stack.
  ~GradientNode();
  GradientNode(const GradientNode&) = delete;
  GradientNode& operator=(const GradientNode&) = delete;

  void save(Saved operand, const Tensor& tensor);

  const Op* op = nullptr;
  /// In place of the op's own. It gets an undefined gradient for a result that has none.
  std::function<void(GradientContext&)> rule;
  /// By result. It may be shorter, and hold nulls.
  std::vector<std::shared_ptr<GradientHook>> hooks;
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
  /// `skipped` is empty, or says for each input whether this pass has no use for its gradient.
  GradientContext(const std::shared_ptr<GradientNode>& node, Tensors result_gradients,
                  std::vector<bool> skipped)
      : node_(node),
        result_gradients_(result_gradients),
        skipped_(std::move(skipped)),
        input_gradients_(node->inputs.size()) {}

  [[nodiscard]] const std::shared_ptr<GradientNode>& node() const { return node_; }
  [[nodiscard]] const Tensor& gradient(std::size_t result = 0) const {
    return result_gradients_[result];
  }
  [[nodiscard]] const Attributes& attributes() const { return node_->attributes; }
  [[nodiscard]] std::size_t input_count() const { return node_->inputs.size(); }
  [[nodiscard]] const Layout& layout(std::size_t input) const { return node_->inputs[input]; }

  /// Operands that the record's `saves` lists; undefined for the others.
  [[nodiscard]] Tensor input(std::size_t index) const;
  [[nodiscard]] Tensor result(std::size_t index = 0) const;
  /// While gradients are enabled, the tensor has the history that the edge leads to.
  [[nodiscard]] Tensor unpack(Saved operand, std::string_view name, const Edge& edge) const;

  /// Calls `compute` only if this input exists and wants a gradient.
  template <class Compute>
  void give(std::size_t input, const Compute& compute) {
    if (input >= input_count() || !node_->edges[input].wanted()) return;
    if (skipped_.empty() || !skipped_[input]) input_gradients_[input] = compute();
  }

  std::vector<Tensor> take_gradients() { return std::move(input_gradients_); }

 private:
  const std::shared_ptr<GradientNode>& node_;
  Tensors result_gradients_;
  std::vector<bool> skipped_;
  std::vector<Tensor> input_gradients_;
};

bool requires_gradient(const Tensor& tensor);
/// Setting it on a tensor without history makes a leaf. Clearing it drops the history.
void set_requires_gradient(const Tensor& tensor, bool required);
Edge edge_of(const Tensor& tensor);
/// Whether it has no history.
bool is_leaf(const Tensor& tensor);
/// The place for the hook of a tensor that requires a gradient.
std::shared_ptr<GradientHook>& hook_of(const Tensor& tensor);

/// Whether a call with these inputs is to be differentiated.
bool wants_history(Tensors inputs);
/// Makes a node for the call and sets it as the producer of the differentiable results.
void record_history(const Op& op, Tensors inputs, Tensors results, const Attributes& attributes);

}  // namespace sampan
