#include "engine/data/decode.h"

#include <gmock/gmock.h>
#include <jpeglib.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <opencv2/core.hpp>
#include <sstream>

#include "engine/core/error.h"
#include "engine/data/stb_library.h"
#include "tests/engine/support.h"

namespace sampan::data {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

enum class Coding { Baseline, Restarts, Arithmetic, Progressive, UnfinishedProgressive };

struct Layout {
  J_COLOR_SPACE space = JCS_YCbCr;
  /// The horizontal and vertical sampling factor of each component.
  std::vector<cv::Size> sampling{{2, 2}, {1, 1}, {1, 1}};
};

/// Noise, in which a wrong neighbour always shows.
std::string jpeg_of_noise(cv::Size size, const Layout& layout = {},
                          Coding coding = Coding::Baseline) {
  const auto channels = static_cast<int>(layout.sampling.size());
  Image pixels(size, CV_8UC(channels));
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, 0, 256);

  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long length = 0;
  jpeg_mem_dest(&jpeg, &bytes, &length);
  jpeg.image_width = size.width;
  jpeg.image_height = size.height;
  jpeg.input_components = channels;
  jpeg.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, layout.space);
  for (int c = 0; c < channels; ++c) {
    jpeg.comp_info[c].h_samp_factor = layout.sampling[c].width;
    jpeg.comp_info[c].v_samp_factor = layout.sampling[c].height;
  }
  jpeg.restart_interval = coding == Coding::Restarts ? 3 : 0;
  jpeg.arith_code = static_cast<boolean>(coding == Coding::Arithmetic);
  if (coding >= Coding::Progressive) jpeg_simple_progression(&jpeg);
  if (coding == Coding::UnfinishedProgressive) jpeg.num_scans = 1;
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < size.height; ++y) {
    JSAMPROW row = pixels.ptr(y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(bytes, bytes + length);
  std::free(bytes);
  return file;
}

std::string with_application_segment(std::string jpeg, const std::string& content) {
  const std::size_t length = content.size() + 2;
  return jpeg.insert(
      2, "\xFF\xE1"s + static_cast<char>(length >> 8) + static_cast<char>(length) + content);
}

std::string exif_of(int orientation) {
  return "Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + static_cast<char>(orientation) +
         std::string(7, '\0');
}

std::string content_of(const fs::path& path) { return text(std::ifstream(path).rdbuf()); }

bool are_equal(const Image& a, const Image& b) {
  return a.size() == b.size() && a.type() == b.type() && cv::norm(a, b, cv::NORM_INF) == 0;
}

Image whole(const fs::path& path, Decoding decoding = {}) {
  const auto image = open_image(path, decoding);
  return image ? image->read({{}, image->size()}) : Image();
}

/// The corner pixels, and then random regions, half of them only a few pixels across.
std::vector<cv::Rect> regions_of(cv::Size size, std::size_t count) {
  const int right = size.width - 1;
  const int bottom = size.height - 1;
  std::vector<cv::Rect> regions{
      {0, 0, 1, 1}, {right, 0, 1, 1}, {0, bottom, 1, 1}, {right, bottom, 1, 1}};
  for (cv::RNG random(2); regions.size() < count;) {
    const int x = random.uniform(0, size.width);
    const int y = random.uniform(0, size.height);
    const int most = regions.size() % 2 == 0 ? 5 : size.area();
    const int width = 1 + random.uniform(0, std::min(most, size.width - x));
    regions.emplace_back(x, y, width, 1 + random.uniform(0, std::min(most, size.height - y)));
  }
  return regions;
}

testing::AssertionResult regions_match_whole(const fs::path& path, std::size_t count) {
  const Image expected = whole(path);
  if (expected.type() != CV_8UC3) return testing::AssertionFailure() << path << " is not RGB";
  for (const cv::Rect& region : regions_of(expected.size(), count)) {
    if (!are_equal(open_image(path)->read(region), expected(region))) {
      return testing::AssertionFailure() << path << " of " << expected.size() << " at " << region;
    }
  }
  return testing::AssertionSuccess();
}

class Decode : public testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder); }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] fs::path saved(const std::string& content) const {
    fs::remove(folder / "image");
    std::ofstream(folder / "image") << content;
    return folder / "image";
  }

  fs::path folder = fs::temp_directory_path() / text("sampan-decode-", getpid());
};

