#include "engine/ops/optimizer.h"

#include <cmath>
#include <cstring>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/optimizer.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Treats all the parameters as one long array, so that threads share small and large ones evenly.
class UpdateParameters : public Kernel {
 public:
  explicit UpdateParameters(const Node& node) : rule_(static_cast<UpdateRule>(node.attributes[0])) {
    for (std::size_t i = 0; i < node.outputs.size(); i += 1 + state_count(rule_)) {
      const Layout& layout = node.outputs[i].layout;
      parameters_.push_back({.gradient = 1 + i + parameters_.size(),
                             .output = i,
                             .start = total_,
                             .count = layout.count(),
                             .is_double = layout.dtype == DType::Float64});
      total_ += layout.count();
    }
  }

  void run(const Arguments& arguments) const override {
    if (arguments.fault->raised != 0) return;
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
  };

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
    // Each rule gives the direction to move against.
    const auto descend = [&](double rate, const auto& direction) SAMPAN_INLINE {
      const P length = pack(rate);
      for_each_pack<T>(count, [&](Dim at, Dim lanes) SAMPAN_INLINE {
        const P weight = P::load(weights + at, lanes);
        const P gradient = P::load(gradients + at, lanes) * rescale + weight * l2_decay;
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
  Dim total_ = 0;
};

std::unique_ptr<Kernel> make_update(const Node& node) { return make<UpdateParameters>(node); }

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_update);
const Registration updates({"update_parameters"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_update)(node);
});

}  // namespace sampan::cpu
#endif
