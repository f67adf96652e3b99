#pragma once

// Pooling over the bins of regions of images [N, C, H, W]. A bin weighs a pixel by a weight for its
// row, from `rows` [regions, down, H], times one for its column, from `columns` [regions, across,
// W]. `owners` [regions, down, across] holds each bin's image. Results are [regions, C, down,
// across].

#include "engine/graph/op.h"

namespace sampan {

/// The weighted sums. Pixels of weight zero are not read, and only the images get a gradient.
Tensor region_sum(const Tensor& images, const Tensor& owners, const Tensor& rows,
                  const Tensor& columns);
/// Where the first largest pixel of non-zero weight is, counted through [N, H, W]; or else -1.
Tensor region_argmax(const Tensor& images, const Tensor& owners, const Tensor& rows,
                     const Tensor& columns);

/// The sizes that the kernels work with.
struct RegionSizes {
  Dim images, channels, height, width, regions, down, across;

  RegionSizes(const Layout& all_images, const Layout& owners)
      : images(all_images.shape[0]),
        channels(all_images.shape[1]),
        height(all_images.shape[2]),
        width(all_images.shape[3]),
        regions(owners.shape[0]),
        down(owners.shape[1]),
        across(owners.shape[2]) {}
};

}  // namespace sampan
