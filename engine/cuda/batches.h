#pragma once

// Batches out of data that is on the GPU. The host checks the indices, so nothing waits for the
// device. A negative index counts from the end. The results have no history.

#include <array>
#include <span>
#include <vector>

#include "engine/core/tensor.h"
#include "engine/cuda/kernels/batches.h"

namespace sampan::cuda {

using Indices = std::span<const std::int64_t>;

/// Those rows of each column. The columns are contiguous, and equally long.
std::vector<Tensor> batch_rows(Tensors columns, Indices indices);

/// Where the pixels of a batch come from.
struct Framing {
  Dim height = 0;
  Dim width = 0;
  /// For each sample, its image's row for each row, then the column for each column. A negative one
  /// gives `fill`. Without any, images are taken whole.
  std::vector<std::int16_t> picks;
  std::array<std::uint8_t, BatchImageParameters::kMostChannels> fill{};
};

/// Frames some of the contiguous uint8 `images` [N, H, W, C], and looks their levels up in `table`
/// [256, channels]. One channel serves for all. The result is [samples, height, width, channels].
Tensor batch_images(const Tensor& images, Indices indices, const Framing& framing,
                    const Tensor& table);

}  // namespace sampan::cuda
