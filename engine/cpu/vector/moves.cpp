#include "engine/cpu/vector/moves.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/moves.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// `T` is an unsigned integer of the elements' size.
template <class T>
struct MovesOf {
  using P = Pack<T>;
  static constexpr Dim kLine = 64 / sizeof(T);

  static HWY_INLINE void move_one(const T* from, T* to) { std::memmove(to, from, sizeof(T)); }

  /// libc's string instructions are several times slower on some processors.
  static void run(const void* source, Dim from_step, void* target, Dim to_step, Dim length) {
    const T* from = static_cast<const T*>(source);
    T* to = static_cast<T*>(target);
    if (to_step != 1 || length < P::kLanes || (from_step != 0 && from_step != 1)) {
      for (Dim i = 0; i < length; ++i) move_one(from + i * from_step, to + i * to_step);
      return;
    }
    // The last pack overlaps the one before it.
    const auto store_all = [&](const auto& pack_at) SAMPAN_INLINE {
      HWY_UNROLL(4)
      for (Dim at = 0; at < length - P::kLanes; at += P::kLanes) pack_at(at).store(to + at);
      pack_at(length - P::kLanes).store(to + length - P::kLanes);
    };
    if (from_step == 1) return store_all([&](Dim at) SAMPAN_INLINE { return P::load(from + at); });
    T value = 0;
    move_one(from, &value);
    store_all([&](Dim /*at*/) SAMPAN_INLINE { return P(value); });
  }

  static void turn(const void* source, Dim from_step, void* target, Dim to_step, Dim rows,
                   Dim columns) {
    const T* from = static_cast<const T*>(source);
    T* to = static_cast<T*>(target);
    // Each cache line of the result is finished before the next, whatever the step.
    for (Dim first = 0; first < columns; first += kLine) {
      const Dim last = std::min(columns, first + kLine);
      for (Dim row = 0; row < rows; row += P::kLanes) {
        for (Dim column = first; column < last; column += P::kLanes) {
          turn_square(from + column * from_step + row, from_step, to + row * to_step + column,
                      to_step, std::min(P::kLanes, rows - row), std::min(P::kLanes, last - column));
        }
      }
    }
  }

  static HWY_INLINE void turn_square(const T* from, Dim from_step, T* to, Dim to_step, Dim rows,
                                     Dim columns) {
    if constexpr (sizeof(T) >= 4) {
      if (rows == P::kLanes && columns == P::kLanes) {
        std::array<P, P::kLanes> square{};
        HWY_UNROLL(16)
        for (Dim i = 0; i < P::kLanes; ++i) square[i] = P::load(from + i * from_step);
        transpose(square);
        HWY_UNROLL(16)
        for (Dim i = 0; i < P::kLanes; ++i) square[i].store(to + i * to_step);
        return;
      }
    }
    for (Dim row = 0; row < rows; ++row) {
      for (Dim i = 0; i < columns; ++i)
        move_one(from + i * from_step + row, to + row * to_step + i);
    }
  }

  static constexpr Moves kMoves{run, turn};
};

Moves find_moves(DType dtype) {
  switch (size_of(dtype)) {
    case 1:
      return MovesOf<std::uint8_t>::kMoves;
    case 2:
      return MovesOf<std::uint16_t>::kMoves;
    case 4:
      return MovesOf<std::uint32_t>::kMoves;
    default:
      return MovesOf<std::uint64_t>::kMoves;
  }
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(find_moves);

Moves moves_of(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_moves)(dtype); }

}  // namespace sampan::cpu
#endif
