#include "engine/cuda/convolution.h"

#include <algorithm>
#include <limits>

#include "engine/cuda/depthwise.h"
#include "engine/cuda/epilogue.h"
#include "engine/cuda/kernels/packing.h"

namespace sampan::cuda {
namespace {

ConvolutionPass::Kind kind_of(const Node& node) {
  if (node.op->name == "conv2d") return ConvolutionPass::Forward;
  return node.op->name == "conv2d_grad_input" ? ConvolutionPass::GradInput
                                              : ConvolutionPass::GradWeight;
}

Dim reach_of(const Sweep& along) { return (along.size - 1) * along.dilation + 1; }

/// Whether cuDNN's fast engines can pad this axis: alike at both ends, and by less than a window.
bool is_plainly_padded(const Sweep& along) {
  const Dim room = along.input + 2 * along.pad_before - reach_of(along);
  return room >= 0 && room / along.stride + 1 == along.output && along.pad_before < reach_of(along);
}

/// Whether a pixel has too few channels to fill the vector that tensor cores load.
bool is_stem(const ConvolutionPass& pass) {
  const Layout& input = pass.layouts[pass.input];
  const bool has_tensor_cores =
      size_of(input.dtype) == 2 || (input.dtype == DType::Float32 && allows_tf32());
  return has_tensor_cores && input.shape[1] == pass.layouts[pass.weight].shape[1] &&
         input.shape[1] * size_of(input.dtype) < kVectorBytes;
}

/// Whether the stem is better done with stride 1, on an image that has each square of four pixels
/// in one. 7 x 7 taps of 3 channels become 4 x 4 of 16, where padding alone gives 7 x 7 of 8.
/// The zero taps carry a NaN one position further, so it is done only where it saves time.
bool should_fold(const ConvolutionPass& pass) {
  constexpr Dim kFewestPixels = 1 << 14;
  const Layout& output = pass.layouts[pass.output];
  return is_stem(pass) && pass.kind != ConvolutionPass::GradInput &&
         output.count() / output.shape[1] >= kFewestPixels &&
         std::ranges::all_of(pass.sweeps, [](const Sweep& along) {
           return along.stride == 2 && along.dilation == 1 && along.size > 1;
         });
}

/// Gives cuDNN copies of the input and the weight, with the padding written out and a stem's
/// channels filled up with zeros. One launch packs both.
class PackedConvolution : public Kernel {
 public:
  explicit PackedConvolution(const Node& node) {
    const ConvolutionPass pass(node);
    fold_ = should_fold(pass) ? 1 : 0;
    const DType dtype = pass.layouts[0].dtype;
    const Dim lanes = kVectorBytes / size_of(dtype);
    Shape image = pass.layouts[pass.input].shape;
    Shape weight = pass.layouts[pass.weight].shape;
    if (is_stem(pass)) image[1] = weight[1] = round_up(image[1] << 2 * fold_, lanes);
    auto options = unpack<ConvolutionOptions>(node.attributes);
    options.window = {.stride = fold_ != 0 ? Pair{1, 1} : options.window.stride,
                      .dilation = options.window.dilation};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const Sweep& along = pass.sweeps[axis];
      weight[2 + axis] = ceil_divide(along.size, 1 << fold_);
      image[2 + axis] = fold_ != 0 ? along.output + weight[2 + axis] - 1
                                   : along.pad_before + along.input + along.pad_after;
    }

    Node inner = node;
    inner.attributes = pack(options);
    const Dim width = weight[1] % lanes == 0 ? lanes : 1;
    const auto add_part = [&](std::size_t operand, const Shape& shape, const Pair& zeros) {
      const Layout packed = Layout::channels_last(dtype, shape);
      (operand < 2 ? inner.inputs[operand] : inner.outputs[0]).layout = packed;
      (operand < 2 ? inputs_ : results_)
          .push_back({operand, reserve_scratch(packed.bytes()),
                      describe(pass.layouts[operand], packed, zeros, width)});
    };
    add_part(pass.input, image, {pass.sweeps[0].pad_before, pass.sweeps[1].pad_before});
    add_part(pass.weight, weight, {0, 0});
    const DType bits = lanes == 8 ? DType::Int16 : (lanes == 4 ? DType::Int32 : DType::Int64);
    repack_ = Program("packing.cuh", text("repack<", type_name(bits), ", ", width, '>'), kThreads);
    inner_ = make_cudnn_convolution(inner);
    inner_scratch_ = reserve_scratch(inner_->scratch_bytes());
  }

