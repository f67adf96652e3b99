#include <vector>

#include "engine/cpu/kernel.h"

namespace sampan::cpu {
namespace {

DType at_least_single(DType dtype) { return is_floating(dtype) ? compute_type(dtype) : dtype; }

class Staged : public Kernel {
 public:
  Staged(const Node& node, Node wanted, KernelFactory factory) {
    const std::size_t inputs = node.inputs.size();
    std::int64_t inner_scratch = 0;
    for (std::size_t i = 0; i < inputs + node.outputs.size(); ++i) {
      const Layout& actual = (i < inputs ? node.inputs[i] : node.outputs[i - inputs]).layout;
      const Layout& form = (i < inputs ? wanted.inputs[i] : wanted.outputs[i - inputs]).layout;
      if (actual.dtype == form.dtype && actual.same_strides(form)) continue;
      copies_.push_back({i, reserve_scratch(form.bytes()),
                         i < inputs ? make_copy(actual, form) : make_copy(form, actual)});
      inner_scratch = std::max(inner_scratch, copies_.back().kernel->scratch_bytes());
    }
    inner_ = factory(wanted);
    inner_scratch_ = reserve_scratch(std::max(inner_scratch, inner_->scratch_bytes()));
    operands_ =
        reserve_scratch(bytes_of<std::byte*>(std::ssize(node.inputs) + std::ssize(node.outputs)));
  }

  /// The inner kernel alone, if no operand needs a copy.
  std::unique_ptr<Kernel> take_if_direct() { return copies_.empty() ? std::move(inner_) : nullptr; }

  void run(const Arguments& arguments) const override {
    const std::span operands(scratch_at<std::byte*>(arguments, operands_),
                             arguments.operands.size());
    std::ranges::copy(arguments.operands, operands.begin());
    Arguments inner = arguments;
    inner.operands = operands;
    inner.scratch += inner_scratch_;
    for (const Copy& copy : copies_) {
      operands[copy.operand] = arguments.scratch + copy.offset;
      if (copy.operand >= arguments.input_count) continue;
      run_copy(*copy.kernel, arguments.operands[copy.operand], operands[copy.operand],
               inner.scratch);
    }
    inner_->run(inner);
    for (const Copy& copy : copies_) {
      if (copy.operand < arguments.input_count) continue;
      run_copy(*copy.kernel, operands[copy.operand], arguments.operands[copy.operand],
               inner.scratch);
    }
  }

 private:
  struct Copy {
    std::size_t operand;
    std::int64_t offset;
    std::unique_ptr<Kernel> kernel;
  };

  std::vector<Copy> copies_;
  std::unique_ptr<Kernel> inner_;
  std::int64_t inner_scratch_ = 0;
  std::int64_t operands_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> stage(const Node& node, const Node& wanted, KernelFactory factory) {
  auto staged = std::make_unique<Staged>(node, wanted, factory);
  if (auto direct = staged->take_if_direct()) return direct;
  return staged;
}

Layout widened(const Layout& layout) {
  const DType dtype = at_least_single(layout.dtype);
  return dtype == layout.dtype ? layout : layout.compact(dtype);
}

Layout contiguous(const Layout& layout) {
  return Layout::contiguous(at_least_single(layout.dtype), layout.shape);
}

Layout channels_last(const Layout& layout) {
  if (layout.rank() < 2) return contiguous(layout);
  return Layout::channels_last(at_least_single(layout.dtype), layout.shape);
}

Node with_form(Node node, Layout (*form)(const Layout&)) {
  for (Operand& input : node.inputs) input.layout = form(input.layout);
  for (Operand& output : node.outputs) output.layout = form(output.layout);
  return node;
}

}  // namespace sampan::cpu
