#include "engine/core/random.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cuda/kernels/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/random.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

template <class T>
class Uniform : public Kernel {
 public:
  explicit Uniform(const Node& node) : count_(node.outputs[0].layout.count()) {}

  void run(const Arguments& arguments) const override {
    const auto* words = arguments.input<std::uint64_t>(0);
    const RandomState state{.seed = words[0], .counter = words[1]};
    parallel_for(ceil_divide(count_, kBlock), 4 * kBlock, [&](Dim begin, Dim end, int) HWY_ATTR {
      for (Dim block = begin; block < end; ++block) {
        const std::array<T, kBlock> values = draw(state, block * kGroups);
        std::copy_n(values.begin(), std::min(kBlock, count_ - block * kBlock),
                    arguments.output<T>(0) + block * kBlock);
      }
    });
  }

 private:
  static constexpr Dim kGroups = 64;
  static constexpr Dim kPerGroup = cuda::UniformGroup<T>::kSize;
  static constexpr Dim kBlock = kGroups * kPerGroup;

  /// Plain loops, which the compiler turns into this instruction set's vectors.
  static std::array<T, kBlock> draw(RandomState state, Dim first_group) {
    std::array<T, kBlock> values;
    for (Dim group = 0; group < kGroups; ++group) {
      cuda::UniformGroup<T>::draw(state.seed, state.counter, first_group + group,
                                  &values[group * kPerGroup]);
    }
    return values;
  }

  Dim count_;
};

std::unique_ptr<Kernel> make_uniform(const Node& node) {
  const bool is_double = node.outputs[0].layout.dtype == DType::Float64;
  return is_double ? make<Uniform<double>>(node) : make<Uniform<float>>(node);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(make_uniform);
const Registration uniforms({"uniform"}, [](const Node& node) {
  return HWY_DYNAMIC_DISPATCH(make_uniform)(node);
});

}  // namespace sampan::cpu
#endif
