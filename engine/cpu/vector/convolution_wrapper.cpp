// What fusion adds to a convolution, for kernels that know nothing of it.

#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/vector/convolution_wrapper.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/vector/image_io.h"

HWY_BEFORE_NAMESPACE();
namespace sampan::cpu::HWY_NAMESPACE {

/// Makes a pass before the kernel and one after.
class WithFusions : public Kernel {
 public:
  WithFusions(const Node& node, KernelFactory factory) : shape_(node) {
    Node plain = node;
    plain.inputs.resize(2);
    plain.outputs.resize(1);
    const ConvolutionOptions& options = shape_.options;
    plain.attributes = pack(ConvolutionOptions{options.window, options.groups, options.extent});
    inner_ = factory(plain);
    // The inner kernel's scratch space comes first.
    reserve_scratch(inner_->scratch_bytes());
    moments_ = reserve_scratch(Sink::scratch_bytes(shape_));
    if (options.maps_input != 0) {
      const Dim floats = node.inputs[shape_.input_operand].layout.count();
      input_ = reserve_scratch(bytes_of<float>(floats));
      rows_ = reserve_scratch(bytes_of<float>(row_floats() * thread_count()));
    }
  }

  void run(const Arguments& arguments) const override {
    std::array operands{arguments.operands[0], arguments.operands[1],
                        arguments.operands[arguments.input_count]};
    if (shape_.options.maps_input != 0) {
      operands[shape_.input_operand] = arguments.scratch + input_;
      map_input(arguments);
    }
    inner_->run({operands, 2, arguments.scratch, arguments.fault, arguments.origin});
    if (shape_.pass == Convolution::Pass::GradWeight) return;
    const Sink sink(shape_, arguments, moments_);
    sink.begin();
    const Dim pixels = shape_.batch * sink.height * sink.width;
    parallel_for(pixels, sink.channels, [&](Dim begin, Dim end, int thread) {
      for (Dim pixel = begin; pixel < end; pixel += kMostPixels) {
        sink.write({pixel, std::min(kMostPixels, end - pixel), 1, 0, sink.channels},
                   sink.data + pixel * sink.channels, sink.channels, thread);
      }
    });
    sink.end();
  }

 private:
  [[nodiscard]] Dim row_floats() const {
    return round_up(shape_.sweeps[1].input * shape_.channels + kLanes, 16);
  }

  /// Each row goes through a buffer, so that no thread spills into another's.
  void map_input(const Arguments& arguments) const {
    const Source source = Source::windowed(shape_, arguments);
    const Dim floats = source.width * source.channels;
    parallel_for(source.batch * source.height, floats, [&](Dim begin, Dim end, int thread) {
      float* buffer = scratch_at<float>(arguments, rows_) + thread * row_floats();
      for (Dim row = begin; row < end; ++row) {
        source.copy({row * source.width, source.width, 1, 0, source.channels}, buffer,
                    source.channels);
        std::copy_n(buffer, floats, scratch_at<float>(arguments, input_) + row * floats);
      }
    });
  }

  Convolution shape_;
  std::unique_ptr<Kernel> inner_;
  std::int64_t moments_ = 0, input_ = 0, rows_ = 0;
};

std::unique_ptr<Kernel> with_fusions(const Node& node, KernelFactory factory) {
  return std::make_unique<WithFusions>(node, factory);
}

}  // namespace sampan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sampan::cpu {

HWY_EXPORT(with_fusions);

std::unique_ptr<Kernel> add_fusions(const Node& node, KernelFactory factory) {
  const Convolution shape(node);
  const bool takes_bias = shape.has_bias && shape.pass == Convolution::Pass::Forward;
  const bool is_plain = node.inputs.size() == (takes_bias ? 3U : 2U) && node.outputs.size() == 1 &&
                        shape.options.activation != Activation::Relu6;
  return is_plain ? factory(node) : HWY_DYNAMIC_DISPATCH(with_fusions)(node, factory);
}

}  // namespace sampan::cpu
#endif
