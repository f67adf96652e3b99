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
  /// The gradient of the convolution's output. Each pixel is to be copied or finished just once.
  static Source gradient(const Convolution& shape, const Arguments& arguments);

  void copy(const Piece& piece, float* to, Dim to_step) const;
  /// Copies `count` pixels of a row, `step` apart, with zeros for those outside the image.
  void copy_row(Dim image, Dim y, Dim x, Dim count, Dim step, float* to, Dim to_step) const;
  /// Works out pixels of a gradient that `ends_norm_gradient`, and gives the image that has them.
  const float* finish(Dim pixel, Dim count) const;
  void fetch_pixels(Dim first, Dim count, Ahead& ahead) const;
  /// Asks for the pixels of these rows, which are counted through the whole batch.
  void fetch_rows(Dim first, Dim end, Ahead& ahead) const;

  const float* data;
  Dim batch, height, width, channels;
  ChannelMap map{};
  Activation activation = Activation::None;
  /// For `ends_norm_gradient`, and else null.
  const float* norm_input = nullptr;
  SlopeArrays<float> slopes{};
  float* finished = nullptr;

 private:
  template <class Take>
  void finish(const Piece& piece, const Take& take) const;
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
  /// For `starts_norm_gradient`, and else null.
  const float* norm_input = nullptr;

 private:
  template <class Add, class Share>
  void add_up(const Piece& piece, int thread, const Add& add, const Share& share) const;
  template <class Mask>
  void mask_and_sum(const Piece& piece, const float* values, Dim step, int thread,
                    const Mask& mask) const;
  void start_norm_gradient(const Piece& piece, const float* values, Dim step, int thread) const;
  template <bool Stores>
  void add_moments(const Piece& piece, const float* values, Dim step, int thread) const;

  const Arguments& arguments_;
  Dim pixels_;
  const float* bias_ = nullptr;
  ChannelMap map_{};
  const float* addend_ = nullptr;
  Activation activation_;
  /// These are for `starts_norm_gradient`. Its mask comes from the shift or else the output.
  ChannelMap norm_map_{};
  const float* inverse_deviation_ = nullptr;
  const float* norm_output_ = nullptr;
  Activation mask_;
  /// For each thread, the sums of the values and then of their squares, or of their products with
  /// the norm's centred input.
  double* moments_ = nullptr;
};

inline constexpr Dim kMostPixels = 128;

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