  void run(const Arguments& arguments) const override {
    std::array operands{arguments.operands[0], arguments.operands[1], arguments.operands[2]};
    for (const Parts* parts : {&inputs_, &results_}) {
      for (const Part& part : *parts) operands[part.operand] = arguments.scratch + part.offset;
    }
    repack(inputs_, arguments, false);
    inner_->run(
        {.operands = operands, .input_count = 2, .scratch = arguments.scratch + inner_scratch_});
    repack(results_, arguments, true);
  }

 private:
  static constexpr int kThreads = 256;

  struct Part {
    std::size_t operand;
    std::int64_t offset;
    Packing packing;
  };
  using Parts = InlineVector<Part, 2>;

  static Packing describe(const Layout& plain, const Layout& packed, const Pair& zeros, Dim width) {
    const Dim vectors = packed.count() / width;
    if (vectors > std::numeric_limits<std::int32_t>::max()) {
      fail("the operands are too large for the GPU's kernel");
    }
    return {.strides = {plain.strides[0], plain.strides[1], plain.strides[2], plain.strides[3]},
            .channels = Divisor::of(plain.shape[1]),
            .height = static_cast<int>(plain.shape[2]),
            .width = static_cast<int>(plain.shape[3]),
            .top = static_cast<int>(zeros[0]),
            .left = static_cast<int>(zeros[1]),
            .vectors = static_cast<unsigned>(vectors),
            .vectors_per_pixel = Divisor::of(packed.shape[1] / width),
            .columns = Divisor::of(packed.shape[3]),
            .rows = Divisor::of(packed.shape[2])};
  }

  void repack(const Parts& parts, const Arguments& arguments, bool is_unpacking) const {
    PackingParameters parameters{.fold = fold_, .is_unpacking = is_unpacking};
    Dim blocks = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      Packing& packing = parameters.parts[i] = parts[i].packing;
      packing.plain = arguments.operands[parts[i].operand];
      packing.packed = arguments.scratch + parts[i].offset;
      blocks += ceil_divide(packing.vectors, kThreads);
      if (i == 0) parameters.first_blocks = static_cast<unsigned>(blocks);
    }
    repack_.launch({blocks}, parameters);
  }

  int fold_ = 0;
  Parts inputs_;
  Parts results_;
  Program repack_;
  std::unique_ptr<Kernel> inner_;
  std::int64_t inner_scratch_ = 0;
};

std::unique_ptr<Kernel> make_product(Node node) {
  node.inputs.resize(2);
  const ConvolutionPass pass(node);
  if (!is_stem(pass) && std::ranges::all_of(pass.sweeps, is_plainly_padded)) {
    return make_cudnn_convolution(node);
  }
  return make<PackedConvolution>(node);
}

/// For a result and a bias that are channels-last.
std::unique_ptr<Kernel> make_finished(const Node& node) {
  const auto options = unpack<ConvolutionOptions>(node.attributes);
  const Layout& result = node.outputs[0].layout;
  return add_epilogue(node.inputs[0].layout.count() == 0 ? nullptr : make_product(node), result,
                      {.columns = result.shape[1],
                       .adds_bias = options.has_bias != 0,
                       .relu = options.activation == Activation::Relu});
}

std::unique_ptr<Kernel> choose(const Node& node) {
  if (auto own = make_depthwise(node)) return own;
  const auto options = unpack<ConvolutionOptions>(node.attributes);
  const bool is_empty_sum = node.inputs[0].layout.count() == 0;
  if (options.has_bias == 0 && options.activation == Activation::None && !is_empty_sum) {
    return make_product(node);
  }
  Node wanted = with_form(node, channels_last);
  std::copy_n(node.inputs.begin(), 2, wanted.inputs.begin());
  return stage(node, wanted, make_finished);
}

const Registration convolutions({"conv2d", "conv2d_grad_input", "conv2d_grad_weight"}, choose);

}  // namespace

ConvolutionPass::ConvolutionPass(const Node& node)
    : kind(kind_of(node)),
      input(kind == Forward ? 0 : (kind == GradInput ? 2 : 1)),
      weight(kind == GradWeight ? 2 : 1),
      output(kind == Forward ? 2 : 0),
      layouts{node.inputs[0].layout, node.inputs[1].layout, node.outputs[0].layout} {
  const Window window = unpack<ConvolutionOptions>(node.attributes).window;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    sweeps[axis] =
        sweep(window, axis, layouts[input].shape[2 + axis], layouts[weight].shape[2 + axis]);
  }
}

}  // namespace sampan::cuda
