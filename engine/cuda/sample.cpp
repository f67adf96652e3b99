#include "engine/cuda/kernel.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cuda {
namespace {

class Sample : public Kernel {
 public:
  explicit Sample(const Node& node) : parameters_(sample_parameters(node)) {
    static const std::map<std::string_view, std::string_view> rules{
        {"bernoulli", "Bernoulli"}, {"multinomial", "MultinomialNoise"}, {"poisson", "Poisson"},
        {"binomial", "Binomial"},   {"standard_gamma", "Gamma"},         {"randint", "Integers"}};
    const std::string_view type = type_name(node.outputs[0].layout.dtype);
    program_ = {"sample.cuh", text("sample<", rules.at(node.op->name), ", ", type, '>'), kThreads};
  }

  void run(const Arguments& arguments) const override {
    SampleParameters parameters = bound(parameters_, arguments);
    parameters.fault = fault_slot(arguments);
    program_.launch({ceil_divide(parameters.count, kThreads)}, parameters);
  }

 private:
  static constexpr int kThreads = 256;

  SampleParameters parameters_;
  Program program_;
};

const Registration samplers({"bernoulli", "multinomial", "poisson", "binomial", "standard_gamma",
                             "randint"},
                            [](const Node& node) {
                              return stage(node, as_sampler(node), make<Sample>);
                            });

}  // namespace
}  // namespace sampan::cuda
