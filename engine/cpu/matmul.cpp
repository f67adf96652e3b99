#include "engine/ops/matmul.h"

#include "engine/cpu/bfloat16.h"
#include "engine/cpu/gemm_double.h"
#include "engine/cpu/matmul.h"
#include "engine/cpu/onednn.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {
namespace {

/// Matrices back to back, all row-major or all column-major.
Layout matrices(const Layout& layout) {
  Axes order = all_axes(layout.rank());
  std::swap(order[layout.rank() - 2], order[layout.rank() - 1]);
  const Layout transposed = Layout::dense(contiguous(layout).dtype, layout.shape, order);
  return !layout.is_contiguous() && layout.same_strides(transposed) ? transposed
                                                                    : contiguous(layout);
}

class OneDnnMatmul : public OneDnnKernel {
 public:
  explicit OneDnnMatmul(const Node& node) {
    const Matrices product(node);
    const bool has_bias = node.inputs.size() > 2;
    const Array left{describe(product.left), 0};
    const Array right{describe(product.right), 1};
    const Array bias{
        describe(Layout::contiguous(product.result.dtype, {1, 1, product.right.shape[2]})), 2};
    const Array result{describe(product.result), node.inputs.size()};
    std::vector<std::pair<int, Array>> arrays{
        {DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}};
    if (has_bias) arrays.emplace_back(DNNL_ARG_BIAS, bias);
    append(dnnl::matmul::primitive_desc(onednn_engine(), left.description, right.description,
                                        has_bias ? bias.description : dnnl::memory::desc(),
                                        result.description, primitive_attributes(product.relu)),
           arrays);
  }
};

class DoubleMatmul : public Kernel {
 public:
  explicit DoubleMatmul(const Node& node) : product_(node) {}

  void run(const Arguments& arguments) const override {
    const auto& [left, right, result, relu] = product_;
    const Dim rows = result.shape[1];
    const Dim columns = result.shape[2];
    const Dim inner = left.shape[2];
    const std::int64_t blocks = ceil_divide(rows, kBlockRows);
    const std::int64_t cost = kBlockRows * columns * std::max<Dim>(inner, 1);
    parallel_for(result.shape[0] * blocks, cost, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t matrix = task / blocks;
        const std::int64_t row = task % blocks * kBlockRows;
        const std::int64_t height = std::min(kBlockRows, rows - row);
        double* block = arguments.output<double>(0) + (matrix * rows + row) * columns;
        fill_rows(block, height, columns, arguments.input<double>(2));
        if (inner > 0) {
          add_product(
              {arguments.input<double>(0) + matrix * left.strides[0] + row * left.strides[1],
               height, inner, left.strides[1], left.strides[2]},
              {arguments.input<double>(1) + matrix * right.strides[0], inner, columns,
               right.strides[1], right.strides[2]},
              block, columns);
        }
        if (relu) apply_relu(block, height * columns);
      }
    });
  }

 private:
  static constexpr std::int64_t kBlockRows = 96;
  Matrices product_;
};

const Registration matmul({"matmul"}, [](const Node& node) {
  Node wanted = with_form(node, contiguous);
  const Layout& x = node.inputs[0].layout;
  const Layout& y = node.inputs[1].layout;
  if (x.rank() == y.rank()) wanted.inputs[0].layout = matrices(x);
  wanted.inputs[1].layout = matrices(y);
  const auto compute_in = [&](DType dtype) {
    for (Operand& input : wanted.inputs) input.layout.dtype = dtype;
    wanted.outputs[0].layout.dtype = dtype;
  };
  // oneDNN leaves the result of an empty sum unwritten.
  if (x.dtype == DType::Float64 || x.count() == 0) {
    compute_in(DType::Float64);
    return stage(node, wanted, make<DoubleMatmul>);
  }
  if (x.dtype == DType::BFloat16 && has_native_bfloat16()) compute_in(DType::BFloat16);
  return stage(node, wanted, [](const Node& staged) {
    const bool is_single = staged.outputs[0].layout.dtype == DType::Float32;
    if (auto kernel = is_single ? make_small_matmul(staged) : nullptr) return kernel;
    return build_on_onednn(staged, make<OneDnnMatmul>);
  });
});

}  // namespace

Matrices::Matrices(const Node& node) : relu(unpack<MatmulOptions>(node.attributes).relu != 0) {
  const Layout& y = node.inputs[1].layout;
  const Layout& z = node.outputs[0].layout;
  const Dim inner = y.shape[y.rank() - 2];
  const Dim columns = y.shape.back();
  const Dim rows = y.rank() == 2 ? z.count() / columns : z.shape[z.rank() - 2];
  const Dim batch = z.count() / (rows * columns);
  const auto stacked = [&](const Layout& layout, Dim height, Dim width) {
    return Layout::dense(z.dtype, {batch, height, width},
                         layout.is_contiguous() ? Axes{0, 1, 2} : Axes{0, 2, 1});
  };
  left = stacked(node.inputs[0].layout, rows, inner);
  right = stacked(y, inner, columns);
  result = stacked(z, rows, columns);
}

}  // namespace sampan::cpu