TEST_F(Decode, JpegRegionsAreCropsOfTheWholeForEverySamplingAndCoding) {
  std::vector<Layout> layouts{{JCS_GRAYSCALE, {{1, 1}}},
                              {JCS_GRAYSCALE, {{2, 2}}},
                              {JCS_RGB, {{1, 1}, {1, 1}, {1, 1}}},
                              {JCS_CMYK, {{1, 1}, {1, 1}, {1, 1}, {1, 1}}},
                              {JCS_YCCK, {{2, 2}, {1, 1}, {1, 1}, {2, 2}}},
                              {JCS_YCbCr, {{2, 2}, {1, 2}, {1, 2}}},
                              {JCS_YCbCr, {{2, 2}, {2, 1}, {1, 2}}},
                              {JCS_YCbCr, {{4, 1}, {2, 1}, {1, 1}}},
                              {JCS_YCbCr, {{1, 4}, {1, 2}, {1, 1}}},
                              {JCS_YCbCr, {{1, 1}, {2, 2}, {2, 2}}}};
  for (const cv::Size luma :
       {cv::Size(1, 1), {2, 1}, {1, 2}, {2, 2}, {3, 1}, {1, 3}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}) {
    layouts.push_back({JCS_YCbCr, {luma, {1, 1}, {1, 1}}});
  }
  for (const Layout& layout : layouts) {
    for (const Coding coding : {Coding::Baseline, Coding::Restarts, Coding::Arithmetic,
                                Coding::Progressive, Coding::UnfinishedProgressive}) {
      for (const cv::Size size : {cv::Size(1, 1), {5, 3}, {33, 66}, {64, 32}, {98, 71}}) {
        EXPECT_TRUE(regions_match_whole(saved(jpeg_of_noise(size, layout, coding)), 4 + size.width))
            << "layout " << &layout - layouts.data() << ", coding " << static_cast<int>(coding);
      }
    }
  }
}

TEST_F(Decode, RegionsAreInUprightCoordinates) {
  const std::string jpeg = jpeg_of_noise({70, 45});
  const Image stored = whole(saved(jpeg));
  // Where the first stored pixel goes.
  const std::vector<cv::Point> origins{{0, 0}, {69, 0}, {69, 44}, {0, 44},
                                       {0, 0}, {44, 0}, {44, 69}, {0, 69}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const fs::path path = saved(with_application_segment(jpeg, exif_of(orientation)));
    const Image upright = whole(path);
    ASSERT_EQ(upright.size(), orientation <= 4 ? cv::Size(70, 45) : cv::Size(45, 70));
    EXPECT_EQ(upright.at<cv::Vec3b>(origins[orientation - 1]), stored.at<cv::Vec3b>(0, 0));
    EXPECT_TRUE(regions_match_whole(path, 100)) << orientation;
    EXPECT_TRUE(are_equal(whole(path, {.upright = false}), stored));
  }
}

TEST_F(Decode, ACutExifBlockLeavesThePixelsAsStored) {
  const std::string jpeg = jpeg_of_noise({9, 5});
  for (std::size_t length = 0; length < 28; ++length) {
    const fs::path path = saved(with_application_segment(jpeg, exif_of(6).substr(0, length)));
    EXPECT_EQ(whole(path).size(), cv::Size(9, 5));
  }
}

TEST_F(Decode, AJpegCutAnywhereIsRefusedBeforeARegionIsChosen) {
  for (const Coding coding : {Coding::Baseline, Coding::Restarts, Coding::Progressive}) {
    const std::string thumbnail = exif_of(1) + jpeg_of_noise({8, 8});
    const std::string jpeg =
        with_application_segment(jpeg_of_noise({24, 40}, {}, coding), thumbnail);
    for (std::size_t length = 3; length < jpeg.size(); ++length) {
      ASSERT_THAT(message_of<ValueError>([&] { open_image(saved(jpeg.substr(0, length))); }),
                  testing::HasSubstr("truncated"))
          << length;
    }
  }
}

