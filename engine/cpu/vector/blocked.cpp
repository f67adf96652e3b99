#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/blocked.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/blocked.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

namespace {

// In floats: what stays in one core's second-level cache, and in its share of the third.
constexpr Dim kNear = 48 << 10;
constexpr Dim kFar = 2560 << 10;
/// A panel of this depth comes from the second-level cache, which costs less than ending the
/// sums more often.
constexpr Dim kDepth = 16384 / kPanel;
/// Whole tiles and whole lines of memory.
constexpr Dim kSlice = 48;

}  // namespace

RowsTimesWeights::RowsTimesWeights(const Convolution& shape, const Sizes& sizes)
    : shape_(shape), sizes_(sizes) {
  const auto [planes, rows, depth, columns, spare_floats, is_direct, fills_image] = sizes;
  const Dim threads = thread_count();
  const Dim panels = ceil_divide(columns, kPanel);
  const Dim row_floats = planes * std::max<Dim>(depth, 1);
  const Dim weights = row_floats * columns;
  by_rows_ = panels < 2 * threads || (weights <= kFar / 2 && rows >= columns);
  is_in_place_ = fills_image && depth <= kDepth && columns % kLanes == 0;

  // More rows make more use of each weight that is fetched.
  block_ = 96;
  if (by_rows_ && planes > 1) {
    block_ = std::clamp<Dim>(kNear / row_floats, 48, block_) / kTileRows * kTileRows;
  }
  held_rows_ = by_rows_ ? block_ : even_part(rows, std::max(kFar / row_floats, block_), kTileRows);
  block_ = std::min(block_, held_rows_);
  group_ = round_up(planes > 1 ? 32 : 128, kPanel);
  if (!by_rows_) group_ = std::clamp(kNear / row_floats / kPanel * kPanel, kPanel, group_);
  group_ = std::min(group_, panels * kPanel);
  // Weights that only one block will use are made in slices, which never leave the cache.
  const bool slices = !by_rows_ && planes > 1 && held_rows_ == block_;
  held_depth_ = slices ? std::min(depth, 1024 / kPanel) : depth;

  row_step_ = spaced(round_up(depth, kLanes) + (planes == 1 ? kLanes : 0));
  row_plane_ = is_direct ? 0 : spaced(held_rows_ * row_step_);
  weight_plane_ = spaced(held_depth_ * kPanel);
  result_step_ = planes > 1 ? group_ : spaced(group_);
  result_plane_ = spaced(block_ * result_step_);
  result_floats_ = planes * result_plane_;
  own_floats_ = planes * (by_rows_ ? row_plane_ : group_ / kPanel * weight_plane_);
  thread_floats_ = round_up(spare_floats, 16) + result_floats_ + own_floats_;
  moments_ = reserve_scratch(Sink::scratch_bytes(shape));
  shared_ =
      reserve_scratch(bytes_of<float>(planes * (by_rows_ ? panels * weight_plane_ : row_plane_)));
  threads_ = reserve_scratch(bytes_of<float>(thread_floats_ * threads));
}

template <class Body>
void RowsTimesWeights::share(const Arguments& arguments, Dim count, Dim cost,
                             const Body& body) const {
  parallel_for(count, cost, [&](Dim begin, Dim end, int thread) {
    float* own = scratch_at<float>(arguments, threads_) + thread * thread_floats_;
    Worker worker{arguments, thread, own + own_floats_ + result_floats_};
    body(worker, own, Range{begin, end - begin});
  });
}

Planes RowsTimesWeights::rows_at(const Arguments& arguments, float* buffer, Dim first) const {
  if (!sizes_.is_direct) return {buffer, row_plane_, row_step_};
  return Planes{reinterpret_cast<float*>(arguments.operands[0]), 0, sizes_.depth}.from(first);
}

Planes RowsTimesWeights::weights_at(float* buffer) const { return {buffer, weight_plane_, kPanel}; }

Planes RowsTimesWeights::results_of(const Worker& worker, const Sink& sink, Range rows,
                                    Range columns) const {
  if (is_in_place_) return Planes{sink.data + columns.first, 0, sizes_.columns}.from(rows.first);
  return {worker.spare - result_floats_, result_plane_, result_step_};
}

void RowsTimesWeights::run(const Arguments& arguments) const {
  const Sink sink(shape_, arguments, moments_);
  sink.begin();
  if (by_rows_) {
    run_by_rows(arguments, sink);
  } else {
    for_each_part({0, sizes_.rows}, held_rows_, kTileRows,
                  [&](Range rows) { run_by_columns(arguments, sink, rows); });
  }
  sink.end();
}

