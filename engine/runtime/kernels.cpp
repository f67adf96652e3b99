#include "engine/runtime/kernels.h"

#include <algorithm>
#include <vector>

namespace sampan {
namespace {

class Nothing : public Kernel {
  void run(const Arguments& /*arguments*/) const override {}
};

class Staged : public Kernel {
 public:
  Staged(Device device, const Node& node, Node wanted, KernelFactory factory) {
    const std::size_t inputs = node.inputs.size();
    std::int64_t inner_scratch = 0;
    for (std::size_t i = 0; i < inputs + node.outputs.size(); ++i) {
      const Layout& actual = (i < inputs ? node.inputs[i] : node.outputs[i - inputs]).layout;
      Layout& form = (i < inputs ? wanted.inputs[i] : wanted.outputs[i - inputs]).layout;
      const bool is_placed = device == Device::Cpu || actual.is_aligned() || !form.is_aligned();
      if (actual.dtype == form.dtype && actual.same_strides(form) && is_placed) continue;
      form.offset = 0;
      copies_.push_back(
          {i, reserve_scratch(form.bytes()),
           i < inputs ? make_copy(device, actual, form) : make_copy(device, form, actual)});
      inner_scratch = std::max(inner_scratch, copies_.back().kernel->scratch_bytes());
    }
    inner_ = factory(wanted);
    inner_scratch_ = reserve_scratch(std::max(inner_scratch, inner_->scratch_bytes()));
  }

  /// The inner kernel alone, if no operand needs a copy.
  std::unique_ptr<Kernel> take_if_direct() { return copies_.empty() ? std::move(inner_) : nullptr; }

  void run(const Arguments& arguments) const override {
    std::vector<std::byte*>& operands = operands_;
    operands.assign(arguments.operands.begin(), arguments.operands.end());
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
  /// Reused under the engine lock.
  mutable std::vector<std::byte*> operands_;
};

class Concat : public Kernel {
 public:
  Concat(Device device, const Node& node) {
    Layout target = node.outputs[0].layout;
    const std::size_t axis = resolve_axis(node.attributes[0], target.rank());
    const std::int64_t start = target.offset;
    std::int64_t scratch = 0;
    for (const Operand& part : node.inputs) {
      target.shape = part.layout.shape;
      parts_.emplace_back((target.offset - start) * size_of(target.dtype),
                          make_copy(device, part.layout, target));
      target.offset += target.shape[axis] * target.strides[axis];
      scratch = std::max(scratch, parts_.back().second->scratch_bytes());
    }
    reserve_scratch(scratch);
  }

  void run(const Arguments& arguments) const override {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto& [offset, copy] = parts_[i];
      run_copy(*copy, arguments.operands[i], arguments.output<std::byte>(0) + offset,
               arguments.scratch);
    }
  }

 private:
  std::vector<std::pair<std::int64_t, std::unique_ptr<Kernel>>> parts_;
};

}  // namespace

void KernelTable::add(std::initializer_list<std::string_view> ops, KernelFactory factory) {
  for (const std::string_view op : ops) factories_[op] = factory;
}

bool KernelTable::serves(const Op& op) const {
  return op.is(kElementwise) || factories_.contains(op.name);
}

std::unique_ptr<Kernel> KernelTable::prepare(const Node& node, KernelFactory elementwise) const {
  const auto is_empty = [](const Operand& output) { return output.layout.count() == 0; };
  if (!node.outputs.empty() && std::ranges::all_of(node.outputs, is_empty)) {
    return std::make_unique<Nothing>();
  }
  if (!serves(*node.op)) fail<RuntimeError>(node.op->name, " has no kernel for this device");
  return node.op->is(kElementwise) ? elementwise(node) : factories_.at(node.op->name)(node);
}

std::unique_ptr<Kernel> make_copy(Device device, const Layout& from, const Layout& to) {
  static const Op& copy = find_op("copy");
  return backend(device).prepare(
      {.op = &copy, .inputs = {{.layout = from}}, .outputs = {{.layout = to}}});
}

void run_copy(const Kernel& copy, std::byte* from, std::byte* to, std::byte* scratch) {
  const std::array operands{from, to};
  copy.run({.operands = operands, .input_count = 1, .scratch = scratch});
}

std::unique_ptr<Kernel> make_concat(Device device, const Node& node) {
  return std::make_unique<Concat>(device, node);
}

std::unique_ptr<Kernel> stage(Device device, const Node& node, const Node& wanted,
                              KernelFactory factory) {
  auto staged = std::make_unique<Staged>(device, node, wanted, factory);
  if (auto direct = staged->take_if_direct()) return direct;
  return staged;
}

Node with_form(Node node, Layout (*form)(const Layout&)) {
  for (Operand& input : node.inputs) input.layout = form(input.layout);
  for (Operand& output : node.outputs) output.layout = form(output.layout);
  return node;
}

}  // namespace sampan
