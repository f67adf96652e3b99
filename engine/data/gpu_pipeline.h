#pragma once

#include "engine/cuda/batches.h"
#include "engine/data/pipeline.h"

namespace sampan::data {

/// Gives a pipeline's batches on the GPU, with the same values. One thread may use it at a time.
class GpuPipeline {
 public:
  explicit GpuPipeline(Pipeline pipeline);

  /// Transforms on the host. If only steps that map values then remain of bytes, the bytes travel,
  /// and the GPU does those steps.
  Tensor run(const ImageSource& source, cuda::Indices indices, std::uint64_t seed,
             cuda::Indices positions);

  /// Whether `gather` suits images of this shape, [N, H, W, C]: before the steps that map values,
  /// there may be only flips, crops and padding.
  [[nodiscard]] bool can_gather(const Shape& images) const;
  /// Does all steps on the GPU, where the uint8 `images` are.
  Tensor gather(const Tensor& images, cuda::Indices indices, std::uint64_t seed,
                cuda::Indices positions);

 private:
  [[nodiscard]] std::optional<cuda::Framing> frame(const Shape& images, std::uint64_t seed,
                                                   cuda::Indices positions) const;
  Tensor finish(const Tensor& images, cuda::Indices indices, const cuda::Framing& framing);

  Pipeline whole_;
  /// The steps before those that map values.
  Pipeline head_;
  bool head_gives_bytes_;
  /// For images with so many channels.
  Tensor table_;
  Dim table_channels_ = 0;
};

}  // namespace sampan::data
