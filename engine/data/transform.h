#pragma once

#include <optional>
#include <vector>

#include "engine/data/draws.h"
#include "engine/data/resample.h"

namespace sampan::data {

/// What a transform has decided for one sample, such as a crop's corner. A mask or boxes follow
/// their image by sharing its choice.
using Choice = std::vector<double>;

/// A crop that lies inside the image, and then a resize, unless `size` is the crop's.
struct Resampling {
  cv::Rect crop;
  cv::Size size;
  Filter filter = Filter::Nearest;
};

/// An image as the row of its source for each of its rows, and the column for each column.
struct Picks {
  [[nodiscard]] cv::Size size() const {
    return {static_cast<int>(columns.size()), static_cast<int>(rows.size())};
  }

  std::vector<int> rows;
  std::vector<int> columns;
  /// The value where either is negative: none yet, one, or one for each channel.
  std::vector<double> fill;
};

/// One step of an image pipeline. Python's transforms and the fused pipeline call the same objects,
/// from many threads, and so give the same pixels.
class Transform {
 public:
  virtual ~Transform() = default;

  /// Whether `choose` draws. Each such step takes the next call number for its `Draws`.
  [[nodiscard]] virtual bool is_random() const { return false; }
  [[nodiscard]] virtual Choice choose(cv::Size /*size*/, Draws& /*draws*/) const { return {}; }
  /// May return the image, or a view of it.
  [[nodiscard]] virtual Image apply(const Image& image, const Choice& choice) const = 0;

  /// What `apply` does, if it is exactly that. The pipeline then decodes only the crop, and
  /// computes only the pixels that a later crop keeps.
  [[nodiscard]] virtual std::optional<Resampling> as_resampling(cv::Size /*size*/,
                                                                const Choice& /*choice*/) const {
    return std::nullopt;
  }

  /// Does to `picks` what `apply` does to an image, if picks can say that.
  [[nodiscard]] virtual bool pick(Picks& /*picks*/, const Choice& /*choice*/) const {
    return false;
  }

  /// Whether the step is not random, and each value of its result depends only on the value at that
  /// place and channel, or on the only channel. The pipeline turns a last run of these into a
  /// table.
  [[nodiscard]] virtual bool maps_values() const { return false; }
};

}  // namespace sampan::data
