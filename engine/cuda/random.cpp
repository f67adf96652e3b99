#include "engine/cuda/kernels/random.h"

#include "engine/cuda/kernel.h"

namespace sampan::cuda {
namespace {

class Uniform : public Kernel {
 public:
  explicit Uniform(const Node& node)
      : result_(node.outputs[0].layout),
        program_("random.cuh", text("uniform<", type_name(result_.dtype), '>'), kThreads) {}

  void run(const Arguments& arguments) const override {
    program_.launch({ceil_divide(result_.bytes(), kThreads * kVectorBytes)},
                    UniformParameters{arguments.input<unsigned long>(0), arguments.output<void>(0),
                                      result_.count()});
  }

 private:
  static constexpr int kThreads = 256;

  Layout result_;
  Program program_;
};

const Registration uniforms({"uniform"}, make<Uniform>);

}  // namespace
}  // namespace sampan::cuda
