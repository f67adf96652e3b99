#pragma once

// What both back ends need to prepare sorts, scans and samplers.

#include "engine/cuda/kernels/sample.h"
#include "engine/cuda/kernels/scan.h"
#include "engine/cuda/kernels/sort.h"
#include "engine/ops/scan.h"
#include "engine/runtime/kernels.h"

namespace sampan {

inline cuda::Lines lines_along(const Shape& shape, std::int64_t axis) {
  const std::size_t at = resolve_axis(axis, shape.size());
  cuda::Lines lines{.count = 1, .length = shape[at], .stride = 1};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != at) lines.count *= shape[i];
    if (i > at) lines.stride *= shape[i];
  }
  return lines;
}

/// For `stage`: the node with its first `count` inputs contiguous and in the compute type `dtype`.
inline Node with_contiguous_inputs(Node node, std::size_t count, DType dtype) {
  for (std::size_t i = 0; i < count; ++i) {
    node.inputs[i].layout = Layout::contiguous(dtype, node.inputs[i].layout.shape);
  }
  return node;
}

/// The node with all its inputs contiguous, in the compute type in which they meet.
inline Node with_common_inputs(const Node& node) {
  const DType common = promote(node.inputs[0].layout.dtype, node.inputs.back().layout.dtype);
  return with_contiguous_inputs(node, node.inputs.size(), compute_type(common));
}

/// A scan's form. Its result is int64 positions, or has the type of its inputs.
inline Node as_scan(const Node& node) {
  Node wanted = with_common_inputs(node);
  DType& result = wanted.outputs[0].layout.dtype;
  result = is_floating(result) ? wanted.inputs[0].layout.dtype : DType::Int64;
  return wanted;
}

/// A sampler's form. Its parameters have its result's compute type.
inline Node as_sampler(const Node& node) {
  const DType dtype = compute_type(node.outputs[0].layout.dtype);
  Node wanted = with_contiguous_inputs(node, node.inputs.size() - 1, dtype);
  wanted.outputs[0].layout.dtype = dtype;
  return wanted;
}

/// Picks the instance for the first input, which has a compute type.
template <template <class> class Concrete>
std::unique_ptr<Kernel> make_for_compute_type(const Node& node) {
  const DType dtype = node.inputs[0].layout.dtype;
  if (dtype == DType::Int64) return make<Concrete<std::int64_t>>(node);
  return dtype == DType::Float64 ? make<Concrete<double>>(node) : make<Concrete<float>>(node);
}

// The parameters that a node fixes. `bound` adds the addresses of one run.

inline cuda::SearchParameters search_parameters(const Node& node) {
  const Shape& sorted = node.inputs[0].layout.shape;
  const Layout& values = node.inputs[1].layout;
  return {.count = values.count(),
          .length = sorted.back(),
          .per_row = sorted.size() == 1 ? values.count() : values.shape.back(),
          .right = node.attributes[0] != 0};
}

inline cuda::SearchParameters bound(cuda::SearchParameters search, const Arguments& arguments) {
  search.sorted = arguments.input<void>(0);
  search.values = arguments.input<void>(1);
  search.result = arguments.output<std::int64_t>(0);
  return search;
}

inline cuda::ScanParameters scan_parameters(const Node& node) {
  const auto [axis, reversed] = unpack<ScanOptions>(node.attributes);
  return {.lines = lines_along(node.inputs[0].layout.shape, axis), .reversed = reversed != 0};
}

inline cuda::ScanParameters bound(cuda::ScanParameters scan, const Arguments& arguments) {
  scan.x = arguments.input<void>(0);
  scan.links = arguments.input<void>(1);
  scan.result = arguments.output<void>(0);
  return scan;
}

inline cuda::SampleParameters sample_parameters(const Node& node) {
  return {.count = node.outputs[0].layout.count(), .step = node.inputs[0].layout.count() > 1};
}

inline cuda::SampleParameters bound(cuda::SampleParameters sample, const Arguments& arguments) {
  sample.first = arguments.input<void>(0);
  sample.second = arguments.input<void>(arguments.input_count - 2);
  sample.state = arguments.input<std::uint64_t>(arguments.input_count - 1);
  sample.result = arguments.output<void>(0);
  return sample;
}

}  // namespace sampan
