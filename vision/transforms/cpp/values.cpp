// Steps that rescale or replace values, whatever colours they stand for.

#include <opencv2/core.hpp>

#include "engine/core/error.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

class ScaleToUnit final : public Step {
 public:
  bool maps_values() const override { return true; }

  Image apply(const Image& image, const Choice& /*choice*/) const override {
    if (image.depth() == CV_8U) return scaled<std::uint8_t>(image);
    return image.depth() == CV_16U ? scaled<std::uint16_t>(image) : image;
  }

 private:
  /// Divides, since multiplying by the reciprocal rounds differently from Paddle.
  template <class Value>
  static Image scaled(const Image& image) {
    Image result(image.size(), CV_32FC(image.channels()));
    const int count = image.cols * image.channels();
    for (int y = 0; y < image.rows; ++y) {
      const auto* in = image.ptr<Value>(y);
      auto* out = result.ptr<float>(y);
      for (int x = 0; x < count; ++x) out[x] = in[x] / float{std::numeric_limits<Value>::max()};
    }
    return result;
  }
};

class Normalize final : public Step {
 public:
  Normalize(std::vector<float> means, std::vector<float> deviations, bool planar)
      : means_(std::move(means)), deviations_(std::move(deviations)), planar_(planar) {}

  bool maps_values() const override { return !planar_; }

  Image apply(const Image& image, const Choice& /*choice*/) const override {
    const int given = planar_ ? image.rows : image.channels();
    const int count = static_cast<int>(std::max(means_.size(), deviations_.size()));
    if (given != count && given != 1 && count != 1) {
      fail("normalize: the mean and std are for ", count, " channels, but the image has ", given);
    }
    Image values = image;
    if (given < count) {
      checked_size(image.cols, image.rows, count);
      if (planar_) {
        values = cv::repeat(image, count, 1);
      } else {
        cv::merge(std::vector(count, image), values);
      }
    }
    if (image.depth() == CV_64F) return normalized<double>(values);
    if (image.depth() != CV_32F) values.convertTo(values, CV_32F);
    return normalized<float>(values);
  }

 private:
  template <class Real>
  Image normalized(const Image& image) const {
    Image result(image.size(), image.type());
    const int count = image.cols * image.channels();
    // Statistics spread over a whole row let the loop use vectors, whatever the channel count.
    const auto spread = [&](const std::vector<float>& values) {
      std::vector<Real> row(values.begin(), values.end());
      row.resize(planar_ ? image.rows : count);
      for (std::size_t x = values.size(); x < row.size(); ++x) row[x] = row[x - values.size()];
      return row;
    };
    const std::vector<Real> means = spread(means_);
    const std::vector<Real> deviations = spread(deviations_);
    for (int y = 0; y < image.rows; ++y) {
      const auto* in = image.ptr<Real>(y);
      auto* out = result.ptr<Real>(y);
      if (planar_) {
        for (int x = 0; x < count; ++x) out[x] = (in[x] - means[y]) / deviations[y];
      } else {
        for (int x = 0; x < count; ++x) out[x] = (in[x] - means[x]) / deviations[x];
      }
    }
    return result;
  }

  std::vector<float> means_;
  std::vector<float> deviations_;
  bool planar_;
};

class ReverseChannels final : public Step {
 public:
  Image apply(const Image& image, const Choice& /*choice*/) const override {
    std::vector<Image> planes;
    cv::split(image, planes);
    Image result;
    cv::merge(std::vector(planes.rbegin(), planes.rend()), result);
    return result;
  }
};

class RandomErasing final : public Step {
 public:
  RandomErasing(double probability, Range scale, Range ratio, std::optional<Fill> fill)
      : probability_(probability), scale_(scale), ratio_(ratio), fill_(std::move(fill)) {}

  bool is_random() const override { return true; }

  Choice choose(cv::Size size, Draws& draws) const override {
    if (draws.uniform() >= probability_) return {};
    // The ratio is height over width here, as in Paddle.
    const auto drawn = draw_region(size, scale_, {1 / ratio_[1], 1 / ratio_[0]}, 1, draws);
    if (!drawn) return {};
    const cv::Rect2d region = *drawn;
    return {region.x, region.y, region.width, region.height, draws.uniform(1, 0x1p53)};
  }

  Image apply(const Image& image, const Choice& choice) const override {
    if (choice.empty()) return image;
    Image result = image.clone();
    const Image region = result(cv::Rect2d(choice[0], choice[1], choice[2], choice[3]));
    cv::RNG noise(static_cast<std::uint64_t>(choice[4]));
    if (fill_) {
      filled(region.size(), image.type(), *fill_).copyTo(region);
    } else if (image.depth() >= CV_32F) {
      noise.fill(region.reshape(1), cv::RNG::NORMAL, 0, 1);
    } else {
      noise.fill(region.reshape(1), cv::RNG::UNIFORM, 0, image.depth() == CV_16U ? 65536 : 256);
    }
    return result;
  }

 private:
  double probability_;
  Range scale_;
  Range ratio_;
  std::optional<Fill> fill_;
};

class GaussianNoise final : public Step {
 public:
  GaussianNoise(double mean, double deviation) : mean_(mean), deviation_(deviation) {}

  bool is_random() const override { return true; }

  Choice choose(cv::Size /*size*/, Draws& draws) const override {
    return {draws.uniform(1, 0x1p53)};
  }

  Image apply(const Image& image, const Choice& choice) const override {
    const double white = white_of(image);
    Image values(image.rows, image.cols * image.channels(), CV_32F);
    cv::RNG(static_cast<std::uint64_t>(choice[0]))
        .fill(values, cv::RNG::NORMAL, mean_ * white, deviation_ * white);
    cv::add(values, image.reshape(1), values, cv::noArray(), CV_32F);
    clip(values, white);
    values.convertTo(values, image.depth());
    return values.reshape(image.channels());
  }

 private:
  double mean_;
  double deviation_;
};

}  // namespace

StepPtr scale_to_unit() { return std::make_shared<ScaleToUnit>(); }

StepPtr normalize(std::vector<float> means, std::vector<float> deviations, bool planar) {
  return std::make_shared<Normalize>(std::move(means), std::move(deviations), planar);
}

StepPtr reverse_channels() { return std::make_shared<ReverseChannels>(); }

StepPtr random_erasing(double probability, Range scale, Range ratio, std::optional<Fill> fill) {
  return std::make_shared<RandomErasing>(probability, scale, ratio, std::move(fill));
}

StepPtr gaussian_noise(double mean, double deviation) {
  return std::make_shared<GaussianNoise>(mean, deviation);
}

}  // namespace sampan::vision
