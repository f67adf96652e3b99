#include "engine/ops/softmax.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/softmax.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/functions.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// One line along the innermost axis.
template <class T>
struct SoftmaxRow {
  using P = Pack<T>;

  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for_each_pack<T>(length, [&](Dim at, Dim count) SAMPAN_INLINE { body(start + at, count); });
  }
  static HWY_INLINE P sum(P lanes) { return sum_of_lanes(lanes); }
  static HWY_INLINE P largest(P lanes) { return hn::ReduceMax(typename P::Tag(), lanes.lanes); }

  Dim start;
  Dim length;
};

/// Neighbouring lines along an outer axis, one in each lane.
template <class T>
struct SoftmaxColumns {
  using P = Pack<T>;

  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (Dim i = 0; i < length; ++i) body(start + i * stride, count);
  }
  static HWY_INLINE P sum(P lanes) { return lanes; }
  static HWY_INLINE P largest(P lanes) { return lanes; }

  Dim start;
  Dim length;
  Dim stride;
  Dim count;
};

/// Serves the op and its gradient, with every operand laid out as the result.
template <class T>
class Softmax : public Kernel {
 public:
  explicit Softmax(const Node& node) : is_gradient_(node.inputs.size() == 2) {
    const auto options = unpack<SoftmaxOptions>(node.attributes);
    const Layout& layout = node.outputs[0].layout;
    is_logarithm_ = options.is_logarithm != 0;
    length_ = layout.shape[options.axis];
    stride_ = length_ == 1 ? layout.count() : layout.strides[options.axis];
    groups_ = ceil_divide(stride_, P::kLanes);
    blocks_ = layout.count() / (length_ * stride_);
  }

  void run(const Arguments& arguments) const override {
    const Dim cost = length_ * std::min(stride_, P::kLanes) * (is_gradient_ ? 2 : 4);
    parallel_for(blocks_ * groups_, cost, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim item = begin; item < end; ++item) {
        if (stride_ == 1) {
          compute(arguments, SoftmaxRow<T>{item * length_, length_});
          continue;
        }
        const Dim first = item % groups_ * P::kLanes;
        compute(arguments, SoftmaxColumns<T>{item / groups_ * length_ * stride_ + first, length_,
                                             stride_, std::min(P::kLanes, stride_ - first)});
      }
    });
  }

 private:
  using P = Pack<T>;

  template <class Lines>
  HWY_INLINE void compute(const Arguments& arguments, const Lines lines) const {
    if (is_gradient_) {
      backward(lines, arguments.input<T>(0), arguments.input<T>(1), arguments.output<T>(0));
    } else {
      forward(lines, arguments.input<T>(0), arguments.output<T>(0));
    }
  }

  /// A NaN may go unseen by the maximum, since it still reaches the sum.
  template <class Lines>
  HWY_INLINE void forward(const Lines& lines, const T* x, T* y) const {
    const bool is_logarithm = is_logarithm_;
    P best = -std::numeric_limits<T>::infinity();
    lines.for_each([&](Dim at, Dim count) SAMPAN_INLINE {
      best = hn::Max(best.lanes, select(P::first(count), P::load(x + at, count), best).lanes);
    });
    const P shift = Lines::largest(best);
    P sum;
    lines.for_each([&](Dim at, Dim count) SAMPAN_INLINE {
      const P term = exponential(select(P::first(count), P::load(x + at, count) - shift, 0));
      if (!is_logarithm) term.store(y + at, count);
      sum = sum + select(P::first(count), term, 0);
    });
    const P factor = is_logarithm ? logarithm(Lines::sum(sum)) : 1 / Lines::sum(sum);
    lines.for_each([&](Dim at, Dim count) SAMPAN_INLINE {
      (is_logarithm ? P::load(x + at, count) - shift - factor : P::load(y + at, count) * factor)
          .store(y + at, count);
    });
  }

  template <class Lines>
  HWY_INLINE void backward(const Lines& lines, const T* gradient, const T* y, T* result) const {
    const bool is_logarithm = is_logarithm_;
    P sum;
    lines.for_each([&](Dim at, Dim count) SAMPAN_INLINE {
      const P g = P::load(gradient + at, count);
      sum = sum + (is_logarithm ? g : g * P::load(y + at, count));
    });
    const P total = Lines::sum(sum);
    lines.for_each([&](Dim at, Dim count) SAMPAN_INLINE {
      const P g = P::load(gradient + at, count);
      const P value = P::load(y + at, count);
      (is_logarithm ? g - exponential(value) * total : value * (g - total))
          .store(result + at, count);
    });
  }

  bool is_gradient_;
  bool is_logarithm_ = false;
  Dim length_ = 0;
  Dim stride_ = 0;
  Dim groups_ = 0;
  Dim blocks_ = 0;
};

std::unique_ptr<Kernel> make_softmax(const Node& node) {
  Node wanted = node;
  Layout& form = wanted.outputs[0].layout;
  form = form.compact(compute_type(form.dtype));
  for (Operand& input : wanted.inputs) input.layout = form;
  return stage(node, wanted, make_for_floats<Softmax>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_softmax);
const Registration softmaxes({"softmax", "softmax_grad"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_softmax)(node);
});

}  // namespace sampan::cpu
#endif
