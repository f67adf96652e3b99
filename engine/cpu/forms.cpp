#include "engine/cpu/kernel.h"

namespace sampan::cpu {
namespace {

DType at_least_single(DType dtype) { return is_floating(dtype) ? compute_type(dtype) : dtype; }

}  // namespace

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

}  // namespace sampan::cpu
