// JPEG through libjpeg-turbo, with the settings and so the pixels of Pillow.

// jpeglib.h needs FILE.
#include <cstdio>
//
#include <jpeglib.h>

#include <algorithm>
#include <array>
#include <span>

#include "engine/core/error.h"
#include "engine/data/decoder.h"
#include "engine/data/exif.h"

namespace sampan::data {
namespace {

using namespace std::string_view_literals;

/// Each scan is a pass over the whole image, and may take only a few bytes. Encoders write
/// about 10.
constexpr int kMaxScans = 500;

enum Marker : std::uint8_t {
  Temporary = 0x01,
  LosslessFrame = 0xC3,
  FirstRestart = 0xD0,
  StartOfImage = 0xD8,
  EndOfImage = 0xD9,
  StartOfScan = 0xDA,
  Application1 = 0xE1,
  Fill = 0xFF,
};

struct Outline {
  std::string_view exif;
  std::string_view xmp;
  bool is_lossless = false;
};

/// Follows the markers to the end of the image. Decoding stops after the last row that is needed,
/// so only this finds every file that is cut short. A thumbnail's end lies inside a segment.
Outline outline_of(std::string_view file) {
  Outline outline;
  int scans = 0;
  for (std::size_t at = file.find('\xFF', 2); at < file.size() - 1; at = file.find('\xFF', at)) {
    const auto marker = static_cast<std::uint8_t>(file[++at]);
    if (marker == EndOfImage) return outline;
    const bool has_segment =
        marker > Temporary && marker != Fill && (marker < FirstRestart || marker > StartOfImage);
    if (!has_segment) continue;
    const std::size_t length = std::max(number_at(file, ++at, 2), 2U);
    if (at + length > file.size()) break;
    const std::string_view segment = file.substr(at + 2, length - 2);
    at += length;
    if (marker == LosslessFrame && scans == 0) {
      outline.is_lossless = true;
    } else if (marker == StartOfScan && ++scans > kMaxScans) {
      fail("the JPEG exceeds limit of ", kMaxScans, " scans");
    } else if (marker == Application1 && scans == 0) {
      if (segment.starts_with("Exif\0\0"sv) && outline.exif.empty()) outline.exif = segment;
      if (segment.starts_with("http://ns.adobe.com/xap/1.0/\0"sv)) outline.xmp = segment;
    }
  }
  fail("the JPEG is truncated: the file ends before the image does");
}

/// libjpeg's state. Its errors are thrown through its frames, which own nothing, and its warnings
/// are dropped: one about the data would come only for the regions that reach that far.
struct Decompressor : jpeg_decompress_struct {
  Decompressor() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr state) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      state->err->format_message(state, message.data());
      fail("the JPEG is damaged or of an unsupported kind: ", message.data());
    };
    errors.emit_message = [](j_common_ptr /*state*/, int /*level*/) {};
    jpeg_create_decompress(this);
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors{};
};

/// Like Pillow, this takes the inks to be inverted, as Adobe writes them, with or without a marker.
Image rgb_of_inks(const Image& inks) {
  Image rgb(inks.size(), CV_8UC3);
  for (int y = 0; y < inks.rows; ++y) {
    const std::uint8_t* in = inks.ptr(y);
    std::uint8_t* out = rgb.ptr(y);
    for (int x = 0; x < inks.cols; ++x, in += 4, out += 3) {
      for (int c = 0; c < 3; ++c) out[c] = (in[c] * in[3] + 127) / 255;
    }
  }
  return rgb;
}

class JpegImage final : public LazyImage {
 public:
  JpegImage(FileBytes file, bool keep_grey) : file_(std::move(file)) {
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.data.get()), file_.size);
    jpeg_read_header(&jpeg_, TRUE);
    check_pixel_limit(jpeg_.image_width, jpeg_.image_height);
    const bool stays_grey = jpeg_.out_color_space == JCS_GRAYSCALE && keep_grey;
    if (jpeg_.out_color_space != JCS_CMYK && !stays_grey) jpeg_.out_color_space = JCS_RGB;
  }

  [[nodiscard]] cv::Size size() const override {
    return {static_cast<int>(jpeg_.image_width), static_cast<int>(jpeg_.image_height)};
  }

  Image read(cv::Rect region) override {
    jpeg_start_decompress(&jpeg_);
    const int left = keep_columns(region.x, region.x + region.width);
    if (region.y > 0) jpeg_skip_scanlines(&jpeg_, region.y);
    Image rows(region.height, static_cast<int>(jpeg_.output_width),
               CV_8UC(jpeg_.output_components));
    std::array<JSAMPROW, 16> starts{};
    for (int done = 0; done < rows.rows;) {
      const int count = std::min<int>(starts.size(), rows.rows - done);
      for (int i = 0; i < count; ++i) starts[i] = rows.ptr(done + i);
      const JDIMENSION decoded = jpeg_read_scanlines(&jpeg_, starts.data(), count);
      if (decoded == 0) fail("the JPEG is damaged: it has too few rows");
      done += static_cast<int>(decoded);
    }
    const Image pixels = rows.colRange(region.x - left, region.x - left + region.width);
    return jpeg_.out_color_space == JCS_CMYK ? rgb_of_inks(pixels) : pixels;
  }

 private:
  /// Narrows decoding to a span in which these columns keep their pixels, and returns its start.
  int keep_columns(int begin, int end) {
    if (smooths_blocks()) return 0;
    // Subsampled colour is interpolated from the samples on both sides, but not at the ends of the
    // span, nor at all in a span of under three samples.
    const int sample = jpeg_.max_h_samp_factor;
    JDIMENSION left = std::max(std::min(begin - (sample - 1), size().width - 3 * sample), 0);
    JDIMENSION width = std::min(end + 3 * (sample - 1), size().width) - left;
    jpeg_crop_scanline(&jpeg_, &left, &width);
    return static_cast<int>(left);
  }

  /// libjpeg estimates what a progressive file has left out from the blocks around.
  [[nodiscard]] bool smooths_blocks() const {
    if (jpeg_.coef_bits == nullptr) return false;
    return std::ranges::any_of(std::span(jpeg_.coef_bits, jpeg_.num_components), [](auto& missing) {
      return std::ranges::any_of(missing, [](int bits) { return bits != 0; });
    });
  }

  FileBytes file_;
  Decompressor jpeg_;
};

}  // namespace

StoredImage open_jpeg(FileBytes file, Decoding decoding) {
  const Outline outline = outline_of(file.view());
  // libjpeg cannot decode a region of these.
  if (outline.is_lossless) return {};
  const int orientation = find_orientation(outline.exif, outline.xmp);
  return {std::make_unique<JpegImage>(std::move(file), decoding.keep_grey), orientation};
}

}  // namespace sampan::data
