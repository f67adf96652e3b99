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

/// Treats all the parameters as one long array, so that threads share small and large ones evenly.
class UpdateParameters : public Kernel {
 public:
  explicit UpdateParameters(const Node& node) : rule_(static_cast<UpdateRule>(node.attributes[0])) {
    for (std::size_t i = 0; i < node.outputs.size(); i += 1 + state_count(rule_)) {
      const Layout& layout = node.outputs[i].layout;
      parameters_.push_back({.gradient = 2 + i + parameters_.size(),
                             .output = i,
                             .start = total_,
                             .count = layout.count(),
                             .is_double = layout.dtype == DType::Float64});
      total_ += layout.count();
    }
    std::size_t end = node.inputs.size();
    if (node.attributes[2] != 0) unscale_ = --end;
    if (node.attributes[1] == 0) return;
    std::size_t input = end - parameters_.size();
    for (Parameter& parameter : parameters_) parameter.norm = input++;
  }

  void run(const Arguments& arguments) const override {
    if (arguments.fault->raised != 0 || unscale_of(arguments) == 0) return;
    Hyperparameters hyper;
    std::memcpy(static_cast<void*>(&hyper), arguments.input<double>(0), sizeof(hyper));
    if (rule_ == UpdateRule::Adam) {
      for (const Parameter& parameter : parameters_) ++step_of(arguments, parameter);
    }
    parallel_for(total_, 4, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (const Parameter& parameter : parameters_) {
        const Dim first = std::max<Dim>(begin - parameter.start, 0);
        const Dim count = std::min(end - parameter.start, parameter.count) - first;
        if (count <= 0) continue;
        if (parameter.is_double) {
          update<double>(arguments, hyper, parameter, first, count);
        } else {
          update<float>(arguments, hyper, parameter, first, count);
        }
      }
    });
  }

 private:
  struct Parameter {
    std::size_t gradient;
    std::size_t output;
    Dim start;
    Dim count;
    bool is_double;
    /// The input that holds the norm to clip by, or zero.
    std::size_t norm = 0;
  };

  [[nodiscard]] double unscale_of(const Arguments& arguments) const {
    return unscale_ == 0 ? 1 : *arguments.input<double>(unscale_);
  }

  static std::int64_t& step_of(const Arguments& arguments, const Parameter& parameter) {
    return *arguments.output<std::int64_t>(parameter.output + 3);
  }

  template <class T>
  void update(const Arguments& arguments, const Hyperparameters& hyper, const Parameter& parameter,
              Dim first, Dim count) const {
    using P = Pack<T>;
    const auto pack = [](double value) SAMPAN_INLINE { return P(static_cast<T>(value)); };
    const auto array = [&](std::size_t slot) {
      return arguments.output<T>(parameter.output + slot) + first;
    };
    const T* gradients = arguments.input<T>(parameter.gradient) + first;
    T* weights = array(0);
    const P rescale = pack(hyper.rescale);
    const P l2_decay = pack(hyper.l2_decay);
    const P kept = pack(1 - hyper.learning_rate * hyper.decoupled_decay);
    const P beta1 = pack(hyper.beta1);
    const P l1_decay = pack(hyper.l1_decay);
    GradientLimits limits;
    std::memcpy(static_cast<void*>(&limits), arguments.input<double>(1), sizeof(limits));
    const P lowest = pack(limits.lowest);
    const P highest = pack(limits.highest);
    const double factor = unscale_of(arguments);
    const P unscale = pack(factor);
    const double norm = parameter.norm == 0 ? 0 : *arguments.input<double>(parameter.norm) * factor;
    const double share = norm <= limits.norm ? 1 : limits.norm / norm;
    // A share that float32 cannot hold is applied in two parts.
    const double coarse_share = share < 0x1p-100 ? 0x1p-100 : 1;
    const P coarse = pack(coarse_share);
    const P fine = pack(share / coarse_share);
    const bool is_plain = share == 1 && hyper.l1_decay == 0 && std::isinf(limits.lowest) &&
                          std::isinf(limits.highest);
    // Each rule gives the direction to move against.
    const auto descend = [&](double rate, const auto& direction) SAMPAN_INLINE {
      const P length = pack(rate);
      for_each_pack<T>(count, [&](Dim at, Dim lanes) SAMPAN_INLINE {
        const P weight = P::load(weights + at, lanes);
        P gradient = P::load(gradients + at, lanes) * unscale;
        if (!is_plain) gradient = smaller(larger(gradient * coarse * fine, lowest), highest);
        gradient = gradient * rescale + weight * l2_decay;
        if (!is_plain) gradient = gradient + (P(weight > P()) - P(weight < P())) * l1_decay;
        (weight * kept - length * direction(gradient, at, lanes)).store(weights + at, lanes);
      });
    };

    if (rule_ == UpdateRule::Sgd) {
      descend(hyper.learning_rate, [](P gradient, Dim, Dim) SAMPAN_INLINE { return gradient; });
    } else if (rule_ != UpdateRule::Adam) {
      T* velocities = array(1);
      const bool looks_ahead = rule_ == UpdateRule::Nesterov;
      descend(hyper.learning_rate, [&](P gradient, Dim at, Dim lanes) SAMPAN_INLINE {
        const P velocity = P::load(velocities + at, lanes) * beta1 + gradient;
        velocity.store(velocities + at, lanes);
        return looks_ahead ? gradient + velocity * beta1 : velocity;
      });
    } else {
      T* means = array(1);
      T* squares = array(2);
      const auto step = static_cast<double>(step_of(arguments, parameter));
      const double correction = std::sqrt(1 - std::pow(hyper.beta2, step));
      const P epsilon = pack(hyper.epsilon * correction);
      const P beta2 = pack(hyper.beta2);
      const P share1 = pack(1 - hyper.beta1);
      const P share2 = pack(1 - hyper.beta2);
      descend(hyper.learning_rate * correction / (1 - std::pow(hyper.beta1, step)),
              [&](P gradient, Dim at, Dim lanes) SAMPAN_INLINE {
                const P mean = P::load(means + at, lanes) * beta1 + gradient * share1;
                const P square =
                    P::load(squares + at, lanes) * beta2 + gradient * gradient * share2;
                mean.store(means + at, lanes);
                square.store(squares + at, lanes);
                return mean / (root(square) + epsilon);
              });
    }
  }

  UpdateRule rule_;
  std::vector<Parameter> parameters_;
  /// The input that holds the factor, or zero.
  std::size_t unscale_ = 0;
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