void RowsTimesWeights::fetch_weights(Worker& worker, Range depth, Range columns) const {
  if (depth.count <= 0 || columns.count <= 0) return;
  if (sizes_.planes == 1) depth = {0, shape_.source_channels()};
  const bool is_forward = shape_.pass == Convolution::Pass::Forward;
  const Range filters = is_forward ? columns : depth;
  const Range channels = is_forward ? depth : columns;
  const Dim taps = shape_.taps();
  worker.ahead.add(
      worker.arguments.input<float>(1) + (filters.first * shape_.channels + channels.first) * taps,
      channels.count * taps, filters.count, shape_.channels * taps);
}

void RowsTimesWeights::multiply_group(Worker& worker, Planes left, Dim rows, Planes right,
                                      Range depth, Dim columns, Planes result) const {
  const Dim planes = sizes_.planes;
  const Dim slice = std::max<Dim>(even_part(depth.count, kDepth, 1), 1);
  for (Dim plane = 0; plane < planes; ++plane) {
    for (Dim k = 0; k == 0 || k < depth.count; k += slice) {
      for (Dim column = 0; column < columns; column += kPanel) {
        multiply(
            {left.at(plane, 0) + depth.first + k, left.row_step, 1,
             right.at(column / kPanel * planes + plane, k), kPanel, result.at(plane, 0) + column,
             result.row_step, rows, std::min(slice, depth.count - k),
             std::min(kPanel, columns - column), depth.first + k > 0},
            worker.ahead);
      }
    }
  }
}

void RowsTimesWeights::run_by_rows(const Arguments& arguments, const Sink& sink) const {
  const Dim planes = sizes_.planes;
  const Range depth{0, sizes_.depth};
  const Range columns{0, sizes_.columns};
  const auto weights_of = [&](Dim column) {
    return weights_at(scratch_at<float>(arguments, shared_) +
                      column / kPanel * planes * weight_plane_);
  };
  share(arguments, ceil_divide(columns.count, kPanel), planes * depth.count * kPanel,
        [&](Worker& worker, float*, Range panels) {
          for (Dim at = panels.first * kPanel; at < panels.end() * kPanel; at += kPanel) {
            arrange_weights(worker, depth, columns.part(at, kPanel), weights_of(at));
          }
        });
  const Dim cost = planes * (depth.count / 8 + 1) * columns.count;
  share(arguments, sizes_.rows, cost, [&](Worker& worker, float* own, Range share) {
    for_each_part(share, block_, kTileRows, [&](Range rows) {
      const Planes left = rows_at(arguments, own, rows.first);
      if (!sizes_.is_direct) arrange_rows(worker, rows, left);
      worker.ahead = {};
      const Range next = share.part(rows.end(), rows.count);
      fetch_sink(worker, sink, is_in_place_ ? next : rows, columns);
      if (next.count > 0) fetch_source(worker, next);
      for_each_part(columns, group_, kPanel, [&](Range group) {
        const Planes results = results_of(worker, sink, rows, group);
        multiply_group(worker, left, rows.count, weights_of(group.first), depth, group.count,
                       results);
        finish(worker, sink, rows, group, results);
      });
    });
  });
}

void RowsTimesWeights::run_by_columns(const Arguments& arguments, const Sink& sink,
                                      Range held) const {
  const Dim planes = sizes_.planes;
  const Range depth{0, sizes_.depth};
  const Planes left = rows_at(arguments, scratch_at<float>(arguments, shared_), held.first);
  if (!sizes_.is_direct) {
    share(arguments, held.count, planes * depth.count, [&](Worker& worker, float*, Range rows) {
      arrange_rows(worker, {held.first + rows.first, rows.count}, left.from(rows.first));
    });
  }
  const Dim cost = planes * (depth.count + 1) * kPanel * (held.count / 8 + 1);
  share(arguments, ceil_divide(sizes_.columns, kPanel), cost,
        [&](Worker& worker, float* own, Range panels) {
          const Range columns =
              Range{0, sizes_.columns}.part(panels.first * kPanel, panels.count * kPanel);
          for_each_part(columns, group_, kPanel, [&](Range group) {
            for_each_part(held, block_, kTileRows, [&](Range rows) {
              worker.ahead = {};
              fetch_sink(worker, sink, rows, group);
              const Planes results = results_of(worker, sink, rows, group);
              for (Dim k = 0; k == 0 || k < depth.count; k += std::max<Dim>(held_depth_, 1)) {
                const Range slice = depth.part(k, held_depth_);
                for (Dim at = 0; at < group.count && rows.first == held.first; at += kPanel) {
                  arrange_weights(worker, slice, group.part(group.first + at, kPanel),
                                  weights_at(own + at / kPanel * planes * weight_plane_));
                }
                if (slice.end() < depth.count) {
                  fetch_weights(worker, depth.part(slice.end(), held_depth_), group);
                } else if (rows.end() == held.end()) {
                  fetch_weights(worker, depth.part(0, held_depth_),
                                columns.part(group.end(), group_));
                }
                multiply_group(worker, left.from(rows.first - held.first), rows.count,
                               weights_at(own), slice, group.count, results);
              }
              finish(worker, sink, rows, group, results);
            });
          });
        });
}

