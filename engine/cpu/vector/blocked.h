// The loops that cut a convolution's matrix products into cached blocks, and share them out.
// There is one product for each plane: 36 for Winograd's method, and else one for each tap or all.

#if defined(SAMPAN_VECTOR_BLOCKED_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMPAN_VECTOR_BLOCKED_H
#undef SAMPAN_VECTOR_BLOCKED_H
#else
#define SAMPAN_VECTOR_BLOCKED_H
#endif

#include "engine/cpu/vector/image_io.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// A matrix for each plane.
struct Planes {
  float* data;
  Dim plane_step;
  Dim row_step;

  [[nodiscard]] float* at(Dim plane, Dim row) const {
    return data + plane * plane_step + row * row_step;
  }
  [[nodiscard]] Planes from(Dim row) const { return {at(0, row), plane_step, row_step}; }
};

struct Range {
  Dim first;
  Dim count;

  [[nodiscard]] Dim end() const { return first + count; }
  /// Its part of at most `size` that starts at `start`.
  [[nodiscard]] Range part(Dim start, Dim size) const {
    return {start, std::min(size, end() - start)};
  }
};

/// The smallest multiple of `unit` that cuts `total` into as few parts as `most` does.
inline Dim even_part(Dim total, Dim most, Dim unit) {
  const Dim parts = ceil_divide(total, std::max(most / unit, Dim{1}) * unit);
  return round_up(ceil_divide(total, std::max(parts, Dim{1})), unit);
}

/// Calls `body(part)` for parts of a range that have nearly the same size.
template <class Body>
void for_each_part(Range range, Dim most, Dim unit, const Body& body) {
  const Dim size = even_part(range.count, most, unit);
  for (Dim at = range.first; at < range.end(); at += size) body(range.part(at, size));
}

/// One thread's share of a call.
struct Worker {
  const Arguments& arguments;
  int thread;
  /// As many floats as the subclass asked for.
  float* spare;
  Ahead ahead;
};

/// Rows times weights: the forward pass and the input's gradient.
///
/// Whichever is smaller is arranged first, by all threads. Each thread then arranges a block of
/// the other at a time, which stays in its cache until it has been used.
class RowsTimesWeights : public Kernel {
 public:
  void run(const Arguments& arguments) const override;

 protected:
  struct Sizes {
    Dim planes, rows, depth, columns;
    Dim spare_floats = 0;
    /// The rows are the source's pixels as they lie, and need no arranging.
    bool is_direct = false;
    /// The results are the image's pixels as they lie.
    bool fills_image = false;
  };

  RowsTimesWeights(const Convolution& shape, const Sizes& sizes);

  /// Each row may spill by a pack.
  virtual void arrange_rows(const Worker& worker, Range rows, Planes to) const = 0;
  /// Writes rows of `kPanel` columns, with zeros up to the end of the last pack. With one plane,
  /// `depth` is the whole.
  virtual void arrange_weights(const Worker& worker, Range depth, Range columns,
                               Planes to) const = 0;
  virtual void finish(const Worker& worker, const Sink& sink, Range rows, Range columns,
                      Planes from) const = 0;
  /// Ask for the memory that `arrange_rows` and `finish` will touch.
  virtual void fetch_source(Worker& worker, Range rows) const = 0;
  virtual void fetch_sink(Worker& worker, const Sink& sink, Range rows, Range columns) const = 0;

  /// The most columns that `finish` gets.
  static constexpr Dim kMostColumns = 128;
  Convolution shape_;

 private:
  template <class Body>
  void share(const Arguments& arguments, Dim count, Dim cost, const Body& body) const;
  void run_by_rows(const Arguments& arguments, const Sink& sink) const;
  void run_by_columns(const Arguments& arguments, const Sink& sink, Range rows) const;
  void fetch_weights(Worker& worker, Range depth, Range columns) const;
  void multiply_group(Worker& worker, Planes left, Dim rows, Planes right, Range depth, Dim columns,
                      Planes result) const;
  [[nodiscard]] Planes rows_at(const Arguments& arguments, float* buffer, Dim first) const;
  [[nodiscard]] Planes weights_at(float* buffer) const;
  [[nodiscard]] Planes results_of(const Worker& worker, const Sink& sink, Range rows,
                                  Range columns) const;

  Sizes sizes_;
  bool by_rows_;
  /// The products go straight to the image, so that their stores drain while the next are computed.
  bool is_in_place_;
  /// The rows of a block and of all that are arranged at once, and the columns of a group.
  Dim block_, held_rows_, group_;
  /// The depth of the weights that are arranged at once.
  Dim held_depth_;
  Dim row_step_, row_plane_, weight_plane_, result_step_, result_plane_;
  Dim own_floats_, result_floats_, thread_floats_;
  std::int64_t moments_, shared_, threads_;
};

/// The weight's gradient: for each plane, the input's rows, transposed, times the gradient's.
///
/// Few weights are summed by each thread over its own rows. Many are shared out, and summed over
/// rows that all threads have arranged.
class RowsTimesRows : public Kernel {
 public:
  void run(const Arguments& arguments) const override;

 protected:
  struct Sizes {
    Dim planes, rows, channels, filters;
    /// Each plane has a gradient of its own. If not, the input's planes lie side by side.
    bool has_gradient_planes = false;
    Dim spare_floats = 0;
    /// The input's rows are its pixels as they lie.
    bool has_plain_input = false;
  };

  RowsTimesRows(const Convolution& shape, const Sizes& sizes);

  virtual void arrange_input(const Worker& worker, Range rows, Planes to) const = 0;
  virtual void arrange_gradient(const Worker& worker, Range rows, Planes to) const = 0;
  /// Writes or adds one panel of sums, whose rows are `channels`, to the weight's gradient.
  virtual void finish(const Worker& worker, Range channels, Range filters, Planes from,
                      bool adds) const = 0;
  virtual void fetch_source(Worker& worker, Range rows) const = 0;

  Convolution shape_;

 private:
  struct Rows {
    Planes input, gradient;

    [[nodiscard]] Rows from(Dim row) const { return {input.from(row), gradient.from(row)}; }
  };

  template <class Body>
  void share(const Arguments& arguments, Dim count, Dim cost, const Body& body) const;
  void run_by_rows(const Arguments& arguments) const;
  void run_by_weights(const Arguments& arguments, Range rows) const;
  void arrange(const Worker& worker, Range rows, const Rows& to) const;
  void multiply_block(Worker& worker, const Rows& block, Dim rows, Range channels, Range filters,
                      float* sums, bool adds) const;
  /// Where the rows from `first` on are: in the buffer, or else in their images.
  [[nodiscard]] Rows rows_at(const Arguments& arguments, float* buffer, Dim first) const;
  [[nodiscard]] Planes sums_at(float* sums, Dim panel) const;

  Sizes sizes_;
  bool by_rows_;
  bool copies_input_, copies_gradient_;
  Dim parts_;
  Dim block_, held_rows_, held_channels_, held_filters_;
  Dim input_step_, input_plane_, input_floats_, gradient_step_, gradient_plane_, row_floats_;
  Dim sum_plane_, panel_floats_, sum_floats_, thread_floats_;
  std::int64_t shared_, threads_;
};

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
