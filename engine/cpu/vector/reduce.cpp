#include <limits>

#include "engine/cpu/kernel.h"
#include "engine/cpu/reduction.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/reduce.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

enum class Combine : std::uint8_t { Sum, Max, Min };

/// Reduces in chunks of a fixed length, then reduces the chunks' results. The tree keeps sums
/// accurate, and makes them independent of the number of threads. With a second input, the first
/// pass takes a ReLU's gradient of each chunk just before it reads it.
template <class T, Combine How>
class Reduce : public Kernel {
 public:
  explicit Reduce(const Node& node) {
    for (Fold fold : folds_of(node)) {
      do {
        // Each lane adds as few terms with short vectors as with long ones.
        const Dim chunk = fold.inner == 1 ? 512 * P::kLanes : 256;
        const Dim chunks = std::max<Dim>(ceil_divide(fold.length, chunk), 1);
        passes_.push_back({fold, chunk, chunks});
        fold.length = chunks;
      } while (fold.length > 1);
    }
    for (Pass& pass : std::span(passes_).first(passes_.size() - 1)) {
      pass.result = reserve_scratch(bytes_of<T>(pass.fold.outer * pass.chunks * pass.fold.inner));
    }
    results_ = node.outputs[0].layout.count();
    if (node.op->name == "mean") terms_ = node.inputs[0].layout.count() / results_;
  }

  void run(const Arguments& arguments) const override {
    const T* from = arguments.input<T>(0);
    for (const Pass& pass : passes_) {
      T* to =
          &pass == &passes_.back() ? arguments.output<T>(0) : scratch_at<T>(arguments, pass.result);
      const bool masks = arguments.input_count > 1 && &pass == &passes_.front();
      run_pass(pass, from, to, arguments.input<T>(1), masks ? arguments.output<T>(1) : nullptr);
      from = to;
    }
    if (terms_ == 1) return;
    for (T& sum : std::span(arguments.output<T>(0), results_)) sum /= static_cast<T>(terms_);
  }

 private:
  using P = Pack<T>;
  static constexpr Dim kColumnsPerTask = 128;

  struct Pass {
    Fold fold;
    Dim chunk;
    Dim chunks;
    std::int64_t result = 0;
  };

  static HWY_INLINE P identity() {
    using Limits = std::numeric_limits<T>;
    if (How == Combine::Sum) return {};
    if (How == Combine::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }

  static HWY_INLINE P combine(P a, P b) {
    if (How == Combine::Sum) return a + b;
    return How == Combine::Max ? larger(a, b) : smaller(a, b);
  }

  /// Four chains hide the latency of each step.
  static HWY_INLINE P down_rows(const T* from, Dim rows, Dim stride, Dim width) {
    std::array<P, 4> chains{identity(), identity(), identity(), identity()};
    Dim row = 0;
    for (; row + 4 <= rows; row += 4) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        chains[i] = combine(chains[i], P::load(from + (row + i) * stride, width));
      }
    }
    for (; row < rows; ++row) chains[0] = combine(chains[0], P::load(from + row * stride, width));
    return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }

  static T along_row(const T* from, Dim length) {
    const Dim rest = length % P::kLanes;
    const P tail = select(P::first(rest), P::load(from + length - rest, rest), identity());
    const P lanes = combine(down_rows(from, length / P::kLanes, P::kLanes, P::kLanes), tail);
    if (How == Combine::Sum) return sum_of_lanes(lanes);
    const typename P::Tag tag;
    if (!hn::AllFalse(tag, is_nan(lanes).mask)) return std::numeric_limits<T>::quiet_NaN();
    return How == Combine::Max ? hn::ReduceMax(tag, lanes.lanes) : hn::ReduceMin(tag, lanes.lanes);
  }

  static void mask_rows(const T* gradient, const T* activated, T* masked, Dim rows, Dim stride,
                        Dim width) {
    if (width == stride) width *= std::exchange(rows, 1);
    for (Dim start = 0; start < rows * stride; start += stride) {
      for_each_pack<T>(width, [&](Dim at, Dim count) SAMPAN_INLINE {
        select(P::load(activated + start + at, count) > 0, P::load(gradient + start + at, count), 0)
            .store(masked + start + at, count);
      });
    }
  }

  static void run_pass(const Pass& pass, const T* from, T* to, const T* activated, T* masked) {
    const Fold& fold = pass.fold;
    const Dim blocks = ceil_divide(fold.inner, kColumnsPerTask);
    const Dim cost = std::min(pass.chunk, fold.length) * std::min(fold.inner, kColumnsPerTask);
    parallel_for(fold.outer * pass.chunks * blocks, cost, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim task = begin; task < end; ++task) {
        const Dim piece = task / blocks;
        const Dim column = task % blocks * kColumnsPerTask;
        const Dim row = piece % pass.chunks * pass.chunk;
        const Dim rows = std::min(pass.chunk, fold.length - row);
        const Dim columns = std::min(kColumnsPerTask, fold.inner - column);
        const Dim start = (piece / pass.chunks * fold.length + row) * fold.inner + column;
        const T* values = from + start;
        if (masked != nullptr) {
          mask_rows(values, activated + start, masked + start, rows, fold.inner, columns);
          values = masked + start;
        }
        T* results = to + piece * fold.inner + column;
        if (fold.inner == 1) {
          *results = along_row(values, rows);
          continue;
        }
        for_each_pack<T>(columns, [&](Dim at, Dim width) SAMPAN_INLINE {
          down_rows(values + at, rows, fold.inner, width).store(results + at, width);
        });
      }
    });
  }

  std::vector<Pass> passes_;
  Dim results_ = 0;
  Dim terms_ = 1;
};

template <class T>
std::unique_ptr<Kernel> make_reduce_in(const Node& node) {
  if (node.op->name == "max") return make<Reduce<T, Combine::Max>>(node);
  if (node.op->name == "min") return make<Reduce<T, Combine::Min>>(node);
  return make<Reduce<T, Combine::Sum>>(node);
}

std::unique_ptr<Kernel> make_reduce(const Node& node) {
  const DType dtype = compute_type(node.outputs[0].layout.dtype);
  Node wanted = with_dense_input(node, dtype);
  wanted.outputs[0].layout.dtype = dtype;
  if (dtype == DType::Int64) return stage(node, wanted, make_reduce_in<std::int64_t>);
  return stage(node, wanted,
               dtype == DType::Float64 ? make_reduce_in<double> : make_reduce_in<float>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_reduce);
const Registration reductions({"sum", "mean", "max", "min"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_reduce)(node);
});

}  // namespace sampan::cpu
#endif
