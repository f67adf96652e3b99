#include "engine/data/resample_weights.h"

#include <cmath>
#include <numbers>

namespace sampan::data {
namespace {

double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double radius_of(Filter filter) {
  if (filter == Filter::Lanczos) return 3;
  if (filter == Filter::Bicubic) return 2;
  return filter == Filter::Box ? 0.5 : 1;
}

double response(Filter filter, double offset) {
  if (filter == Filter::Box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::Bilinear) return 1 - x;
  if (filter == Filter::Lanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::Hamming)
    return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * std::cos(x * std::numbers::pi));
  // Keys' cubic with a = -0.5.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

}  // namespace

Weights::Weights(int input, int output, Filter filter, const cv::Range& wanted) : reach(wanted) {
  if (input == output) return;
  const double scale = static_cast<double>(input) / output;
  // Widening the filter when shrinking is what prevents aliasing.
  const double width = std::max(scale, 1.0);
  const double radius = radius_of(filter) * width;
  spans.reserve(wanted.size());
  exact.reserve(wanted.size() * static_cast<std::size_t>(2 * radius + 2));
  for (int position = wanted.start; position < wanted.end; ++position) {
    const double centre = (position + 0.5) * scale;
    const auto start = static_cast<int>(std::max(centre - radius + 0.5, 0.0));
    reach.end = static_cast<int>(std::min<double>(centre + radius + 0.5, input));
    if (spans.empty()) reach.start = start;
    spans.push_back({start - reach.start, reach.end - start, exact.size()});
    double total = 0;
    for (int source = start; source < reach.end; ++source) {
      total += exact.emplace_back(response(filter, (source - centre + 0.5) * (1 / width)));
    }
    for (std::size_t i = spans.back().index; i < exact.size() && total != 0; ++i) exact[i] /= total;
  }
  fixed.reserve(exact.size());
  for (const double weight : exact) {
    fixed.push_back(
        static_cast<std::int32_t>(weight * (1 << kFractionBits) + std::copysign(0.5, weight)));
  }
}

std::vector<int> nearest_positions(int input, int output) {
  const double scale = static_cast<double>(input) / output;
  std::vector<int> positions(output);
  // A running sum, because its rounding decides Pillow's ties.
  double centre = scale / 2;
  for (int& position : positions) {
    position = std::min(static_cast<int>(centre), input - 1);
    centre += scale;
  }
  return positions;
}

}  // namespace sampan::data
