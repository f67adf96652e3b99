#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "engine/core/layout.h"
#include "engine/core/storage.h"

namespace sampan {

struct GradientNode;
struct TensorState;

/// A handle. Copies share the elements and the gradient; `const` protects only the handle.
class Tensor {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<Storage> storage, const Layout& layout);
  /// A dense tensor that an op has yet to write.
  Tensor(const Layout& layout, Device device);

  /// Numbers from the host as an op's operand. Changing them never changes the plan.
  static Tensor scalars(DType dtype, const Shape& shape, const void* values);

  [[nodiscard]] bool defined() const { return state_ != nullptr; }
  [[nodiscard]] TensorState& state() const { return *state_; }
  [[nodiscard]] bool is_only_handle() const { return state_.use_count() == 1; }

  [[nodiscard]] const std::shared_ptr<Storage>& storage() const;
  [[nodiscard]] const Layout& layout() const;
  [[nodiscard]] Device device() const { return storage()->device; }
  [[nodiscard]] DType dtype() const { return layout().dtype; }
  [[nodiscard]] const Shape& shape() const { return layout().shape; }
  [[nodiscard]] Dim size(std::int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }
  [[nodiscard]] std::size_t rank() const { return layout().rank(); }
  [[nodiscard]] Dim count() const { return layout().count(); }

  /// The same elements, cut off from autograd.
  [[nodiscard]] Tensor detach() const { return {storage(), layout()}; }

 private:
  std::shared_ptr<TensorState> state_;
};

using Tensors = std::span<const Tensor>;

struct TensorState {
  TensorState(std::shared_ptr<Storage> storage, const Layout& layout)
      : storage(std::move(storage)), layout(layout) {}

  std::shared_ptr<Storage> storage;
  Layout layout;

  /// Read this through `requires_gradient`, which first brings a view up to date.
  bool requires_gradient = false;
  /// The op that made this tensor, and which of its results it is. A leaf has none, or a node
  /// without an op that holds its hooks: ask `is_leaf`.
  std::shared_ptr<GradientNode> producer;
  std::size_t result = 0;

  Tensor gradient;
  /// A cleared gradient is all zeros, but takes no memory until someone looks.
  bool gradient_is_zero = false;
  /// If this is a sparse gradient: the row of the leaf that each of its rows belongs to.
  Tensor rows;

  /// For a view: the tensor whose history an in-place write through the view rewrites.
  Tensor base;
  /// Counts those rewrites. A view whose count is behind its base's has an outdated producer.
  std::uint64_t revision = 0;
};

inline const std::shared_ptr<Storage>& Tensor::storage() const { return state_->storage; }
inline const Layout& Tensor::layout() const { return state_->layout; }

}  // namespace sampan
