#include "engine/data/pipeline.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <opencv2/core.hpp>

#include "engine/runtime/runtime.h"

namespace sampan::data {
namespace {

Image noise(cv::Size size, int channels, std::uint64_t seed) {
  Image image(size, CV_8UC(channels));
  cv::RNG(seed).fill(image, cv::RNG::UNIFORM, 60, 200);
  return image;
}

double distance(const Image& left, const Image& right) {
  Image difference;
  cv::subtract(left, right, difference, cv::noArray(), CV_64F);
  return cv::norm(difference, cv::NORM_INF);
}

TEST(Resample, BytesFollowFloatsAndAWindowIsACropOnEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Draws draws(0, 0, 0);
    const auto any_size = [&] { return cv::Size(draws.integer(1, 90), draws.integer(1, 50)); };
    for (int round = 0; round < 120; ++round) {
      const Image image = noise(any_size(), draws.integer(1, 4), round + 1);
      const cv::Size size = any_size();
      const auto filter = static_cast<Filter>(round % 6);
      Image floats;
      image.convertTo(floats, round % 5 == 0 ? CV_64F : CV_32F);
      const Image whole = resample(image, size, filter);
      EXPECT_LT(distance(whole, resample(floats, size, filter)), 1.3) << round;
      const cv::Rect window(size.width / 3, size.height / 2, (size.width + 1) / 2, 1);
      EXPECT_EQ(distance(whole(window), resample(image, size, filter, window)), 0) << round;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

struct Noise : ImageSource {
  [[nodiscard]] std::int64_t size() const override { return 9; }
  [[nodiscard]] std::unique_ptr<LazyImage> open(std::int64_t index) const override {
    return already_decoded(noise({30 + static_cast<int>(index), 20}, 3, index + 1));
  }
};

struct Fixed : Transform {
  explicit Fixed(Resampling what) : what(what) {}
  [[nodiscard]] Image apply(const Image& image, const Choice& /*choice*/) const override {
    return resample(image(what.crop), what.size, what.filter);
  }
  [[nodiscard]] std::optional<Resampling> as_resampling(cv::Size /*size*/,
                                                        const Choice& /*choice*/) const override {
    return what;
  }
  Resampling what;
};

TEST(Pipeline, FusedCropsAndResizesEqualTheStepsInTurn) {
  Pipeline pipeline{.channels_first = false};
  for (const Resampling& step : {Resampling{{2, 1, 25, 18}, {25, 18}},
                                 {{1, 2, 20, 15}, {33, 21}, Filter::Bicubic},
                                 {{3, 3, 20, 10}, {20, 10}},
                                 {{1, 1, 18, 9}, {7, 5}, Filter::Bilinear}}) {
    pipeline.steps.push_back(std::make_shared<Fixed>(step));
  }
  const std::vector<std::int64_t> indices{8, 0, 3, 5};
  const Tensor batch = pipeline.run(Noise(), indices, 0, indices);
  ASSERT_EQ(batch.shape(), (Shape{4, 5, 7, 3}));
  Image rows(4 * 5, 7, CV_8UC3);
  to_host(batch, rows.data);
  for (int row = 0; row < 4; ++row) {
    const auto source = Noise().open(indices[row]);
    Image expected = source->read({{0, 0}, source->size()});
    for (const auto& step : pipeline.steps) expected = step->apply(expected, {});
    EXPECT_EQ(distance(rows.rowRange(5 * row, 5 * row + 5), expected), 0);
  }
}

TEST(Pipeline, RefusesUnequalImagesAndMissingSamples) {
  const std::vector<std::int64_t> unequal{0, 1};
  const std::vector<std::int64_t> missing{9};
  EXPECT_THROW((void)Pipeline().run(Noise(), unequal, 0, unequal), ValueError);
  EXPECT_THROW((void)Pipeline().run(Noise(), missing, 0, missing), IndexError);
}

}  // namespace
}  // namespace sampan::data
