// Rotations, and affine and perspective warps. cv::warpAffine rounds positions to 1/32 of a pixel
// and blends the fill into the edge; these sample where and how Pillow does.

#include <cstring>
#include <functional>
#include <opencv2/core.hpp>

#include "engine/core/error.h"
#include "vision/transforms/cpp/steps.h"

namespace sampan::vision {
namespace {

using Matrix = cv::Matx33d;

double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

cv::Point2d affine_of(const Matrix& m, double x, double y) {
  return {m(0, 0) * x + m(0, 1) * y + m(0, 2), m(1, 0) * x + m(1, 1) * y + m(1, 2)};
}

bool is_affine(const Matrix& m) { return m(2, 0) == 0 && m(2, 1) == 0; }

/// Calls `visit(source, pixel)` for each pixel of `result` whose centre comes from inside `size`.
template <class Visit>
void for_each_source(const Matrix m, cv::Size size, Image& result, Visit visit) {
  const bool divides = !is_affine(m);
  const std::size_t bytes = result.elemSize();
  for (int y = 0; y < result.rows; ++y) {
    uchar* pixel = result.ptr(y);
    for (int x = 0, width = result.cols; x < width; ++x, pixel += bytes) {
      cv::Point2d source = affine_of(m, x + 0.5, y + 0.5);
      if (divides) source /= m(2, 0) * (x + 0.5) + m(2, 1) * (y + 0.5) + 1;
      if (source.x >= 0 && source.x < size.width && source.y >= 0 && source.y < size.height) {
        visit(source, pixel);
      }
    }
  }
}

/// Whether Pillow would step through the source in 16.16 fixed point, which picks other pixels.
bool uses_fixed_point(const Matrix& m, cv::Size size) {
  if (!is_affine(m)) return false;
  for (const int x : {0, size.width}) {
    for (const int y : {0, size.height}) {
      const cv::Point2d corner = affine_of(m, x, y);
      if (!(std::abs(corner.x) < 32768 && std::abs(corner.y) < 32768)) return false;
    }
  }
  return true;
}

/// Along one axis, each place of the result that has a source, and that source.
std::vector<std::array<int, 2>> picks(double origin, double stride, int sources, int places) {
  std::vector<std::array<int, 2>> found;
  double source = origin + stride * 0.5;
  for (int place = 0; place < places; ++place, source += stride) {
    if (source >= 0 && source < sources) found.push_back({place, static_cast<int>(source)});
  }
  return found;
}

/// `Bytes` is the size of a pixel, or 0 for any.
template <std::size_t Bytes>
void pick_nearest(const Image& image, const Matrix& m, Image& result) {
  const std::size_t bytes = Bytes == 0 ? image.elemSize() : Bytes;
  const auto copy = [bytes, data = image.data, step = image.step[0]](std::size_t x, std::size_t y,
                                                                     uchar* pixel) {
    std::memcpy(pixel, data + y * step + x * bytes, Bytes == 0 ? bytes : Bytes);
  };
  if (is_affine(m) && m(0, 1) == 0 && m(1, 0) == 0) {
    const auto columns = picks(m(0, 2), m(0, 0), image.cols, result.cols);
    for (const auto [y, row] : picks(m(1, 2), m(1, 1), image.rows, result.rows)) {
      uchar* pixels = result.ptr(y);
      for (const auto [x, column] : columns) copy(column, row, pixels + x * bytes);
    }
    return;
  }
  if (!uses_fixed_point(m, result.size())) {
    for_each_source(m, image.size(), result, [&](cv::Point2d source, uchar* pixel) {
      copy(static_cast<int>(source.x), static_cast<int>(source.y), pixel);
    });
    return;
  }
  const auto fixed = [](double x, double y) {
    return cv::Point2l(static_cast<std::int64_t>(std::floor(x * 65536 + 0.5)),
                       static_cast<std::int64_t>(std::floor(y * 65536 + 0.5)));
  };
  const cv::Point2l across = fixed(m(0, 0), m(1, 0));
  const cv::Point2l down = fixed(m(0, 1), m(1, 1));
  cv::Point2l start =
      fixed(m(0, 2) + m(0, 0) * 0.5 + m(0, 1) * 0.5, m(1, 2) + m(1, 0) * 0.5 + m(1, 1) * 0.5);
  const cv::Size_<std::size_t> size(image.cols, image.rows);
  for (int y = 0; y < result.rows; ++y, start += down) {
    uchar* pixel = result.ptr(y);
    cv::Point2l source = start;
    for (int x = 0, width = result.cols; x < width; ++x, pixel += bytes, source += across) {
      // Negative positions wrap to beyond the size.
      const auto column = static_cast<std::size_t>(source.x >> 16);
      const auto row = static_cast<std::size_t>(source.y >> 16);
      if (column < size.width && row < size.height) copy(column, row, pixel);
    }
  }
}

template <class Number>
double between(const std::array<Number, 2>& v, double share) {
  return v[0] + (v[1] - v[0]) * share;
}

template <class Number>
double between(const std::array<Number, 4>& v, double share) {
  const double square = 2 * (v[0] - v[1]) + v[2] - v[3];
  const double cube = -v[0] + v[1] - v[2] + v[3];
  return v[1] + share * (v[2] - v[0] + share * (square + share * cube));
}

template <class Value, int Taps>
void sample(const Image& image, const Matrix& m, Image& result) {
  const int channels = image.channels();
  const cv::Size size = image.size();
  const auto* values = image.ptr<Value>();
  const std::size_t stride = image.step1();
  for_each_source(m, size, result, [=](cv::Point2d source, uchar* pixel) {
    source -= cv::Point2d(0.5, 0.5);
    const cv::Point corner(cvFloor(source.x), cvFloor(source.y));
    const cv::Point2d share = source - cv::Point2d(corner);
    std::array<const Value*, Taps> rows;
    std::array<int, Taps> columns;
    for (int tap = 0; tap < Taps; ++tap) {
      rows[tap] = values + std::clamp(corner.y + tap + 1 - Taps / 2, 0, size.height - 1) * stride;
      columns[tap] = std::clamp(corner.x + tap + 1 - Taps / 2, 0, size.width - 1) * channels;
    }
    for (int channel = 0; channel < channels; ++channel) {
      std::array<double, Taps> column;
      for (int y = 0; y < Taps; ++y) {
        std::array<decltype(+Value{}), Taps> row;
        for (int x = 0; x < Taps; ++x) row[x] = rows[y][columns[x] + channel];
        column[y] = between(row, share.x);
      }
      if constexpr (std::is_same_v<Value, uchar>) {
        pixel[channel] = std::clamp(static_cast<int>(between(column, share.y)), 0, 255);
      } else {
        reinterpret_cast<Value*>(pixel)[channel] = between(column, share.y);
      }
    }
  });
}

template <class Value>
void interpolate(const Image& image, const Matrix& m, Filter filter, Image& result) {
  (filter == Filter::Bilinear ? sample<Value, 2> : sample<Value, 4>)(image, m, result);
}

/// Makes `m` read its points from a grid whose origin is at (x, y) of the old one.
void move_origin(Matrix& m, double x, double y) {
  const cv::Point2d origin = affine_of(m, x, y);
  m(0, 2) = origin.x;
  m(1, 2) = origin.y;
}

/// The linear map `m` about a centre, for a result that is then shifted.
Matrix about(Matrix m, cv::Size size, std::optional<Point> center, Point shift) {
  const auto [x, y] = center.value_or(Point{size.width / 2.0, size.height / 2.0});
  move_origin(m, -x - shift[0], -y - shift[1]);
  m(0, 2) += x;
  m(1, 2) += y;
  return m;
}

/// Scales, shears along y and then x, turns clockwise, and shifts.
Warp affine_warp(cv::Size size, double degrees, Point shift, double scale, Point shear,
                 std::optional<Point> center) {
  const double turn = radians(degrees);
  const double lean = std::tan(radians(shear[0]));
  const double tilt = radians(shear[1]);
  const cv::Point2d x_axis =
      cv::Point2d(std::cos(turn - tilt), std::sin(turn - tilt)) / std::cos(tilt);
  const cv::Point2d y_axis = cv::Point2d(-std::sin(turn), std::cos(turn)) - x_axis * lean;
  // Turns and shears keep areas, so the inverse is the adjugate.
  const Matrix inverse(y_axis.y / scale, -y_axis.x / scale, 0, -x_axis.y / scale, x_axis.x / scale,
                       0, 0, 0, 1);
  return {about(inverse, size, center, shift), size};
}

std::optional<Matrix> homography(const Corners& from, const Corners& to) {
  std::array<double, 64> terms;
  std::array<double, 8> targets;
  for (int corner = 0; corner < 4; ++corner) {
    const auto [x, y] = from[corner];
    const auto [u, v] = to[corner];
    const std::array<double, 16> rows{x, y, 1, 0, 0, 0, -u * x, -u * y,
                                      0, 0, 0, x, y, 1, -v * x, -v * y};
    std::ranges::copy(rows, terms.begin() + 16 * corner);
    std::ranges::copy(to[corner], targets.begin() + 2 * corner);
  }
  Matrix m = Matrix::eye();
  const bool is_solved = cv::solve(Image(8, 8, CV_64F, terms.data()),
                                   Image(8, 1, CV_64F, targets.data()), Image(8, 1, CV_64F, m.val));
  if (!is_solved || !(std::abs(cv::determinant(m)) > 1e-12)) return std::nullopt;
  return m;
}

class Warping final : public Step {
 public:
  using Planner = std::function<Warp(cv::Size, Draws&)>;