RowsTimesRows::RowsTimesRows(const Convolution& shape, const Sizes& sizes)
    : shape_(shape), sizes_(sizes) {
  const auto [planes, rows, channels, filters, has_gradient_planes, spare_floats, has_plain_input] =
      sizes;
  const Dim threads = thread_count();
  const Dim gradient_planes = has_gradient_planes ? planes : 1;
  const Dim weights = planes * channels * round_up(filters, kPanel);
  const Dim floats_in_row = planes * channels + gradient_planes * filters;
  by_rows_ = weights <= kNear || (weights <= kFar && 2 * weights * threads <= rows * floats_in_row);
  // A copy is spaced so that its rows do not meet in the cache's sets, which pays if they are
  // read often.
  copies_input_ = !has_plain_input || channels % 64 == 0;
  copies_gradient_ = has_gradient_planes || filters % kLanes != 0 ||
                     (filters % 128 == 0 && planes * channels > 128);
  parts_ = std::clamp<Dim>(std::min(rows / 16, rows * weights / (16 * kGrain)), 1, threads);

  block_ =
      by_rows_ ? std::clamp<Dim>(kNear / floats_in_row, has_gradient_planes ? 64 : 96, 128) : 128;
  held_rows_ = by_rows_ ? block_ : even_part(rows, std::max(kFar / floats_in_row, block_), 1);
  held_channels_ = channels;
  held_filters_ = round_up(filters, kPanel);
  if (!by_rows_) {
    held_filters_ = even_part(filters, has_gradient_planes ? 64 : 128, kPanel);
    const Dim cached = std::max<Dim>(kNear / planes / held_filters_, 96);
    const Dim parts = ceil_divide(threads, ceil_divide(filters, held_filters_));
    held_channels_ = even_part(channels, std::min(cached, ceil_divide(channels, parts)), kSlice);
  }

  input_step_ = has_gradient_planes ? spaced(channels) : spaced(planes * channels + kLanes);
  input_plane_ = has_gradient_planes ? spaced(held_rows_ * input_step_) : channels;
  input_floats_ = has_gradient_planes ? planes * input_plane_ : held_rows_ * input_step_;
  gradient_step_ = spaced(filters);
  gradient_plane_ = has_gradient_planes ? spaced(held_rows_ * gradient_step_) : 0;
  row_floats_ = input_floats_ + gradient_planes * spaced(held_rows_ * gradient_step_);
  sum_plane_ = has_gradient_planes ? spaced(held_channels_ * kPanel) : held_channels_ * kPanel;
  panel_floats_ = round_up(planes * sum_plane_, 16);
  sum_floats_ = held_filters_ / kPanel * panel_floats_;
  thread_floats_ = sum_floats_ + (by_rows_ ? row_floats_ : 0) + round_up(spare_floats, 16);
  shared_ = reserve_scratch(bytes_of<float>(by_rows_ ? 0 : row_floats_));
  threads_ = reserve_scratch(bytes_of<float>(thread_floats_ * threads));
}

template <class Body>
void RowsTimesRows::share(const Arguments& arguments, Dim count, Dim cost, const Body& body) const {
  parallel_for(count, cost, [&](Dim begin, Dim end, int thread) {
    float* own = scratch_at<float>(arguments, threads_) + thread * thread_floats_;
    Worker worker{arguments, thread, own + sum_floats_ + (by_rows_ ? row_floats_ : 0)};
    body(worker, own, Range{begin, end - begin});
  });
}

RowsTimesRows::Rows RowsTimesRows::rows_at(const Arguments& arguments, float* buffer,
                                           Dim first) const {
  const auto image = [&](std::size_t operand, Dim step) {
    return Planes{reinterpret_cast<float*>(arguments.operands[operand]), 0, step}.from(first);
  };
  return {copies_input_ ? Planes{buffer, input_plane_, input_step_} : image(1, sizes_.channels),
          copies_gradient_ ? Planes{buffer + input_floats_, gradient_plane_, gradient_step_}
                           : image(0, sizes_.filters)};
}

void RowsTimesRows::arrange(const Worker& worker, Range rows, const Rows& to) const {
  if (copies_input_) arrange_input(worker, rows, to.input);
  if (copies_gradient_) arrange_gradient(worker, rows, to.gradient);
}

Planes RowsTimesRows::sums_at(float* sums, Dim panel) const {
  return {sums + panel * panel_floats_, sum_plane_, kPanel};
}

