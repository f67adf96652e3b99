#pragma once

// Mixed precision: the type in which an op runs while this thread has an `AutoCast`.

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "engine/ops/history.h"
#include "engine/ops/value.h"

namespace sampan {

/// When an elementwise op on half and float32 operands gives float32.
enum class Promotion : std::uint8_t {
  Always,
  /// Not for an operand that is broadcast over a half one, as a parameter or a statistic is.
  UnlessBroadcast,
  Never,
};

/// Ops that it does not name follow their operands. Float64 and integers are never touched.
struct CastPolicy {
  std::map<std::string, DType, std::less<>> types;
  Promotion promotion = Promotion::Always;
};

/// A policy in force, with the parameters that were cast under it.
class AutoCast {
 public:
  explicit AutoCast(std::shared_ptr<const CastPolicy> policy) : policy_(std::move(policy)) {}

  [[nodiscard]] const CastPolicy& policy() const { return *policy_; }
  /// A copy that the uses of an unchanged parameter share. Each has a history of its own, so that
  /// their gradients add up in the parameter's type.
  Tensor shared_copy(const Tensor& parameter, DType dtype, const Axes& order);

 private:
  struct Copy {
    std::weak_ptr<Storage> source;
    Layout layout;
    std::uint64_t version = 0;
    Tensor values;
  };

  std::shared_ptr<const CastPolicy> policy_;
  /// By the serial of the parameter's storage.
  std::unordered_map<std::uint64_t, Copy> copies_;
};

/// This thread's, or null.
std::shared_ptr<AutoCast>& current_auto_cast();

struct NoAutoCast : Scoped<std::shared_ptr<AutoCast>> {
  NoAutoCast() : Scoped(current_auto_cast(), nullptr) {}
};

/// The type in which the op runs on operands of type `given`.
DType auto_cast_type(std::string_view op, DType given);
/// The same for an elementwise op, whose operands have the common type `given`.
DType auto_cast_type(std::string_view op, DType given, std::span<const Value> operands);

/// An operand in that type. One that is undefined stays so.
Tensor auto_cast(std::string_view op, const Tensor& x);
/// The same, but if it takes a copy, that is channels-last.
Tensor auto_cast_image(std::string_view op, const Tensor& x);

}  // namespace sampan