TEST_F(Decode, ARegionOutsideTheImageIsRefused) {
  const fs::path path = saved(jpeg_of_noise({16, 8}));
  for (const cv::Rect region : {cv::Rect(-1, 0, 4, 4), {13, 0, 4, 4}, {0, 5, 4, 4}, {0, 0, 0, 0}}) {
    EXPECT_THROW(open_image(path)->read(region), ValueError);
  }
}

TEST_F(Decode, AMissingFileIsAnErrorAndAnotherFormatIsLeftToPillow) {
  EXPECT_THROW(open_image(folder / "missing"), ValueError);
  EXPECT_EQ(open_image(saved("P5 1 1 255\n?")), nullptr);
  EXPECT_EQ(open_image(saved("")), nullptr);
}

class DecodeSamples : public Decode {
 protected:
  void SetUp() override {
    if (!fs::is_directory(samples))
      GTEST_SKIP() << "there is no ../shared/data beside the checkout";
    Decode::SetUp();
  }

  /// The tests are built in build/<kind>.
  fs::path samples =
      fs::canonical("/proc/self/exe").parent_path() / "../../../shared/data/image-formats";
};

TEST_F(DecodeSamples, RegionsOfRealFilesAreCropsOfTheWhole) {
  int count = 0;
  for (const fs::path& path : fs::recursive_directory_iterator(samples)) {
    const bool is_jpeg = path.extension() == ".jpg" || path.extension() == ".jpeg";
    const bool is_for_stb = path.extension() == ".png" || path.extension() == ".gif" ||
                            path.filename() == "video-001.bmp";
    if (!is_jpeg && !(is_for_stb && has_stb())) continue;
    EXPECT_TRUE(regions_match_whole(path, is_jpeg ? 40 : 6));
    ++count;
  }
  EXPECT_GE(count, 35);
}

/// The colours in a JSON array of RGBA values.
Image reference_pixels(const fs::path& path, cv::Size size, int depth) {
  std::string json = content_of(path);
  std::ranges::replace_if(json, [](char c) { return c < '0' || c > '9'; }, ' ');
  std::istringstream numbers(json);
  cv::Mat_<cv::Vec3i> pixels(size);
  int alpha = 0;
  for (cv::Vec3i& pixel : pixels) numbers >> pixel[0] >> pixel[1] >> pixel[2] >> alpha;
  Image converted;
  if (numbers) pixels.convertTo(converted, depth);
  return converted;
}

TEST_F(DecodeSamples, EveryPngColourTypeAndDepthGivesItsReferencePixels) {
  if (!has_stb()) GTEST_SKIP() << "the build has no stb_image";
  fs::copy(samples / "pngsuite/pngsuite.tar.xz", folder);
  // NOLINTNEXTLINE(bugprone-command-processor)
  ASSERT_EQ(std::system(text("cd ", folder, " && tar -xf pngsuite.tar.xz").c_str()), 0);
  int count = 0;
  for (const fs::path& path : fs::directory_iterator(folder / "png")) {
    if (path.extension() != ".png") continue;
    ASSERT_TRUE(regions_match_whole(path, 6));
    const Image pixels = whole(path, {.upright = false, .keep_depth = true});
    const fs::path json = folder / "json" / path.filename().replace_extension("json");
    EXPECT_TRUE(are_equal(pixels, reference_pixels(json, pixels.size(), pixels.depth()))) << path;
    EXPECT_EQ(
        whole(path, {.keep_grey = true}).channels() == 1,
        path.stem().string().substr(4, 2) == "0g" || path.stem().string().substr(4, 2) == "4a")
        << path;
    ++count;
  }
  EXPECT_EQ(count, 161);
}

TEST_F(DecodeSamples, ACutPngBmpOrGifIsLeftToPillow) {
  for (const char* name : {"video-001.png", "video-001.bmp", "video-001.gif"}) {
    const std::string content = content_of(samples / "go" / name);
    for (std::size_t length = 0; length < content.size() - 1; length += 1 + length / 16) {
      ASSERT_EQ(open_image(saved(content.substr(0, length))), nullptr) << name << " " << length;
    }
  }
}

}  // namespace
}  // namespace sampan::data
