#include "engine/data/exif.h"

#include <opencv2/core.hpp>
#include <optional>

#include "engine/data/decoder.h"

namespace sampan::data {
namespace {

using namespace std::string_view_literals;

std::optional<int> exif_orientation(std::string_view exif) {
  constexpr std::uint32_t kOrientationTag = 0x0112;
  constexpr std::size_t kEntryBytes = 12;
  enum Type { Short = 3, Long = 4, SignedShort = 8, SignedLong = 9 };

  while (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  if (!exif.starts_with("II*\0"sv) && !exif.starts_with("MM\0*"sv)) return std::nullopt;
  const std::endian order = exif[0] == 'I' ? std::endian::little : std::endian::big;
  const auto number = [&](std::size_t at, int length) {
    return number_at(exif, at, length, order);
  };
  const std::size_t directory = number(4, 4);
  const std::size_t end = std::min(exif.size(), directory + 2 + number(directory, 2) * kEntryBytes);
  for (std::size_t entry = directory + 2; entry + kEntryBytes <= end; entry += kEntryBytes) {
    if (number(entry, 2) != kOrientationTag) continue;
    const std::uint32_t type = number(entry + 2, 2);
    if (type == Short || type == SignedShort) return number(entry + 8, 2);
    return type == Long || type == SignedLong ? number(entry + 8, 4) : 1;
  }
  return std::nullopt;
}

int xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (std::size_t at = xmp.find(kName); at != std::string_view::npos; at = xmp.find(kName)) {
    xmp.remove_prefix(at + kName.size());
    for (const std::string_view opening : {"=\"", ">"}) {
      const std::uint32_t digit = number_at(xmp, opening.size(), 1) - '0';
      if (xmp.starts_with(opening) && digit <= 9) return static_cast<int>(digit);
    }
  }
  return 1;
}

}  // namespace

int find_orientation(std::string_view exif, std::string_view xmp) {
  const std::optional<int> orientation = exif_orientation(exif);
  return orientation ? *orientation : xmp_orientation(xmp);
}

Orientation::Orientation(int number)
    : transposes_(number >= 5 && number <= 8),
      mirrors_x_(number == 2 || number == 3 || number == 6 || number == 7),
      mirrors_y_(number == 3 || number == 4 || number == 7 || number == 8) {}

cv::Size Orientation::upright(cv::Size stored) const {
  return transposes_ ? cv::Size(stored.height, stored.width) : stored;
}

Image Orientation::upright(const Image& stored) const {
  if (!transposes_ && !mirrors_x_ && !mirrors_y_) return stored;
  Image turned;
  if (transposes_) cv::transpose(stored, turned);
  if (mirrors_x_ || mirrors_y_) {
    const int flip_code = mirrors_x_ && mirrors_y_ ? -1 : static_cast<int>(mirrors_x_);
    cv::flip(transposes_ ? turned : stored, turned, flip_code);
  }
  return turned;
}

cv::Rect Orientation::stored(cv::Rect region, cv::Size upright) const {
  if (mirrors_x_) region.x = upright.width - region.x - region.width;
  if (mirrors_y_) region.y = upright.height - region.y - region.height;
  return transposes_ ? cv::Rect(region.y, region.x, region.height, region.width) : region;
}

}  // namespace sampan::data
