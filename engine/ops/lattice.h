#pragma once

// The alignments of a sequence with its labels, as paths through a lattice. GPU kernels read this
// too, and have `exp` and `log` built in.
//
// A path starts in state 0, and at each step moves on by 0 or more states along an edge whose score
// is one of the log-probabilities. All sums are in log space and float64.

#if __has_include(<cmath>) && !defined(__CUDACC_RTC__)
#include <cmath>
#endif

namespace sampan::lattice {

enum class Kind : unsigned char { Ctc, Transducer };

/// A fault's value is kProblems * sample + problem.
enum Problem : unsigned char { kNone, kInputLength, kLabelLength, kLabel, kProblems };

struct Sizes {
  Kind kind;
  long samples;
  long frames;
  long classes;
  /// The width of the labels, and the positions along a transducer's third axis.
  long labels;
  long positions;
  long blank;

  /// Of a sample's table of sums.
  [[nodiscard]] constexpr long rows() const {
    return frames + (kind == Kind::Ctc ? 0 : labels) + 1;
  }
  [[nodiscard]] constexpr long columns() const { return (kind == Kind::Ctc ? 2 : 1) * labels + 1; }
};

/// All are contiguous.
template <class T>
struct Operands {
  Sizes sizes;
  const T* scores;
  const long* labels;
  const long* input_lengths;
  const long* label_lengths;
};

/// The forward pass's results, or the backward pass's other operands.
template <class T>
struct Work {
  /// For each sample, step and state: the paths that lead there.
  double* before;
  T* losses;
  /// As `before`: the paths from there to the end.
  double* after;
  const T* loss_gradients;
  /// For each sample, factors of the gradients of blanks and of labels.
  const T* factors;
  T* gradients;
};

inline constexpr double kImpossible = -1e300;

/// The logarithm of the sum of the exponentials of a few terms. It passes NaN on.
class LogSum {
 public:
  void add(double term) {
    if (term <= kImpossible) return;
    if (sum_ == 0) {
      sum_ = 1;
    } else if (term <= largest_) {
      sum_ += exp(term - largest_);
      return;
    } else {
      sum_ = sum_ * exp(largest_ - term) + 1;
    }
    largest_ = term;
  }
  [[nodiscard]] double value() const {
    return sum_ > 1 ? largest_ + log(sum_) : largest_ + 0 * sum_;
  }

 private:
  double largest_ = kImpossible;
  double sum_ = 0;
};

/// One sample's lattice. A `Team` is the threads that share it: it has `first`, `size` and
/// `meet()`.
template <class T>
class Sample {
 public:
  Sample(const Operands<T>& operands, long sample)
      : sizes_(operands.sizes),
        scores_(operands.scores),
        labels_(operands.labels + sample * sizes_.labels),
        sample_(sample),
        frames_(operands.input_lengths[sample]),
        length_(operands.label_lengths[sample]),
        is_ctc_(sizes_.kind == Kind::Ctc),
        problem_(find_problem()) {
    if (problem_ != kNone) frames_ = length_ = 0;
  }

  /// A sample that has one counts as empty.
  [[nodiscard]] Problem problem() const { return problem_; }

  template <class Team>
  void forward(const Team& team, const Work<T>& work) const {
    double* before = table(work.before);
    const long width = sizes_.columns();
    for (long at = team.first; at < sizes_.rows() * width; at += team.size) {
      before[at] = at == 0 ? 0 : kImpossible;
    }
    team.meet();
    for (long step = 0; step < steps(); ++step) {
      for (long state = team.first; state < states(); state += team.size) {
        LogSum sum;
        for (long from = state; from >= 0 && from >= state - longest_jump(); --from) {
          const long at = edge(step, from, state);
          if (at >= 0) sum.add(before[step * width + from] + scores_[at]);
        }
        before[(step + 1) * width + state] = sum.value();
      }
      team.meet();
    }
    // The logarithm of zero gives the infinity.
    const double all = total(before);
    if (team.first == 0)
      work.losses[sample_] = static_cast<T>(all <= kImpossible ? -log(0.0) : 0 - all);
  }

