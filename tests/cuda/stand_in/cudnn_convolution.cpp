#include "tests/cuda/stand_in/cudnn_convolution.h"

namespace stand_in {
namespace {

/// The products of one input pixel, one tap and one output pixel.
void add_products(const Convolution& convolution, double* input, double* weight, double* output) {
  const std::int64_t channels = convolution.size(Convolution::Weight, 2);
  const std::int64_t all_filters = convolution.size(Convolution::Weight, 3);
  const std::int64_t groups = convolution.groups();
  const std::int64_t filters = all_filters / groups;
  for (std::int64_t group = 0; group < groups; ++group, weight += filters, output += filters) {
    for (std::int64_t channel = 0; channel < channels; ++channel, ++input) {
      double* row = weight + channel * all_filters;
      double value = *input;
      if (convolution.result == Convolution::Output) {
        for (std::int64_t i = 0; i < filters; ++i) output[i] += value * row[i];
      } else if (convolution.result == Convolution::Weight) {
        for (std::int64_t i = 0; i < filters; ++i) row[i] += value * output[i];
      } else {
        for (std::int64_t i = 0; i < filters; ++i) value += row[i] * output[i];
        *input = value;
      }
    }
  }
}

}  // namespace

void Convolution::compute(bool on_tensor_cores) const {
  std::array<std::vector<double>, 3> values;
  for (const Part part : {Input, Weight, Output}) {
    values[part] = part == result ? std::vector(arrays[part].count(), 0.0) : arrays[part].read();
    if (!on_tensor_cores || arrays[part].type != CUDA_R_32F) continue;
    for (double& value : values[part]) value = round_to_bits(value, 11);
  }
  const std::int64_t height = size(Input, 1), width = size(Input, 2);
  const std::int64_t rows = size(Output, 1), columns = size(Output, 2);
  for (std::int64_t pixel = 0; pixel < size(Output, 0) * rows * columns; ++pixel) {
    const std::int64_t image = pixel / columns / rows;
    const std::int64_t top = pixel / columns % rows * stride[0] - pad_before[0];
    const std::int64_t left = pixel % columns * stride[1] - pad_before[1];
    for (std::int64_t tap = 0; tap < size(Weight, 0) * size(Weight, 1); ++tap) {
      const std::int64_t y = top + tap / size(Weight, 1) * dilation[0];
      const std::int64_t x = left + tap % size(Weight, 1) * dilation[1];
      if (y < 0 || y >= height || x < 0 || x >= width) continue;
      add_products(*this, &values[Input][((image * height + y) * width + x) * size(Input, 3)],
                   &values[Weight][tap * size(Weight, 2) * size(Weight, 3)],
                   &values[Output][pixel * size(Output, 3)]);
    }
  }
  std::vector<double>& sums = values[result];
  const std::vector<double> before =
      beta == 0 ? std::vector(sums.size(), 0.0) : arrays[result].read();
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = alpha * sums[i] + beta * before[i];
  arrays[result].write(sums);
}

}  // namespace stand_in
