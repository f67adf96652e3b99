// RandAugment (Cubuk et al., 2020) and TrivialAugment (Müller and Hutter, 2021).

#include <opencv2/core.hpp>

#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

enum Move : std::uint8_t { Identity, ShearX, ShearY, ShiftX, ShiftY, Rotate, kMoveCount };

constexpr std::array kAdjustments{
    Adjustment::Brightness, Adjustment::Saturation, Adjustment::Contrast,     Adjustment::Sharpness,
    Adjustment::Posterize,  Adjustment::Solarize,   Adjustment::AutoContrast, Adjustment::Equalize};

/// How far each operation goes at the highest magnitude.
struct Limits {
  double shear;
  double shift_share;
  double shift_pixels;
  double degrees;
  double factor;
  double dropped_bits;
};

constexpr Limits kRandAugment{0.3, 150.0 / 331, 0, 30, 0.9, 4};
constexpr Limits kTrivialAugment{0.99, 0, 32, 135, 0.99, 6};

class Policy final : public Step {
 public:
  Policy(int count, std::optional<int> magnitude, int bins, bool only_moves, Filter filter,
         Fill fill)
      : count_(count),
        magnitude_(magnitude),
        bins_(bins),
        only_moves_(only_moves),
        filter_(filter),
        fill_(std::move(fill)),
        limits_(magnitude ? kRandAugment : kTrivialAugment) {}

  bool is_random() const override { return true; }

  /// Pairs of an operation, which is a move or after those an adjustment, and a level from -1 to 1.
  Choice choose(cv::Size /*size*/, Draws& draws) const override {
    Choice choice;
    for (int drawn = 0; drawn < count_; ++drawn) {
      choice.push_back(draws.integer(0, kMoveCount + kAdjustments.size() - 1));
      const double level = (magnitude_ ? *magnitude_ : draws.integer(0, bins_ - 1)) / (bins_ - 1.0);
      choice.push_back(draws.uniform() < 0.5 ? level : -level);
    }
    return choice;
  }

  Image apply(const Image& image, const Choice& choice) const override {
    const double white = only_moves_ ? 0 : white_of(image);
    Image result = image;
    for (std::size_t at = 0; at < choice.size(); at += 2) {
      const int operation = static_cast<int>(choice[at]);
      if (operation < kMoveCount) {
        result = warped(result, warp(image.size(), operation, choice[at + 1]), filter_, fill_);
      } else if (!only_moves_) {
        const Adjustment adjustment = kAdjustments[operation - kMoveCount];
        result = adjusted(result, white, adjustment, amount(adjustment, choice[at + 1]));
      }
    }
    return result;
  }

  Placement place(cv::Size size, const Choice& choice) const override {
    cv::Matx33d backward = cv::Matx33d::eye();
    for (std::size_t at = 0; at < choice.size(); at += 2) {
      backward = backward * warp(size, static_cast<int>(choice[at]), choice[at + 1]).backward;
    }
    return {backward.inv(), size};
  }

 private:
  Warp warp(cv::Size size, int operation, double level) const {
    if (operation == Rotate) return rotation_of(size, level * limits_.degrees, false, std::nullopt);
    const auto shift = [&](int side) {
      return std::trunc(level * (limits_.shift_share * side + limits_.shift_pixels));
    };
    Warp result{.size = size};
    if (operation == ShearX) result.backward(0, 1) = level * limits_.shear;
    if (operation == ShearY) result.backward(1, 0) = level * limits_.shear;
    if (operation == ShiftX) result.backward(0, 2) = shift(size.width);
    if (operation == ShiftY) result.backward(1, 2) = shift(size.height);
    return result;
  }

  double amount(Adjustment adjustment, double level) const {
    if (adjustment == Adjustment::Posterize)
      return 8 - std::nearbyint(std::abs(level) * limits_.dropped_bits);
    if (adjustment == Adjustment::Solarize) return 255 * (1 - std::abs(level));
    return 1 + level * limits_.factor;
  }

  int count_;
  std::optional<int> magnitude_;
  int bins_;
  bool only_moves_;
  Filter filter_;
  Fill fill_;
  Limits limits_;
};

}  // namespace

StepPtr augment(int count, std::optional<int> magnitude, int bins, bool only_moves, Filter filter,
                Fill fill) {
  return std::make_shared<Policy>(count, magnitude, bins, only_moves, filter, std::move(fill));
}

}  // namespace sampan::vision
