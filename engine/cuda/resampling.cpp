#include "engine/cuda/kernels/resampling.h"

#include "engine/cuda/images.h"

namespace sampan::cuda {
namespace {

ResampleAxis axis_of(const Node& node, std::size_t axis) {
  const Shape& table = node.inputs[1 + axis].layout.shape;
  return {.input = node.inputs[0].layout.shape[2 + axis],
          .output = Extent::of(table[0]),
          .taps = table[1]};
}

class Resample : public Kernel {
 public:
  explicit Resample(const Node& node) {
    const Layout& result = node.outputs[0].layout;
    parameters_ = {.rows = axis_of(node, 0),
                   .columns = axis_of(node, 1),
                   .vectors = Extent::of(result.shape[1] / channel_vector(result)),
                   .items = result.count() / channel_vector(result)};
    program_ = {"resampling.cuh", for_image("resample", result), ResampleParameters::kThreads};
  }

  void run(const Arguments& arguments) const override {
    ResampleParameters parameters = parameters_;
    parameters.source = arguments.input<void>(0);
    parameters.rows.table = arguments.input<void>(1);
    parameters.columns.table = arguments.input<void>(2);
    parameters.result = arguments.output<void>(0);
    program_.launch({ceil_divide(parameters.items, ResampleParameters::kThreads)}, parameters);
  }

 private:
  ResampleParameters parameters_{};
  Program program_;
};

Layout form_of(const Layout& operand) {
  return operand.rank() == 4 ? channels_last(operand) : contiguous(operand);
}

const Registration resampling({"resample2d"}, [](const Node& node) {
  return stage(node, with_form(node, form_of), make<Resample>);
});

}  // namespace
}  // namespace sampan::cuda
