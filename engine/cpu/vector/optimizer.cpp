#include "engine/ops/optimizer.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/optimizer.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Sums the squares in float64, in blocks that do not depend on the number of threads.
class JointNorm : public Kernel {
 public:
  explicit JointNorm(const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Layout& layout = node.inputs[i].layout;
      for (Dim first = 0; first < layout.count(); first += kBlock) {
        blocks_.push_back({.input = i,
                           .first = first,
                           .count = std::min(kBlock, layout.count() - first),
                           .is_double = layout.dtype == DType::Float64});
      }
      total_ += layout.count();
    }
    sums_ = reserve_scratch(bytes_of<double>(std::ssize(blocks_)));
  }

  void run(const Arguments& arguments) const override {
    double norm = scaled_norm(arguments, 1);
    if (std::isinf(norm)) norm = scaled_norm(arguments, 0x1p-600);
    *arguments.output<double>(0) = norm;
  }

 private:
  static constexpr Dim kBlock = 4096;

  struct Block {
    std::size_t input;
    Dim first;
    Dim count;
    bool is_double;
  };

  [[nodiscard]] double scaled_norm(const Arguments& arguments, double scale) const {
    auto* sums = scratch_at<double>(arguments, sums_);
    const Dim count = std::ssize(blocks_);
    parallel_for(count, total_ / std::max<Dim>(count, 1), [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim i = begin; i < end; ++i) {
        const Block& block = blocks_[i];
        sums[i] = block.is_double ? sum_of_squares<double>(arguments, block, scale)
                                  : sum_of_squares<float>(arguments, block, scale);
      }
    });
    return std::sqrt(std::accumulate(sums, sums + count, 0.0)) / scale;
  }

  template <class T>
  static double sum_of_squares(const Arguments& arguments, const Block& block, double scale) {
    using Wide = Pack<double>;
    const T* values = arguments.input<T>(block.input) + block.first;
    // Several sums, so that an addition need not wait for the one before.
    std::array sums{Wide(), Wide(), Wide(), Wide()};
    const auto add = [&](Wide& sum, Dim at, Dim lanes) SAMPAN_INLINE {
      Wide value;
      if constexpr (std::is_same_v<T, double>) {
        value = Wide::load(values + at, lanes);
      } else {
        const hn::Rebind<float, Wide::Tag> narrow;
        value = hn::PromoteTo(Wide::Tag(), lanes >= Wide::kLanes
                                               ? hn::LoadU(narrow, values + at)
                                               : hn::LoadN(narrow, values + at, lanes));
      }
      value = value * scale;
      sum = sum + value * value;
    };
    Dim at = 0;
    for (; at + 4 * Wide::kLanes <= block.count; at += 4 * Wide::kLanes) {
      HWY_UNROLL(4)
      for (Dim i = 0; i < 4; ++i) add(sums[i], at + i * Wide::kLanes, Wide::kLanes);
    }
    for (; at < block.count; at += Wide::kLanes) add(sums[0], at, block.count - at);
    return sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
  }

  std::vector<Block> blocks_;
  Dim total_ = 0;
  std::int64_t sums_ = 0;
};

using std::memcpy, std::pow, std::sqrt;
#undef SAMPAN_UPDATE_INLINE
#define SAMPAN_UPDATE_INLINE HWY_INLINE
#include "engine/ops/update_rule.inc"

/// Each thread takes the same share of every large parameter, as it does in a small product, so
/// that those stay in its cache. The small ones are shared as one long array.
class UpdateParameters : public Kernel {
 public:
  explicit UpdateParameters(const Node& node) : rule_(static_cast<UpdateRule>(node.attributes[0])) {
    const auto rules = std::make_integer_sequence<int, kUpdateRules>();
    for (std::size_t i = 0; i < node.outputs.size(); i += 1 + state_count(rule_)) {
      const Layout& layout = node.outputs[i].layout;
      parameters_.push_back(
          {.gradient = 2 + i + parameters_.size(),
           .output = i,
           .start = small_total_,
           .count = layout.count(),
           .passes = layout.dtype == DType::Float64 ? passes<double>(rules) : passes<float>(rules),
           .window = rule_ == UpdateRule::Asgd ? node.outputs[i + 2].layout.shape[0] : 1,
           .first_block = std::ssize(blocks_)});
      total_ += layout.count();
      if (layout.count() < kLarge) small_total_ += layout.count();
      for (Dim first = 0; is_layerwise(rule_) && first < layout.count(); first += kBlock) {
        blocks_.emplace_back(parameters_.size() - 1, first);
      }
    }
    squares_ = reserve_scratch(bytes_of<Squares>(std::ssize(blocks_)));
    std::size_t end = node.inputs.size();
    if (node.attributes[2] != 0) unscale_ = --end;
    if (node.attributes[1] == 0) return;
    std::size_t input = end - parameters_.size();
    for (Parameter& parameter : parameters_) parameter.norm = input++;
  }

