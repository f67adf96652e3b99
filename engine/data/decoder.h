#pragma once

// What the decoders of the formats share.

#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/data/decode.h"

namespace sampan::data {

struct FileBytes {
  std::unique_ptr<char[]> data;
  std::size_t size = 0;

  [[nodiscard]] std::string_view view() const { return {data.get(), size}; }
};

/// The unsigned number in `length` bytes at `offset`. Bytes past the end count as 0.
inline std::uint32_t number_at(std::string_view bytes, std::size_t offset, int length,
                               std::endian order = std::endian::big) {
  std::uint32_t number = 0;
  for (int i = 0; i < length; ++i) {
    const std::size_t at = offset + (order == std::endian::big ? i : length - 1 - i);
    number = number << 8 | (at < bytes.size() ? static_cast<std::uint8_t>(bytes[at]) : 0U);
  }
  return number;
}

/// Pixels as the file lays them out, or null to leave the file to Pillow.
struct StoredImage {
  std::unique_ptr<LazyImage> pixels;
  /// EXIF's number for the way that they are turned.
  int orientation = 1;
};

StoredImage open_jpeg(FileBytes file, Decoding decoding);

/// Each takes only the files for which stb_image gives the pixels that Pillow gives.
StoredImage open_png(FileBytes file, Decoding decoding);
StoredImage open_bmp(FileBytes file, Decoding decoding);
StoredImage open_gif(FileBytes file, Decoding decoding);

}  // namespace sampan::data
