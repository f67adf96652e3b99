// Walking the pixels of a convolution's phases.

#if defined(SAMPAN_VECTOR_PHASES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_PHASES_H
#undef SAMPAN_VECTOR_PHASES_H
#else
#define SAMPAN_VECTOR_PHASES_H
#endif

#include "engine/cpu/vector/blocked.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Cuts positions that are counted through a batch of grids into runs within one line, and calls
/// `body(image, y, x, count, done)`, where `done` of them came before.
template <class Body>
HWY_INLINE void for_each_run(Range range, Dim height, Dim width, Dim longest, const Body& body) {
  Dim x = range.first % width;
  Dim y = range.first / width % height;
  Dim image = range.first / width / height;
  for (Dim done = 0; done < range.count;) {
    const Dim count = std::min({width - x, range.count - done, longest});
    body(image, y, x, count, done);
    done += count;
    x += count;
    if (x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    ++image;
  }
}

/// Where a run of a phase goes.
inline Piece piece_of(const Phase& phase, const Sink& sink, Dim image, Dim y, Dim x, Dim count,
                      Range channels) {
  const auto& [down, across] = phase;
  const Dim line = image * sink.height + down.target + y * down.target_step;
  return {line * sink.width + across.target + x * across.target_step, count, across.target_step,
          channels.first, channels.count};
}

/// For each tap of the weight, its place among the phase's, or -1.
inline std::vector<Dim> tap_places(const Convolution& shape, const Phase& phase) {
  const auto& [down, across] = phase;
  std::vector<Dim> places(shape.taps(), -1);
  for (Dim i = 0; i < down.taps * across.taps; ++i) {
    const Dim y = down.tap + i / across.taps * down.tap_step;
    places[y * shape.sweeps[1].size + across.tap + i % across.taps * across.tap_step] = i;
  }
  return places;
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
