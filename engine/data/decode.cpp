#include "engine/data/decode.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <system_error>

#include "engine/core/error.h"
#include "engine/data/decoder.h"
#include "engine/data/exif.h"
#include "engine/data/stb_library.h"

namespace sampan::data {
namespace {

struct Format {
  std::string_view signature;
  StoredImage (*open)(FileBytes, Decoding);
};

constexpr std::array<Format, 4> kFormats{{{"\xFF\xD8\xFF", open_jpeg},
                                          {"\x89PNG\r\n\x1A\n", open_png},
                                          {"BM", open_bmp},
                                          {"GIF8", open_gif}}};

[[noreturn]] void fail_with_errno() { fail(std::generic_category().message(errno)); }

class OpenFile {
 public:
  explicit OpenFile(const std::string& path) {
    if (path.find('\0') != std::string::npos) fail("a path cannot hold a null byte");
    // Opening a pipe would otherwise wait for a writer.
    descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor_ < 0) fail_with_errno();
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

/// Not a mapping, which would end the process if the file shrank.
FileBytes read_start(int descriptor, std::size_t most) {
  FileBytes file{std::make_unique_for_overwrite<char[]>(most)};
  while (file.size < most) {
    const ssize_t count = pread(descriptor, file.data.get() + file.size, most - file.size,
                                static_cast<off_t>(file.size));
    if (count == 0) break;
    if (count > 0) {
      file.size += count;
    } else if (errno != EINTR) {
      fail_with_errno();
    }
  }
  return file;
}

class UprightImage final : public LazyImage {
 public:
  UprightImage(std::unique_ptr<LazyImage> stored, Orientation orientation)
      : stored_(std::move(stored)), orientation_(orientation) {}

  [[nodiscard]] cv::Size size() const override { return orientation_.upright(stored_->size()); }

  Image read(cv::Rect region) override {
    if (region.empty() || (region & cv::Rect({}, size())) != region) {
      fail("the region to decode is empty, or not inside the image");
    }
    return orientation_.upright(stored_->read(orientation_.stored(region, size())));
  }

 private:
  std::unique_ptr<LazyImage> stored_;
  Orientation orientation_;
};

}  // namespace

void check_pixel_limit(std::int64_t width, std::int64_t height) {
  if (height > 0 && width > kMaxImagePixels / height) {
    fail("its size of ", width, " x ", height, " exceeds limit of ", kMaxImagePixels, " pixels");
  }
}

std::unique_ptr<LazyImage> open_image(const std::string& path, Decoding decoding) {
  return open_image(OpenFile(path).descriptor(), decoding);
}

std::unique_ptr<LazyImage> open_image(int descriptor, Decoding decoding) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_with_errno();
  // Pillow reads a piece at a time, so it also gets what is too long to hold.
  if (!S_ISREG(status.st_mode) || status.st_size > std::numeric_limits<int>::max() / 2) {
    return nullptr;
  }
  const FileBytes start = read_start(descriptor, 8);
  const auto* format = std::ranges::find_if(
      kFormats, [&](const Format& known) { return start.view().starts_with(known.signature); });
  if (format == kFormats.end() || (format->open != open_jpeg && !has_stb())) return nullptr;
  StoredImage stored = format->open(read_start(descriptor, status.st_size), decoding);
  if (!stored.pixels) return nullptr;
  return std::make_unique<UprightImage>(std::move(stored.pixels),
                                        Orientation(decoding.upright ? stored.orientation : 1));
}

}  // namespace sampan::data