  /// A sample without a path has no gradient.
  template <class Team>
  void backward(const Team& team, const Work<T>& work) const {
    const long row = sizes_.positions * sizes_.classes;
    for (long frame = 0; frame < sizes_.frames; ++frame) {
      T* gradients = work.gradients + offset(frame, 0);
      for (long at = team.first; at < row; at += team.size) gradients[at] = 0;
    }
    const double* before = table(work.before);
    const double all = total(before);
    if (all <= kImpossible) return;
    double* after = table(work.after);
    sum_backwards(team, after);
    const long width = sizes_.columns();
    const double gradient = work.loss_gradients[sample_];
    // Steps share no scores, so each has one thread, which adds in a fixed order.
    for (long step = team.first; step < steps(); step += team.size) {
      for (long from = 0; from < states(); ++from) {
        for (long state = from; state < states() && state <= from + longest_jump(); ++state) {
          const long at = edge(step, from, state);
          if (at < 0) continue;
          const double share =
              before[step * width + from] + scores_[at] + after[(step + 1) * width + state] - all;
          if (share < -700) continue;
          const double factor = work.factors[2 * sample_ + (is_blank(from, state) ? 0 : 1)];
          work.gradients[at] -= static_cast<T>(gradient * factor * exp(share));
        }
      }
    }
  }

 private:
  [[nodiscard]] Problem find_problem() const {
    if (frames_ < 0 || frames_ > sizes_.frames) return kInputLength;
    if (length_ < 0 || length_ > sizes_.labels) return kLabelLength;
    if (!is_ctc_ && length_ >= sizes_.positions) return kLabelLength;
    for (long i = 0; i < length_; ++i) {
      if (labels_[i] < 0 || labels_[i] >= sizes_.classes || labels_[i] == sizes_.blank)
        return kLabel;
    }
    return kNone;
  }

  // CTC's states are the labels with blanks around them, and its steps the frames. A transducer's
  // states count the labels so far, and each step takes a frame or a label.
  [[nodiscard]] long steps() const { return is_ctc_ ? frames_ : frames_ + length_; }
  [[nodiscard]] long states() const { return (is_ctc_ ? 2 : 1) * length_ + 1; }
  [[nodiscard]] long longest_jump() const { return is_ctc_ ? 2 : 1; }
  [[nodiscard]] long first_final_state() const {
    return states() - (is_ctc_ && length_ > 0 ? 2 : 1);
  }
  [[nodiscard]] bool is_blank(long from, long state) const {
    return is_ctc_ ? state % 2 == 0 : state == from;
  }

  [[nodiscard]] long offset(long frame, long position) const {
    if (is_ctc_) return (frame * sizes_.samples + sample_) * sizes_.classes;
    return ((sample_ * sizes_.frames + frame) * sizes_.positions + position) * sizes_.classes;
  }

  /// Where an edge's score is, or -1 if there is no such edge.
  [[nodiscard]] long edge(long step, long from, long state) const {
    const long label = is_blank(from, state) ? sizes_.blank : labels_[is_ctc_ ? state / 2 : from];
    if (is_ctc_) {
      // A blank may be skipped only between different labels.
      const bool exists = state - from < 2 || (state % 2 != 0 && label != labels_[from / 2]);
      return exists ? offset(step, 0) + label : -1;
    }
    const long frame = step - from;
    return frame >= 0 && frame < frames_ ? offset(frame, from) + label : -1;
  }

  [[nodiscard]] double* table(double* all) const {
    return all + sample_ * sizes_.rows() * sizes_.columns();
  }

  [[nodiscard]] double total(const double* before) const {
    LogSum sum;
    for (long state = first_final_state(); state < states(); ++state) {
      sum.add(before[steps() * sizes_.columns() + state]);
    }
    return sum.value();
  }

  template <class Team>
  void sum_backwards(const Team& team, double* after) const {
    const long width = sizes_.columns();
    for (long state = team.first; state < states(); state += team.size) {
      after[steps() * width + state] = state >= first_final_state() ? 0 : kImpossible;
    }
    team.meet();
    for (long step = steps() - 1; step > 0; --step) {
      for (long from = team.first; from < states(); from += team.size) {
        LogSum sum;
        for (long state = from; state < states() && state <= from + longest_jump(); ++state) {
          const long at = edge(step, from, state);
          if (at >= 0) sum.add(after[(step + 1) * width + state] + scores_[at]);
        }
        after[step * width + from] = sum.value();
      }
      team.meet();
    }
  }

  Sizes sizes_;
  const T* scores_;
  const long* labels_;
  long sample_;
  long frames_;
  long length_;
  bool is_ctc_;
  Problem problem_;
};

}  // namespace sampan::lattice
