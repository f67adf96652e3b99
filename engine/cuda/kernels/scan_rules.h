#pragma once

// The scans of both back ends. The includer declares the maths functions.
//
// A rule reads each element as a `State`, and has an associative `join` of an earlier state and a
// later one. `value` is what the result gets.

#include "engine/cuda/kernels/scan.h"

namespace sampan::cuda {

/// Integers are unsigned, so that they wrap around.
template <class T>
struct Accumulator {
  using Type = double;
};
template <>
struct Accumulator<Index> {
  using Type = unsigned long;
};

template <class T>
struct Accumulating {
  using Input = T;
  using State = typename Accumulator<T>::Type;

  static State read(T x, Index /*step*/, const T* /*link*/) { return static_cast<State>(x); }
  static T value(State state) { return static_cast<T>(state); }
};

template <class T>
struct RunningSum : Accumulating<T> {
  template <class State>
  static State join(State earlier, State later) {
    return earlier + later;
  }
};

template <class T>
struct RunningProduct : Accumulating<T> {
  template <class State>
  static State join(State earlier, State later) {
    return earlier * later;
  }
};

template <class T>
struct RunningLogSum : Accumulating<T> {
  static double join(double earlier, double later) {
    // Equal infinities have no difference.
    const double gap = earlier == later ? 0 : fabs(earlier - later);
    return (earlier > later ? earlier : later) + log1p(exp(-gap));
  }
};

template <class T>
struct LinearRecurrence {
  using Input = T;
  struct State {
    double link;
    double term;
  };

  static State read(T x, Index /*step*/, const T* link) {
    return {static_cast<double>(*link), static_cast<double>(x)};
  }
  static State join(State earlier, State later) {
    return {earlier.link * later.link, earlier.term * later.link + later.term};
  }
  static T value(State state) { return static_cast<T>(state.term); }
};

template <class T, bool Largest>
struct RunningExtreme {
  using Input = T;
  struct State {
    T best;
    Index position;
  };

  static State read(T x, Index step, const T* /*link*/) { return {x, step}; }
  static State join(State earlier, State later) {
    const bool ties_or_wins = Largest ? later.best >= earlier.best : later.best <= earlier.best;
    return ties_or_wins || later.best != later.best ? later : earlier;
  }
  static Index value(State state) { return state.position; }
};

template <class T>
using RunningArgmax = RunningExtreme<T, true>;
template <class T>
using RunningArgmin = RunningExtreme<T, false>;

/// One line of a scan, by steps in the scan's direction. A `lane` is a line beside it.
template <class Rule>
struct ScanLine {
  using Input = typename Rule::Input;
  using State = typename Rule::State;
  using Result = decltype(Rule::value(State{}));
  static_assert(sizeof(State) <= kScanStateBytes);

  ScanLine(const ScanParameters& scan, Index line)
      : stride(scan.reversed ? -scan.lines.stride : scan.lines.stride) {
    const Index first = scan.reversed ? (scan.lines.length - 1) * scan.lines.stride : 0;
    x = static_cast<const Input*>(scan.x) + scan.lines.start(line) + first;
    result = static_cast<Result*>(scan.result) + scan.lines.start(line) + first;
    if (scan.links == nullptr || scan.lines.length == 1) return;
    links = static_cast<const Input*>(scan.links) + scan.lines.start(line, scan.lines.length - 1) +
            (scan.reversed ? first + stride : 0);
  }

  /// The first step has no link, and any value serves.
  [[nodiscard]] State read(Index step, Index lane = 0) const {
    const bool has_link = links != nullptr && step != 0;
    return Rule::read(x[step * stride + lane], step,
                      has_link ? links + (step - 1) * stride + lane : x);
  }
  void write(State state, Index step, Index lane = 0) const {
    result[step * stride + lane] = Rule::value(state);
  }

  Index stride;
  const Input* x;
  const Input* links = nullptr;
  Result* result;
};

}  // namespace sampan::cuda
