#include <cstdlib>

#include "engine/cuda/convolution.h"
#include "engine/cuda/cudnn.h"
#include "engine/cuda/vendor.h"

namespace sampan::cuda {
namespace {

using cudnn::Descriptor;

/// What cuDNN calls a pass and its attributes.
struct Names {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name input, weight, output, window, alpha, beta;
};

#define SAMPAN_NAMES(operation, pass, input, weight, output)      \
  Names {                                                         \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##input,        \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##weight,       \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##output,       \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_CONV_DESC,      \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_ALPHA,          \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_BETA            \
  }

constexpr std::array kNames{SAMPAN_NAMES(FORWARD, FORWARD, X, W, Y),
                            SAMPAN_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                            SAMPAN_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};

Descriptor describe_window(const ConvolutionPass& pass) {
  const auto& [down, across] = pass.sweeps;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  const Pair padding{down.pad_before, across.pad_before};
  Descriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  window.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
             cudnn::data_type(compute_type(pass.layouts[0].dtype)));
  window.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
  window.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2);
  window.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding);
  window.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding);
  window.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, Pair{down.dilation, across.dilation});
  window.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, Pair{down.stride, across.stride});
  window.finalize();
  return window;
}

/// cuDNN works out the groups from the channels of the input and the weight.
Descriptor describe(const ConvolutionPass& pass) {
  const Names& names = kNames[pass.kind];
  Descriptor operation(names.operation);
  for (const auto& [name, index] : {std::pair{names.input, pass.input},
                                    {names.weight, pass.weight},
                                    {names.output, pass.output}}) {
    operation.set(name, cudnn::describe_operand(index, pass.layouts[index]));
  }
  operation.set(names.window, describe_window(pass));
  for (const auto& [name, value] : {std::pair{names.alpha, 1.0}, {names.beta, 0.0}}) {
    const auto single = static_cast<float>(value);
    if (pass.layouts[0].dtype == DType::Float64) {
      operation.set(name, CUDNN_TYPE_DOUBLE, 1, &value);
    } else {
      operation.set(name, CUDNN_TYPE_FLOAT, 1, &single);
    }
  }
  operation.finalize();
  return operation;
}

cudnn::Plan make_plan(const ConvolutionPass& pass) {
  // Room for padded copies of the operands, but not for the gigabytes of a Fourier transform.
  std::int64_t workspace_bytes = 256 << 20;
  for (const Layout& layout : pass.layouts) workspace_bytes += 4 * layout.bytes();
  return {describe(pass),
          {.allows_tensor_cores = pass.layouts[0].dtype != DType::Float32 || allows_tf32(),
           .workspace_bytes = workspace_bytes}};
}

class CudnnConvolution : public VendorKernel {
 public:
  explicit CudnnConvolution(const Node& node) : plan_(make_plan(ConvolutionPass(node))) {
    reserve_workspace(plan_.workspace_bytes());
  }

  void run(const Arguments& arguments) const override {
    plan_.run(arguments.operands, workspace(arguments));
  }

 private:
  cudnn::Plan plan_;
};

}  // namespace

std::unique_ptr<Kernel> make_cudnn_convolution(const Node& node) {
  // The fast engines are channels-last. The general ones, which alone do float64 well, are
  // channels-first, and some lack the half types.
  const DType dtype = node.outputs[0].layout.dtype;
  std::vector<Node> forms;
  if (dtype != DType::Float64) forms.push_back(with_form(node, channels_last));
  forms.push_back(with_form(node, contiguous));
  if (compute_type(dtype) != dtype) forms.push_back(with_type(forms.back(), DType::Float32));
  return stage_first(node, forms, make<CudnnConvolution>);
}

bool allows_tf32() {
  // Read once, as NVIDIA's libraries do.
  static const bool is_allowed = [] {
    const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  return is_allowed;
}

}  // namespace sampan::cuda
