#include "engine/ops/window.h"

#include <algorithm>

namespace sampan {
namespace {

void require_from(std::int64_t value, std::int64_t lowest, std::string_view name) {
  constexpr std::int64_t kHighest = std::int64_t{1} << 24;
  if (value < lowest || value > kHighest) {
    fail("the ", name, " must be from ", lowest, " to ", kHighest, ", not ", value);
  }
}

}  // namespace

Sweep sweep(const Window& window, std::size_t axis, Dim input, Dim size) {
  Sweep result{.input = input,
               .output = 0,
               .size = size,
               .stride = window.stride[axis],
               .dilation = window.dilation[axis],
               .pad_before = window.pad_before[axis],
               .pad_after = window.pad_after[axis]};
  const char* name = axis == 0 ? "height" : "width";
  require_from(input, 1, name);
  require_from(size, 1, "kernel size");
  require_from(result.stride, 1, "stride");
  require_from(result.dilation, 1, "dilation");
  require_from(result.pad_before, 0, "padding");
  require_from(result.pad_after, 0, "padding");

  const Dim reach = (size - 1) * result.dilation + 1;
  if (window.pad_same != 0) {
    const Dim padding =
        std::max<Dim>(round_up(input, result.stride) - result.stride + reach - input, 0);
    result.pad_before = padding / 2;
    result.pad_after = padding - result.pad_before;
  }
  const Dim padded = input + result.pad_before + result.pad_after;
  if (padded < reach) {
    fail("the kernel spans ", reach, " but the padded ", name, " is only ", padded);
  }
  result.output = (padded - reach) / result.stride + 1;
  // The extra window must start inside the input, or it would hold nothing.
  if (window.ceil_mode != 0 && (padded - reach) % result.stride != 0 &&
      result.output * result.stride < input + result.pad_before) {
    ++result.output;
  }
  return result;
}

}  // namespace sampan
