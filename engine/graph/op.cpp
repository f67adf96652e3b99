#include "engine/graph/op.h"

#include <algorithm>
#include <utility>

namespace sampan {
namespace {

std::vector<const Op*>& registry() {
  static auto& ops = *new std::vector<const Op*>;
  return ops;
}

}  // namespace

const Op& define(Op op) noexcept {
  op.index = registry().size();
  return *registry().emplace_back(std::make_unique<Op>(std::move(op)).release());
}

const std::vector<const Op*>& all_ops() { return registry(); }

const Op& find_op(std::string_view name) {
  const auto found = std::ranges::find(registry(), name, &Op::name);
  if (found == registry().end()) fail("there is no op named ", name);
  return **found;
}

std::string describe_operands(const std::vector<std::string_view>& names,
                              const std::vector<Layout>& inputs, bool with_types) {
  std::string operands;
  for (std::size_t i = 0; i < std::min(names.size(), inputs.size()); ++i) {
    operands += text(i > 0 ? ", " : "", names[i], ' ');
    operands += with_types ? text(inputs[i]) : text(inputs[i].shape);
  }
  return operands;
}

void locate(Error& error, std::string_view op, const std::vector<std::string_view>& names,
            const std::vector<Layout>& inputs) {
  const bool with_types = dynamic_cast<TypeError*>(&error) != nullptr;
  error.locate(op, describe_operands(names, inputs, with_types));
}

std::vector<Layout> layouts_of(Tensors tensors) {
  std::vector<Layout> layouts;
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) layouts.push_back(tensor.layout());
  }
  return layouts;
}

}  // namespace sampan
