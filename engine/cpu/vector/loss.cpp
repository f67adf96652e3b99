#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/loss.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/functions.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Returns the sum of exp(logit - shift) over a row, and stores the terms unless `terms` is null.
template <class T>
T sum_exponentials(const T* logits, Dim classes, T shift, T* terms) {
  using P = Pack<T>;
  P sum;
  for_each_pack<T>(classes, [&](Dim at, Dim count) SAMPAN_INLINE {
    const P term = exponential(P::load(logits + at, count) - shift);
    if (terms != nullptr) term.store(terms + at, count);
    sum = sum + select(P::first(count), term, 0);
  });
  return sum_of_lanes(sum);
}

/// A NaN may go unseen here, since it still reaches the sum.
template <class T>
T largest_of(const T* logits, Dim classes) {
  using P = Pack<T>;
  P best = logits[0];
  for_each_pack<T>(classes, [&](Dim at, Dim count) SAMPAN_INLINE {
    best = larger(best, select(P::first(count), P::load(logits + at, count), best));
  });
  return hn::ReduceMax(typename P::Tag(), best.lanes);
}

constexpr Dim kExponentialCost = 8;

template <class T>
class CrossEntropy : public Kernel {
 public:
  explicit CrossEntropy(const Node& node)
      : rows_(node.inputs[1].layout.count()),
        classes_(node.inputs[0].layout.shape.back()),
        ignored_(node.attributes[0]) {}

  void run(const Arguments& arguments) const override {
    const auto* labels = arguments.input<std::int64_t>(1);
    const T* class_weight = arguments.input<T>(2);
    T* weights = arguments.output<T>(1);
    // On one thread, so that the error names the first bad label.
    for (Dim row = 0; row < rows_; ++row) {
      const std::int64_t label = labels[row];
      const bool counts = label != ignored_ && label >= 0 && label < classes_;
      if (!counts && label != ignored_) report_fault(arguments, label);
      weights[row] =
          counts && class_weight != nullptr ? class_weight[label] : static_cast<T>(counts);
    }
    parallel_for(rows_, classes_ * kExponentialCost, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim row = begin; row < end; ++row) {
        T& loss = arguments.output<T>(0)[row] = 0;
        T& normalizer = arguments.output<T>(2)[row] = 0;
        if (weights[row] == 0) continue;
        const T* logits = arguments.input<T>(0) + row * classes_;
        const T largest = largest_of(logits, classes_);
        const T excess = std::log(sum_exponentials<T>(logits, classes_, largest, nullptr));
        normalizer = largest + excess;
        loss = (largest - logits[labels[row]] + excess) * weights[row];
      }
    });
  }

 private:
  Dim rows_;
  Dim classes_;
  std::int64_t ignored_;
};

template <class T>
class CrossEntropyGradient : public Kernel {
 public:
  explicit CrossEntropyGradient(const Node& node)
      : rows_(node.inputs[0].layout.count()), classes_(node.inputs[1].layout.shape.back()) {}

  void run(const Arguments& arguments) const override {
    parallel_for(rows_, classes_ * kExponentialCost, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim row = begin; row < end; ++row) {
        T* result = arguments.output<T>(0) + row * classes_;
        const T weight = arguments.input<T>(3)[row];
        const std::int64_t label = arguments.input<std::int64_t>(2)[row];
        if (weight == 0 || label < 0 || label >= classes_) {
          std::fill_n(result, classes_, T{0});
          continue;
        }
        // The sum would be one, but for the rounding of a large log-sum-exp.
        const T sum = sum_exponentials(arguments.input<T>(1) + row * classes_, classes_,
                                       arguments.input<T>(4)[row], result);
        const T gradient = arguments.input<T>(0)[row] * weight;
        const T at_label = (result[label] / sum - 1) * gradient;
        for_each_pack<T>(classes_, [&](Dim at, Dim count) SAMPAN_INLINE {
          (Pack<T>::load(result + at, count) * (gradient / sum)).store(result + at, count);
        });
        result[label] = at_label;
      }
    });
  }

 private:
  Dim rows_;
  Dim classes_;
};

class RequireFinite : public Kernel {
 public:
  explicit RequireFinite(const Node& node) : inputs_(layouts_of(node.inputs)) {}

  void run(const Arguments& arguments) const override {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].dtype == DType::Float64) {
        check(arguments, arguments.input<double>(i), inputs_[i].count());
      } else {
        check(arguments, arguments.input<float>(i), inputs_[i].count());
      }
    }
  }

 private:
  template <class T>
  static void check(const Arguments& arguments, const T* values, Dim count) {
    parallel_for(count / 16 + 1, 16, [&](Dim begin, Dim end, int) HWY_ATTR {
      const std::span part(values + 16 * begin, values + std::min(16 * end, count));
      const typename Pack<T>::Tag tag;
      auto is_finite = Pack<T>::first(Pack<T>::kLanes).mask;
      for_each_pack<T>(std::ssize(part), [&](Dim at, Dim length) SAMPAN_INLINE {
        is_finite = hn::And(is_finite, hn::IsFinite(Pack<T>::load(part.data() + at, length).lanes));
      });
      if (hn::AllTrue(tag, is_finite)) return;
      report_fault(arguments,
                   std::ranges::any_of(part, [](T value) { return std::isnan(value); }) ? 1 : 0);
    });
  }

  std::vector<Layout> inputs_;
};

std::unique_ptr<Kernel> make_loss(const Node& node) {
  Node wanted = with_form(node, contiguous);
  if (node.op->name == "require_finite") return stage(node, wanted, make<RequireFinite>);
  const bool is_forward = node.op->name == "cross_entropy";
  for (Operand& input : wanted.inputs) input.layout.dtype = wanted.outputs[0].layout.dtype;
  wanted.inputs[is_forward ? 1 : 2].layout.dtype = DType::Int64;
  return stage(node, wanted,
               is_forward ? make_for_floats<CrossEntropy> : make_for_floats<CrossEntropyGradient>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_loss);
const Registration losses({"cross_entropy", "cross_entropy_grad", "require_finite"},
                          [](const Node& node) { return HWY_DYNAMIC_DISPATCH(make_loss)(node); });

}  // namespace sampan::cpu
#endif
