#pragma once

#include <array>

#include "tests/cuda/stand_in/library.h"

namespace stand_in {

/// A finalized convolution of cuDNN's.
struct Convolution {
  enum Part : std::uint8_t { Input, Weight, Output };
  using Pair = std::array<std::int64_t, 2>;

  /// The images as [N, H, W, C], and the weight as [H, W, C / groups, filters].
  std::array<DeviceArray, 3> arrays;
  /// The part whose value or gradient is computed from the other two.
  Part result = Output;
  Pair pad_before{}, pad_after{}, stride{}, dilation{};
  double alpha = 1, beta = 0;

  [[nodiscard]] std::int64_t size(Part part, std::size_t axis) const {
    return arrays[part].axes[axis].size;
  }
  [[nodiscard]] std::int64_t groups() const { return size(Input, 3) / size(Weight, 2); }

  /// Tensor cores round float32 operands to TF32.
  void compute(bool on_tensor_cores) const;
};

}  // namespace stand_in
