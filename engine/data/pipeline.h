#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/core/tensor.h"
#include "engine/data/decode.h"
#include "engine/data/transform.h"

namespace sampan::data {

/// Images by index. Many threads call it at once.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  [[nodiscard]] virtual std::int64_t size() const = 0;
  [[nodiscard]] virtual std::unique_ptr<LazyImage> open(std::int64_t index) const = 0;
};

std::unique_ptr<LazyImage> already_decoded(Image image);

using Steps = std::span<const std::shared_ptr<const Transform>>;

/// What steps that map values make of the 256 levels, in a row of pixels of this OpenCV type.
Image table_of(Steps steps, int type);
DType dtype_of(int depth);

/// Takes each image of a batch through the transforms and into its place, on all cores.
struct Pipeline {
  std::vector<std::shared_ptr<const Transform>> steps;
  /// The batch's shape is [N, C, H, W] and not [N, H, W, C]. Memory is channels-last either way.
  bool channels_first = true;
  /// The first step gets float32 levels.
  bool from_floats = false;

  /// The last run of steps that map values.
  [[nodiscard]] Steps last_steps() const;

  /// `positions` has each sample's place in the epoch, which with `seed` fixes its random choices.
  [[nodiscard]] Tensor run(const ImageSource& source, std::span<const std::int64_t> indices,
                           std::uint64_t seed, std::span<const std::int64_t> positions) const;
};

}  // namespace sampan::data