void RowsTimesRows::run(const Arguments& arguments) const {
  if (by_rows_) return run_by_rows(arguments);
  for_each_part({0, sizes_.rows}, held_rows_, 1,
                [&](Range rows) { run_by_weights(arguments, rows); });
}

void RowsTimesRows::multiply_block(Worker& worker, const Rows& block, Dim rows, Range channels,
                                   Range filters, float* sums, bool adds) const {
  const auto [input, gradient] = block;
  // Planes that lie side by side, on both sides, are one matrix.
  const bool is_one = sum_plane_ == input_plane_ * kPanel && gradient_plane_ == 0;
  const Dim height = channels.count * (is_one ? sizes_.planes : 1);
  for (Dim plane = 0; plane < (is_one ? 1 : sizes_.planes); ++plane) {
    if (!by_rows_ && plane + 1 < sizes_.planes) {
      worker.ahead = {};
      worker.ahead.add(input.at(plane + 1, 0) + channels.first, channels.count, rows,
                       input.row_step);
      if (gradient_plane_ != 0)
        worker.ahead.add(gradient.at(plane + 1, 0) + filters.first, filters.count, rows,
                         gradient.row_step);
    }
    for_each_part({0, height}, kNear / 128, kSlice, [&](Range slice) {
      for (Dim at = 0; at < filters.count; at += kPanel) {
        multiply({input.at(plane, 0) + channels.first + slice.first, 1, input.row_step,
                  gradient.at(plane, 0) + filters.first + at, gradient.row_step,
                  sums_at(sums, at / kPanel).at(plane, slice.first), kPanel, slice.count, rows,
                  std::min(kPanel, filters.count - at), adds},
                 worker.ahead);
      }
    });
  }
}

void RowsTimesRows::run_by_rows(const Arguments& arguments) const {
  const Range channels{0, sizes_.channels};
  const Range filters{0, sizes_.filters};
  const auto sums_of = [&](Dim part) {
    return scratch_at<float>(arguments, threads_) + part * thread_floats_;
  };
  share(arguments, parts_, kGrain, [&](Worker& worker, float* own, Range parts) {
    for (Dim part = parts.first; part < parts.end(); ++part) {
      const Dim first = sizes_.rows * part / parts_;
      const Range share{first, sizes_.rows * (part + 1) / parts_ - first};
      for_each_part(share, block_, 1, [&](Range rows) {
        const Rows block = rows_at(arguments, own + sum_floats_, rows.first);
        arrange(worker, rows, block);
        worker.ahead = {};
        if (rows.end() < share.end()) fetch_source(worker, share.part(rows.end(), rows.count));
        multiply_block(worker, block, rows.count, channels, filters, sums_of(part),
                       rows.first > first);
      });
    }
  });
  share(arguments, held_filters_ / kPanel, panel_floats_ * parts_,
        [&](Worker& worker, float*, Range panels) HWY_ATTR {
          for (Dim panel = panels.first; panel < panels.end(); ++panel) {
            const Planes total = sums_at(sums_of(0), panel);
            for (Dim part = 1; part < parts_; ++part) {
              const float* other = sums_at(sums_of(part), panel).data;
              for (Dim i = 0; i < panel_floats_; i += kLanes) {
                (P::load(total.data + i) + P::load(other + i)).store(total.data + i);
              }
            }
            finish(worker, channels, filters.part(panel * kPanel, kPanel), total, false);
          }
        });
}

void RowsTimesRows::run_by_weights(const Arguments& arguments, Range held) const {
  const Rows all = rows_at(arguments, scratch_at<float>(arguments, shared_), held.first);
  share(arguments, held.count, row_floats_ / held_rows_, [&](Worker& worker, float*, Range rows) {
    arrange(worker, {held.first + rows.first, rows.count}, all.from(rows.first));
  });
  const Dim across = ceil_divide(sizes_.channels, held_channels_);
  const Dim blocks = across * ceil_divide(sizes_.filters, held_filters_);
  share(arguments, blocks, sum_floats_ * (held.count / 8 + 1),
        [&](Worker& worker, float* sums, Range own) {
          for (Dim block = own.first; block < own.end(); ++block) {
            const Range channels =
                Range{0, sizes_.channels}.part(block % across * held_channels_, held_channels_);
            const Range filters =
                Range{0, sizes_.filters}.part(block / across * held_filters_, held_filters_);
            for_each_part({0, held.count}, block_, 1, [&](Range rows) {
              multiply_block(worker, all.from(rows.first), rows.count, channels, filters, sums,
                             rows.first > 0);
            });
            for (Dim at = 0; at < filters.count; at += kPanel) {
              finish(worker, channels, filters.part(filters.first + at, kPanel),
                     sums_at(sums, at / kPanel), held.first > 0);
            }
          }
        });
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
