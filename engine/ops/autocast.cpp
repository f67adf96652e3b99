#include "engine/ops/autocast.h"

#include <algorithm>
#include <bit>

#include "engine/ops/copy.h"

namespace sampan {
namespace {

bool is_castable(DType dtype) { return is_floating(dtype) && dtype != DType::Float64; }

bool is_half(const Value& operand) {
  return is_castable(operand.dtype()) && operand.dtype() != DType::Float32;
}

/// The half type that some operands share, if the others do not promote it. Otherwise float32.
DType type_of_mixture(std::span<const Value> operands, Promotion promotion) {
  const auto half = std::ranges::find_if(operands, is_half);
  if (half == operands.end()) return DType::Float32;
  const auto promotes = [&](const Value& other) {
    if (is_half(other)) return other.dtype() != half->dtype();
    return promotion != Promotion::Never && other.is_tensor() && other.dtype() == DType::Float32 &&
           broadcasts_to(half->tensor().shape(), other.tensor().shape());
  };
  return std::ranges::any_of(operands, promotes) ? DType::Float32 : half->dtype();
}

Tensor converted(std::string_view op, const Tensor& x, bool is_image) {
  if (!x.defined()) return x;
  const DType dtype = auto_cast_type(op, x.dtype());
  if (dtype == x.dtype()) return x;
  Axes order = x.layout().order();
  if (is_image && x.rank() == 4) order = {0, 2, 3, 1};
  const bool is_parameter = requires_gradient(x) && is_leaf(x);
  return is_parameter ? current_auto_cast()->shared_copy(x, dtype, order) : copy(x, dtype, order);
}

}  // namespace

Tensor AutoCast::shared_copy(const Tensor& parameter, DType dtype, const Axes& order) {
  static const Op& copy_op = find_op("copy");
  // A block around a whole loop may see new leaves without end.
  if (std::has_single_bit(copies_.size())) {
    std::erase_if(copies_, [](const auto& entry) { return entry.second.source.expired(); });
  }
  const std::shared_ptr<Storage>& storage = parameter.storage();
  Copy& kept = copies_[storage->serial];
  const bool is_current =
      kept.values.defined() && !kept.values.storage()->is_lost &&
      kept.version == storage->version && kept.layout.same_elements(parameter.layout()) &&
      kept.values.dtype() == dtype &&
      kept.values.layout().same_strides(Layout::dense(dtype, parameter.shape(), order));
  if (!is_current) {
    kept = {storage, parameter.layout(), storage->version, copy(parameter.detach(), dtype, order)};
  }
  const Tensor result = kept.values.detach();
  if (wants_history({&parameter, 1})) record_history(copy_op, {&parameter, 1}, {&result, 1}, {});
  return result;
}

std::shared_ptr<AutoCast>& current_auto_cast() {
  thread_local std::shared_ptr<AutoCast> current;
  return current;
}

DType auto_cast_type(std::string_view op, DType given) {
  const AutoCast* current = current_auto_cast().get();
  if (current == nullptr || !is_castable(given)) return given;
  const auto found = current->policy().types.find(op);
  return found == current->policy().types.end() ? given : found->second;
}

DType auto_cast_type(std::string_view op, DType given, std::span<const Value> operands) {
  const AutoCast* current = current_auto_cast().get();
  if (current == nullptr) return given;
  const Promotion promotion = current->policy().promotion;
  const bool may_narrow = given == DType::Float32 && promotion != Promotion::Always;
  return auto_cast_type(op, may_narrow ? type_of_mixture(operands, promotion) : given);
}

Tensor auto_cast(std::string_view op, const Tensor& x) { return converted(op, x, false); }

Tensor auto_cast_image(std::string_view op, const Tensor& x) { return converted(op, x, true); }

}  // namespace sampan
