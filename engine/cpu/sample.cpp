#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cuda/kernels/sample_rules.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cpu {
namespace {

template <class Rule, class T>
class Sample : public Kernel {
 public:
  explicit Sample(const Node& node) : parameters_(sample_parameters(node)) {}

  void run(const Arguments& arguments) const override {
    const cuda::SampleParameters sample = bound(parameters_, arguments);
    parallel_for(sample.count, 16, [&](Dim begin, Dim end, int) {
      for (Dim at = begin; at < end; ++at) {
        if (!cuda::sample_element<Rule, T>(sample, at)) report_fault(arguments, 0);
      }
    });
  }

 private:
  cuda::SampleParameters parameters_;
};

template <class Rule>
std::unique_ptr<Kernel> prepare(const Node& node) {
  const bool is_double = node.outputs[0].layout.dtype == DType::Float64;
  return stage(node, as_sampler(node),
               is_double ? make<Sample<Rule, double>> : make<Sample<Rule, float>>);
}

const Registration bernoulli({"bernoulli"}, prepare<cuda::Bernoulli>);
const Registration multinomial({"multinomial"}, prepare<cuda::MultinomialNoise>);
const Registration poisson({"poisson"}, prepare<cuda::Poisson>);
const Registration binomial({"binomial"}, prepare<cuda::Binomial>);
const Registration gamma({"standard_gamma"}, prepare<cuda::Gamma>);
const Registration integers({"randint"}, make<Sample<cuda::Integers, std::int64_t>>);

}  // namespace
}  // namespace sampan::cpu
