#include "engine/core/random.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/random.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/pack.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Philox 4x32-10 (Salmon et al., 2011), keyed by the seed. Its counter is a group's position and
/// then the op's counter. A group is four float32 values, or two float64.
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
  static constexpr Dim kPerGroup = 16 / sizeof(T);
  static constexpr Dim kBlock = kGroups * kPerGroup;
  using Words = std::array<std::uint32_t, 4>;

  static HWY_INLINE std::uint32_t low(std::uint64_t bits) {
    return static_cast<std::uint32_t>(bits);
  }
  static HWY_INLINE std::uint32_t high(std::uint64_t bits) { return low(bits >> 32U); }

  static HWY_INLINE Words philox(RandomState state, std::uint64_t group) {
    Words words{low(group), high(group), low(state.counter), high(state.counter)};
    HWY_UNROLL(10)
    for (std::uint32_t round = 0; round < 10; ++round) {
      const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
      const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
      words = {high(second) ^ words[1] ^ (low(state.seed) + round * 0x9E3779B9U), low(second),
               high(first) ^ words[3] ^ (high(state.seed) + round * 0xBB67AE85U), low(first)};
    }
    return words;
  }

  /// Plain loops, which the compiler turns into this instruction set's vectors.
  static std::array<T, kBlock> draw(RandomState state, Dim first_group) {
    std::array<T, kBlock> values;
    for (Dim group = 0; group < kGroups; ++group) {
      const Words words = philox(state, first_group + group);
      for (Dim i = 0; i < kPerGroup; ++i) {
        if constexpr (std::is_same_v<T, float>) {
          values[group * kPerGroup + i] =
              static_cast<T>(static_cast<std::int32_t>(words[i] >> 8U)) * 0x1p-24F;
        } else {
          const std::uint64_t bits = std::uint64_t{words[2 * i]} << 32U | words[2 * i + 1];
          values[group * kPerGroup + i] = static_cast<T>(bits >> 11U) * 0x1p-53;
        }
      }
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
