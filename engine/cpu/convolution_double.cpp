// float64 convolution, for checking gradients: each image's patches, then a matrix product.

#include "engine/cpu/convolution.h"
#include "engine/cpu/gemm_double.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {
namespace {

class DoubleConvolution : public Kernel {
 public:
  explicit DoubleConvolution(const Node& node)
      : shape_(node),
        positions_(shape_.sweeps[0].output * shape_.sweeps[1].output),
        patch_(shape_.channels / shape_.groups * shape_.sweeps[0].size * shape_.sweeps[1].size) {
    reserve_scratch(bytes_of<double>(positions_ * patch_ * thread_count()));
  }

  void run(const Arguments& arguments) const override {
    // Every image adds to the weight's gradient, so that pass stays on one thread.
    if (shape_.pass == Convolution::Pass::GradWeight) {
      std::fill_n(arguments.output<double>(0), shape_.filters * patch_, 0.0);
      run_images(arguments, 0, shape_.batch, 0);
      return;
    }
    parallel_for(shape_.batch, positions_ * patch_,
                 [&](std::int64_t begin, std::int64_t end, int thread) {
                   run_images(arguments, begin, end, thread);
                 });
  }

 private:
  /// Calls `visit(index in the patches, index in the image)` for each element that is not padding.
  template <class Visit>
  void for_each_patch_element(Dim group, const Visit& visit) const {
    const auto& [down, across] = shape_.sweeps;
    const Dim channels = shape_.channels / shape_.groups;
    const Dim taps = down.size * across.size;
    for (Dim position = 0; position < positions_; ++position) {
      for (Dim tap = 0; tap < taps; ++tap) {
        const Dim row = position / across.output * down.stride - down.pad_before +
                        tap / across.size * down.dilation;
        const Dim column = position % across.output * across.stride - across.pad_before +
                           tap % across.size * across.dilation;
        if (row < 0 || row >= down.input || column < 0 || column >= across.input) continue;
        const Dim pixel = (row * across.input + column) * shape_.channels + group * channels;
        for (Dim channel = 0; channel < channels; ++channel) {
          visit(position * patch_ + channel * taps + tap, pixel + channel);
        }
      }
    }
  }

  void run_images(const Arguments& arguments, Dim begin, Dim end, int thread) const {
    const auto operand = [&](std::size_t index) {
      return reinterpret_cast<double*>(arguments.operands[index]);
    };
    const Dim image_size = shape_.sweeps[0].input * shape_.sweeps[1].input * shape_.channels;
    const Dim filters = shape_.filters / shape_.groups;
    double* patches = scratch_at<double>(arguments, 0) + thread * positions_ * patch_;
    const DoubleMatrix patch_matrix{patches, positions_, patch_, patch_, 1};

    for (Dim n = begin; n < end; ++n) {
      double* image = operand(shape_.input_operand) + n * image_size;
      double* output = operand(shape_.output_operand) + n * positions_ * shape_.filters;
      if (shape_.pass == Convolution::Pass::Forward) {
        fill_rows(output, positions_, shape_.filters, arguments.input<double>(2));
      } else if (shape_.pass == Convolution::Pass::GradInput) {
        std::fill_n(image, image_size, 0.0);
      }
      for (Dim group = 0; group < shape_.groups; ++group) {
        double* weight = operand(shape_.weight_operand) + group * filters * patch_;
        const DoubleMatrix weights{weight, filters, patch_, patch_, 1};
        const DoubleMatrix outputs{output + group * filters, positions_, filters, shape_.filters,
                                   1};
        std::fill_n(patches, positions_ * patch_, 0.0);
        if (shape_.pass == Convolution::Pass::GradInput) {
          add_product(outputs, weights, patches, patch_);
          for_each_patch_element(group, [&](Dim from, Dim to) { image[to] += patches[from]; });
          continue;
        }
        for_each_patch_element(group, [&](Dim to, Dim from) { patches[to] = image[from]; });
        if (shape_.pass == Convolution::Pass::Forward) {
          add_product(patch_matrix, weights.transposed(), output + group * filters, shape_.filters);
        } else {
          add_product(outputs.transposed(), patch_matrix, weight, patch_);
        }
      }
      if (shape_.relu) apply_relu(output, positions_ * shape_.filters);
    }
  }

  Convolution shape_;
  Dim positions_;
  Dim patch_;
};

}  // namespace

std::unique_ptr<Kernel> make_double_convolution(const Node& node) {
  return make<DoubleConvolution>(node);
}

}  // namespace sampan::cpu