  Warping(bool is_random, Filter filter, Fill fill, Planner planner)
      : is_random_(is_random),
        filter_(filter),
        fill_(std::move(fill)),
        planner_(std::move(planner)) {}

  bool is_random() const override { return is_random_; }

  Choice choose(cv::Size size, Draws& draws) const override {
    const Warp planned = planner_(size, draws);
    Choice choice(std::begin(planned.backward.val), std::end(planned.backward.val));
    choice.push_back(planned.size.width);
    choice.push_back(planned.size.height);
    return choice;
  }

  Image apply(const Image& image, const Choice& choice) const override {
    return warped(image, warp(choice), filter_, fill_);
  }

  Placement place(cv::Size /*size*/, const Choice& choice) const override {
    const auto [backward, size] = warp(choice);
    return {backward.inv(), size};
  }

 private:
  static Warp warp(const Choice& choice) {
    return {Matrix(choice.data()), cv::Size2d(choice[9], choice[10])};
  }

  bool is_random_;
  Filter filter_;
  Fill fill_;
  Planner planner_;
};

double draw(Range range, Draws& draws) { return draws.uniform(range[0], range[1]); }

}  // namespace

Warp rotation_of(cv::Size size, double degrees, bool expand, std::optional<Point> center) {
  degrees = std::fmod(degrees, 360);
  const double turn = -radians(degrees < 0 ? degrees + 360 : degrees);
  // To 15 decimals, so that quarter turns are exact.
  const auto rounded = [](double value) {
    return static_cast<double>(std::nearbyint(value * 1e15L)) / 1e15;
  };
  const double cosine = rounded(std::cos(turn));
  const double sine = rounded(std::sin(turn));
  Warp warp{about({cosine, sine, 0, -sine, cosine, 0, 0, 0, 1}, size, center, {0, 0}), size};
  if (!expand) return warp;
  if (cosine == 0 && !center) {
    warp.size = {size.height, size.width};
  } else {
    const auto [width, height] = cv::Size2d(size);
    const std::array corners{affine_of(warp.backward, 0, 0), affine_of(warp.backward, width, 0),
                             affine_of(warp.backward, 0, height),
                             affine_of(warp.backward, width, height)};
    const auto extent = [&](double cv::Point2d::* axis) {
      const auto [low, high] = std::ranges::minmax(corners, {}, axis);
      return std::max(std::ceil(high.*axis) - std::floor(low.*axis), 1.0);
    };
    warp.size = checked_size(extent(&cv::Point2d::x), extent(&cv::Point2d::y));
  }
  move_origin(warp.backward, (size.width - warp.size.width) / 2.0,
              (size.height - warp.size.height) / 2.0);
  return warp;
}

Image warped(const Image& image, const Warp& warp, Filter filter, const Fill& fill) {
  if (warp.backward == Matrix::eye() && warp.size == image.size()) return image;
  Image result = filled(warp.size, image.type(), fill);
  if (filter == Filter::Nearest) {
    const std::size_t bytes = image.elemSize();
    (bytes == 1   ? pick_nearest<1>
     : bytes == 3 ? pick_nearest<3>
                  : pick_nearest<0>)(image, warp.backward, result);
  } else if (image.depth() == CV_8U) {
    interpolate<uchar>(image, warp.backward, filter, result);
  } else if (image.depth() == CV_32F) {
    interpolate<float>(image, warp.backward, filter, result);
  } else {
    Image real;
    image.convertTo(real, CV_64F);
    result.convertTo(result, CV_64F);
    interpolate<double>(real, warp.backward, filter, result);
    result.convertTo(result, image.depth());
  }
  return result;
}

StepPtr random_rotation(Range degrees, bool expand, std::optional<Point> center, Filter filter,
                        Fill fill) {
  return std::make_shared<Warping>(true, filter, std::move(fill), [=](cv::Size size, Draws& draws) {
    return rotation_of(size, draw(degrees, draws), expand, center);
  });
}

StepPtr affine(double degrees, Point shift, double scale, Point shear, std::optional<Point> center,
               Filter filter, Fill fill) {
  return std::make_shared<Warping>(false, filter, std::move(fill), [=](cv::Size size, Draws&) {
    return affine_warp(size, degrees, shift, scale, shear, center);
  });
}

StepPtr random_affine(Range degrees, Point reach, Range scale, std::array<Range, 2> shear,
                      std::optional<Point> center, Filter filter, Fill fill) {
  return std::make_shared<Warping>(true, filter, std::move(fill), [=](cv::Size size, Draws& draws) {
    const double turn = draw(degrees, draws);
    const Point shift{std::trunc(draws.uniform(-1, 1) * reach[0] * size.width),
                      std::trunc(draws.uniform(-1, 1) * reach[1] * size.height)};
    const double zoom = draw(scale, draws);
    return affine_warp(size, turn, shift, zoom, {draw(shear[0], draws), draw(shear[1], draws)},
                       center);
  });
}

StepPtr perspective(Corners from, Corners to, Filter filter, Fill fill) {
  const std::optional<Matrix> backward = homography(to, from);
  if (!backward) fail("perspective: expected two sets of four corners, with no three in a line");
  return std::make_shared<Warping>(false, filter, std::move(fill),
                                   [=](cv::Size size, Draws&) { return Warp{*backward, size}; });
}

StepPtr random_perspective(double probability, double distortion, Filter filter, Fill fill) {
  return std::make_shared<Warping>(true, filter, std::move(fill), [=](cv::Size size, Draws& draws) {
    if (draws.uniform() >= probability) return Warp{.size = size};
    const std::array sides{size.width, size.height};
    const Point far{size.width - 1.0, size.height - 1.0};
    const Corners from{{{0, 0}, {far[0], 0}, far, {0, far[1]}}};
    Corners to = from;
    for (Point& corner : to) {
      for (const int axis : {0, 1}) {
        const int half = sides[axis] / 2;
        const int inward = draws.integer(0, static_cast<int>(distortion * half));
        corner[axis] += corner[axis] == 0 ? inward : -inward;
      }
    }
    return Warp{homography(to, from).value_or(Matrix::eye()), size};
  });
}

}  // namespace sampan::vision
