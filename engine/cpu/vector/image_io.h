// How convolutions read and write channels-last images. What fusion adds is done on the way, to
// pieces that are in the cache.

#if defined(SAMPAN_VECTOR_IMAGE_IO_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_IMAGE_IO_H
#undef SAMPAN_VECTOR_IMAGE_IO_H
#else
#define SAMPAN_VECTOR_IMAGE_IO_H
#endif

#include "engine/cpu/convolution.h"
#include "engine/cpu/vector/channel_map.h"
#include "engine/cpu/vector/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Evenly spaced pixels, counted through the whole batch, and a range of their channels.
struct Piece {
  Dim pixel;
  Dim count;
  Dim step;
  Dim channel;
  Dim channels;
};

/// Null if there is none.
using ChannelMap = MapArrays<float>;

/// An image to read. Copies are of whole packs, so they spill past each pixel's channels.
struct Source {
  /// The image that the pass reads windows of.
  static Source windowed(const Convolution& shape, const Arguments& arguments);
  /// The gradient of the convolution's output.
  static Source gradient(const Convolution& shape, const Arguments& arguments);

  void copy(const Piece& piece, float* to, Dim to_step) const;
  /// Copies `count` pixels of a row, `step` apart, with zeros for those outside the image.
  void copy_row(Dim image, Dim y, Dim x, Dim count, Dim step, float* to, Dim to_step) const;
  /// Asks for the pixels of these rows, which are counted through the whole batch.
  void fetch_rows(Dim first, Dim end, Ahead& ahead) const;

  const float* data;
  Dim batch, height, width, channels;
  ChannelMap map{};
  Activation activation = Activation::None;
};

/// The image that a forward pass or the input's gradient writes.
class Sink {
 public:
  static std::int64_t scratch_bytes(const Convolution& shape);
  Sink(const Convolution& shape, const Arguments& arguments, std::int64_t scratch);

  /// These two enclose the writing of the whole image.
  void begin() const;
  void end() const;
  /// Takes at most `kMostPixels` from `values`, which may be the image itself.
  void write(const Piece& piece, const float* values, Dim step, int thread) const;
  /// Asks for what `write` will touch of these pixels.
  void fetch(const Piece& piece, Ahead& ahead) const;

  float* data;
  Dim height, width, channels;

 private:
  void add_moments(const Piece& piece, int thread) const;

  const Arguments& arguments_;
  Dim pixels_;
  const float* bias_ = nullptr;
  ChannelMap map_{};
  const float* addend_ = nullptr;
  Activation activation_;
  /// For each thread, the sums of the values and then of their squares.
  double* moments_ = nullptr;
};

inline constexpr Dim kMostPixels = 128;

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
