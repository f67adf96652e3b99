#include "engine/cpu/vector/loops.h"

#include "engine/core/error.h"
#include "engine/ops/elementwise_kind.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/loops.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/functions.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

template <class T, int Arity, class Row>
void run_row(std::byte* result, const std::byte* a, const std::byte* b, const std::byte* c,
             std::int64_t count) {
  for_each_pack<T>(count, [&](std::int64_t at, std::int64_t length) SAMPAN_INLINE {
    const auto load = [&](const std::byte* operand, int index) SAMPAN_INLINE {
      if (index >= Arity) return Pack<T>();
      return Pack<T>::load(reinterpret_cast<const T*>(operand) + at, length);
    };
    Row::compute(load(a, 0), load(b, 1), load(c, 2))
        .store(reinterpret_cast<T*>(result) + at, length);
  });
}

template <ElementwiseKind Kind, int Arity, class Row>
Loop loop_in(DType dtype) {
  if constexpr (Kind == ElementwiseKind::Whole) {
    return run_row<std::int64_t, Arity, Row>;
  } else {
    if constexpr (Kind != ElementwiseKind::Real) {
      if (dtype == DType::Int64) return run_row<std::int64_t, Arity, Row>;
    }
    return dtype == DType::Float64 ? run_row<double, Arity, Row> : run_row<float, Arity, Row>;
  }
}

#define SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc)          \
  struct name##_row {                                                     \
    template <class Number>                                               \
    static HWY_INLINE Number compute(Number a, [[maybe_unused]] Number b, \
                                     [[maybe_unused]] Number c) {         \
      return value;                                                       \
    }                                                                     \
  };
#include "engine/ops/elementwise.inc"

Loop find_loop(std::string_view op, DType dtype) {
#define SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc) \
  if (op == #name) return loop_in<ElementwiseKind::kind, arity, name##_row>(dtype);
#include "engine/ops/elementwise.inc"
  fail<RuntimeError>(op, " has no vector loop");
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(find_loop);

Loop elementwise_loop(std::string_view op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_loop)(op, dtype);
}

}  // namespace sampan::cpu
#endif
