// The windows that the pooling kernels in vector/ share.

#include "engine/cpu/pooling.h"

#include <algorithm>

#include "engine/ops/pooling.h"

namespace sampan::cpu {
namespace {

std::vector<Span> spans(const PoolingOptions& options, std::size_t axis, Dim input, Dim output) {
  std::vector<Span> result;
  for (Dim i = 0; i < output; ++i) {
    if (options.adaptive != 0) {
      const Dim begin = i * input / output;
      const Dim end = ceil_divide((i + 1) * input, output);
      result.push_back({begin, end, end - begin});
      continue;
    }
    const Sweep along = sweep(options.window, axis, input, options.size[axis]);
    const Dim start = i * along.stride - along.pad_before;
    const Dim stop = std::min(start + along.size, input + along.pad_after);
    const Dim begin = std::max<Dim>(start, 0);
    const Dim end = std::min(stop, input);
    result.push_back({begin, end, options.exclusive != 0 ? end - begin : stop - start});
  }
  return result;
}

bool are_pairs(const std::vector<Span>& spans, Dim size) {
  Dim next = 0;
  for (const Span& span : spans) {
    if (span.begin != next || span.end != next + 2) return false;
    next = span.end;
  }
  return next == size;
}

}  // namespace

Windows::Windows(const Node& node, bool is_gradient) {
  const auto options = unpack<PoolingOptions>(node.attributes);
  const Shape& image = (is_gradient ? node.outputs : node.inputs)[0].layout.shape;
  const Shape& pooled = (is_gradient ? node.inputs : node.outputs)[0].layout.shape;
  batch = image[0];
  channels = image[1];
  height = image[2];
  width = image[3];
  rows = spans(options, 0, height, pooled[2]);
  columns = spans(options, 1, width, pooled[3]);
}

bool Windows::halve() const { return are_pairs(rows, height) && are_pairs(columns, width); }

}  // namespace sampan::cpu