  void run(const Arguments& arguments) const override {
    if (arguments.fault->raised != 0 || unscale_of(arguments) == 0) return;
    const UpdateNumbers numbers = joined(arguments.input<double>(0), arguments.input<double>(1));
    if (counts_steps(rule_)) count_step(arguments, numbers.hyper);
    auto* squares = scratch_at<Squares>(arguments, squares_);
    parallel_for(std::ssize(blocks_), 4 * total_ / std::max<Dim>(std::ssize(blocks_), 1),
                 [&](Dim begin, Dim end, int) HWY_ATTR {
                   for (Dim i = begin; i < end; ++i) {
                     const Parameter& parameter = parameters_[blocks_[i].first];
                     const Dim first = blocks_[i].second;
                     squares[i] =
                         parameter.passes.measure(piece(arguments, numbers, parameter, first,
                                                        std::min(kBlock, parameter.count - first)));
                   }
                 });
    const Dim parts = thread_count();
    parallel_for(parts, 4 * total_ / parts, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (const Parameter& parameter : parameters_) {
        const auto bound = [&](Dim part) {
          if (parameter.count >= kLarge) return parameter.count * part / parts;
          return std::clamp<Dim>(small_total_ * part / parts - parameter.start, 0, parameter.count);
        };
        const Dim first = bound(begin);
        const Dim count = bound(end) - first;
        if (count <= 0) continue;
        Piece own = piece(arguments, numbers, parameter, first, count);
        for (Dim i = 0; !blocks_.empty() && i * kBlock < parameter.count; ++i) {
          own.now.weight_squares += squares[parameter.first_block + i][0];
          own.now.measured_squares += squares[parameter.first_block + i][1];
        }
        parameter.passes.update(own);
      }
    });
  }

 private:
  /// A layerwise rule's sums are of blocks that do not depend on the number of threads.
  static constexpr Dim kBlock = 2048;
  static constexpr Dim kLarge = 2 * kGrain;
  using Squares = std::array<double, 2>;

  /// Some elements of one parameter.
  struct Piece {
    const UpdateNumbers& numbers;
    UpdateSituation now;
    const std::byte* gradient;
    /// The parameter, then its state.
    std::byte* const* arrays;
    Dim first;
    Dim count;
    Dim whole;
  };

  struct Passes {
    Squares (*measure)(const Piece&);
    void (*update)(const Piece&);
  };

  struct Parameter {
    std::size_t gradient;
    std::size_t output;
    Dim start;
    Dim count;
    Passes passes;
    Dim window;
    Dim first_block;
    /// The input that holds the norm to clip by, or zero.
    std::size_t norm = 0;
  };

  template <class T, int... Rules>
  [[nodiscard]] Passes passes(std::integer_sequence<int, Rules...>) const {
    return std::array{Passes{measure<T, UpdateRule{Rules}>,
                             update<T, UpdateRule{Rules}>}...}[static_cast<int>(rule_)];
  }

  [[nodiscard]] double unscale_of(const Arguments& arguments) const {
    return unscale_ == 0 ? 1 : *arguments.input<double>(unscale_);
  }

  [[nodiscard]] std::size_t step_of(const Parameter& parameter) const {
    return parameter.output + 1 + array_count(rule_);
  }

  void count_step(const Arguments& arguments, const Hyperparameters& hyper) const {
    for (const Parameter& parameter : parameters_) {
      const std::int64_t step = ++*arguments.output<std::int64_t>(step_of(parameter));
      if (rule_ == UpdateRule::NAdam) {
        *arguments.output<double>(step_of(parameter) + 1) *= nadam_momentum(hyper, step);
      }
    }
  }

  [[nodiscard]] Piece piece(const Arguments& arguments, const UpdateNumbers& numbers,
                            const Parameter& parameter, Dim first, Dim count) const {
    UpdateSituation now{.unscale = unscale_of(arguments), .window = parameter.window};
    if (parameter.norm != 0) now.norm = *arguments.input<double>(parameter.norm);
    if (counts_steps(rule_)) now.step = *arguments.output<std::int64_t>(step_of(parameter));
    if (rule_ == UpdateRule::NAdam)
      now.momentum_product = *arguments.output<double>(step_of(parameter) + 1);
    return {numbers,
            now,
            arguments.operands[parameter.gradient],
            &arguments.operands[arguments.input_count + parameter.output],
            first,
            count,
            parameter.count};
  }

  /// Calls `body(factors, gradient, values, lanes)` for each pack, with the weight and then the
  /// state in `values`.
  template <class T, UpdateRule Rule, bool Writes, class Body>
  HWY_INLINE static void sweep(const Piece& piece, const Body& body) {
    using P = Pack<T>;
    constexpr int kArrays = 1 + arrays_used(Rule);
    const auto factors = UpdateFactors<T, P, Rule>::of(piece.numbers, piece.now);
    const T* gradients = reinterpret_cast<const T*>(piece.gradient) + piece.first;
    std::array<T*, kArrays> arrays{};
    for (int i = 0; i < kArrays; ++i)
      arrays[i] = reinterpret_cast<T*>(piece.arrays[i]) + piece.first;
    if constexpr (Rule == UpdateRule::Asgd) arrays[2] += piece.now.oldest() * piece.whole;
    for_each_pack<T>(piece.count, [&](Dim at, Dim lanes) SAMPAN_INLINE {
      std::array<P, kArrays> values{};
      HWY_UNROLL(4)
      for (int i = 0; i < kArrays; ++i) values[i] = P::load(arrays[i] + at, lanes);
      body(factors, P::load(gradients + at, lanes), values.data(), lanes);
      if constexpr (Writes) {
        HWY_UNROLL(4)
        for (int i = 0; i < kArrays; ++i) values[i].store(arrays[i] + at, lanes);
      }
    });
  }

  template <class T, UpdateRule Rule>
  static void update(const Piece& piece) {
    using P = Pack<T>;
    sweep<T, Rule, true>(
        piece, [](const UpdateFactors<T, P, Rule>& factors, P gradient, P* values, Dim)
                   SAMPAN_INLINE { values[0] = factors.updated(gradient, values[0], values + 1); });
  }

  template <class T, UpdateRule Rule>
  static Squares measure(const Piece& piece) {
    using P = Pack<T>;
    std::array sums{Pack<double>(), Pack<double>()};
    if constexpr (is_layerwise(Rule)) {
      sweep<T, Rule, false>(piece, [&](const UpdateFactors<T, P, Rule>& factors, P gradient,
                                       P* values, Dim lanes) SAMPAN_INLINE {
        const P measured = factors.measured(gradient, values[0], values + 1);
        add_squares(sums[0], values[0]);
        add_squares(sums[1], select(P::first(lanes), measured, P()));
      });
    }
    return {sum_of_lanes(sums[0]), sum_of_lanes(sums[1])};
  }

  HWY_INLINE static void add_squares(Pack<double>& sum, Pack<double> values) {
    sum = sum + values * values;
  }

  HWY_INLINE static void add_squares(Pack<double>& sum, Pack<float> values) {
    const Pack<double>::Tag wide;
    add_squares(sum, Pack<double>(hn::PromoteLowerTo(wide, values.lanes)));
    add_squares(sum, Pack<double>(hn::PromoteUpperTo(wide, values.lanes)));
  }

  UpdateRule rule_;
  std::vector<Parameter> parameters_;
  /// For a layerwise rule: each block's parameter and first element.
  std::vector<std::pair<std::size_t, Dim>> blocks_;
  std::int64_t squares_ = 0;
  /// The input that holds the factor, or zero.
  std::size_t unscale_ = 0;
  Dim small_total_ = 0;
  Dim total_ = 0;
};

std::unique_ptr<Kernel> make_update(const Node& node) { return make<UpdateParameters>(node); }

std::unique_ptr<Kernel> make_joint_norm(const Node& node) {
  const auto dense = [](const Layout& layout) {
    return layout.is_dense() ? widened(layout) : contiguous(layout);
  };
  return stage(node, with_form(node, dense), make<JointNorm>);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_update);
const Registration updates({"update_parameters"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_update)(node);
});

HWY_EXPORT(make_joint_norm);
const Registration norms({"joint_norm"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_joint_norm)(node);
});

}  // namespace sampan::cpu
#endif
