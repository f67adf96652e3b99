// Runs every step on awkward images, for the sanitizers. Python's tests compare the pixels.

#include <gtest/gtest.h>

#include <opencv2/core.hpp>

#include "engine/core/error.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

std::vector<StepPtr> every_step() {
  std::vector<StepPtr> steps{
      crop(-2, 3, {6, 30}),
      center_crop({4, 9}, {7}),
      flip(true, 0.5),
      flip(false, std::nullopt),
      scale_to_unit(),
      normalize({0.5F}, {2}, false),
      normalize({0.5F}, {2}, true),
      reverse_channels(),
      random_erasing(1, {0.1, 0.5}, {0.3, 3}, Fill{9}),
      random_erasing(1, {0.1, 0.5}, {0.3, 3}, std::nullopt),
      gaussian_noise(0, 0.1),
      color_jitter({Range{0, 2}, Range{0, 2}, Range{0, 2}, Range{-0.5, 0.5}}),
      grayscale(1),
      grayscale(3),
  };
  for (const Border border : {Border::Constant, Border::Edge, Border::Reflect, Border::Symmetric}) {
    steps.push_back(pad({1, 0, 25, 2}, {3}, border));
    steps.push_back(random_crop({8, 8}, {1, 1, 1, 1}, true, {3}, border));
  }
  for (const Filter filter : {Filter::Nearest, Filter::Bilinear, Filter::Bicubic}) {
    steps.push_back(resize({5, 23}, filter));
    steps.push_back(resize_short_side(3, filter));
    steps.push_back(center_crop_resize({4, 4}, 2, filter));
    steps.push_back(random_resized_crop({6, 7}, {0.1, 1}, {0.5, 2}, filter));
    steps.push_back(random_rotation({-400, 400}, true, Point{1, 2}, filter, {5}));
    steps.push_back(affine(30, {1e30, 0}, 1e-6, {90, 90}, std::nullopt, filter, {5}));
    steps.push_back(random_affine({-90, 90}, {1, 1}, {0.2, 3}, {{{-60, 60}, {-60, 60}}},
                                  std::nullopt, filter, {5}));
    steps.push_back(random_perspective(1, 1, filter, {5}));
    steps.push_back(augment(6, 30, 31, false, filter, {5}));
    steps.push_back(augment(1, std::nullopt, 31, true, filter, {5}));
  }
  return steps;
}

bool is_same(const Image& one, const Image& other) {
  return one.size() == other.size() && one.type() == other.type() &&
         cv::norm(one, other, cv::NORM_INF) == 0;
}

TEST(Transforms, ReadOnlyTheViewThatTheyAreGivenAndLeaveItAlone) {
  const std::vector<StepPtr> steps = every_step();
  std::uint64_t position = 0;
  for (const int type :
       {CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC2, CV_32SC1, CV_32FC1, CV_32FC3, CV_64FC3}) {
    for (const cv::Size size : {cv::Size(1, 1), cv::Size(2, 9), cv::Size(19, 11)}) {
      Image whole(size + cv::Size(2, 2), type);
      cv::RNG(1).fill(whole, cv::RNG::UNIFORM, 0, 256);
      const Image view = whole(cv::Rect({1, 1}, size));
      const Image copy = view.clone();
      for (std::size_t index = 0; index < steps.size(); ++index) {
        SCOPED_TRACE(text("step ", index, ", type ", type, ", width ", size.width));
        Draws draws(0, position++, 0);
        const Choice choice = steps[index]->choose(size, draws);
        const Image result = steps[index]->apply(view, choice);
        EXPECT_EQ(result.size(), steps[index]->place(size, choice).size);
        EXPECT_TRUE(is_same(result, steps[index]->apply(copy, choice)));
        ASSERT_TRUE(is_same(view, copy));
      }
    }
  }
}

TEST(Transforms, RefuseAHugeResultBeforeMakingIt) {
  Draws draws(0, 0, 0);
  EXPECT_THROW((void)resize({1 << 24, 1 << 24}, Filter::Nearest)->choose({2, 2}, draws),
               ValueError);
  EXPECT_THROW((void)resize_short_side(1 << 24, Filter::Nearest)->choose({1, 1 << 24}, draws),
               ValueError);
}

}  // namespace
}  // namespace sampan::vision
