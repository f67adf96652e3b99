#include "engine/ops/matmul.h"

#include <limits>
#include <numeric>

#include "engine/cuda/cublas.h"
#include "engine/cuda/epilogue.h"
#include "engine/cuda/vendor.h"

namespace sampan::cuda {
namespace {

constexpr Dim kLargestSize = std::numeric_limits<std::int32_t>::max();

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string problem =
      text(call, " failed: ", SAMPAN_FUNCTION(CublasLt, cublasLtGetStatusString)(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw MemoryError(problem);
  throw RuntimeError(problem);
}

cublasLtHandle_t handle() {
  static auto* const instance = [] {
    context();
    cublasLtHandle_t created = nullptr;
    SAMPAN_CALL(CublasLt, cublasLtCreate, &created);
    return created;
  }();
  return instance;
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

cudaDataType_t cuda_type(DType dtype) {
  if (dtype == DType::Float16) return CUDA_R_16F;
  if (dtype == DType::BFloat16) return CUDA_R_16BF;
  return dtype == DType::Float32 ? CUDA_R_32F : CUDA_R_64F;
}

/// Evenly spaced matrices, each a row of lines without gaps. cuBLASLt takes the lines for columns.
struct Matrices {
  DType dtype;
  /// Whether the lines are our columns, and not our rows.
  bool is_transposed;
  Dim line_size;
  Dim lines;
  std::int64_t line_stride;
  std::int64_t stride;
  /// Of each matrix, in bytes.
  std::uint32_t alignment;
};

std::optional<Matrices> as_matrices(const Layout& layout, Dim batch) {
  const Dim columns = layout.shape.back();
  const auto stacked = layout.reshaped({batch, layout.count() / (batch * columns), columns});
  if (!stacked) return std::nullopt;
  const std::int64_t stride = batch == 1 ? 0 : stacked->strides[0];
  const std::int64_t element = size_of(layout.dtype);
  const auto alignment = static_cast<std::uint32_t>(
      std::gcd(layout.is_aligned() ? kVectorBytes : element, stride * element));
  for (const std::size_t along : {2, 1}) {
    const Dim size = stacked->shape[along];
    const Dim lines = stacked->shape[3 - along];
    const std::int64_t line_stride = lines == 1 ? size : stacked->strides[3 - along];
    if ((size == 1 || stacked->strides[along] == 1) && line_stride >= size && stride >= 0 &&
        std::max(lines, line_stride) <= kLargestSize) {
      return Matrices{layout.dtype, along == 1, size, lines, line_stride, stride, alignment};
    }
  }
  return std::nullopt;
}

/// How many products the node is. A shared right side makes one tall one, if the strides allow.
Dim batch_of(const Node& node) {
  const Layout& x = node.inputs[0].layout;
  if (node.inputs[1].layout.rank() == 2 && as_matrices(x, 1)) return 1;
  return x.count() / (x.shape[x.rank() - 2] * x.shape.back());
}

std::optional<Matrices> right_side(const Node& node) {
  const Layout& y = node.inputs[1].layout;
  return as_matrices(y, y.rank() == 2 ? 1 : batch_of(node));
}

/// cuBLASLt is column-major, so it gets the transposed product: our right side times our left.
class Product : public VendorKernel {
 public:
  explicit Product(const Node& node)
      : batch_(batch_of(node)),
        batch_per_call_(ceil_divide(batch_, ceil_divide(batch_, kLargestBatch))),
        is_double_(node.outputs[0].layout.dtype == DType::Float64) {
    const std::array sides{right_side(node), as_matrices(node.inputs[0].layout, batch_),
                           as_matrices(node.outputs[0].layout, batch_)};
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (!sides[i]) fail<Refusal>("a matrix on the GPU has at most ", kLargestSize, " rows");
      sides_[i] = {*sides[i], describe(*sides[i])};
    }
    cublasLtMatmulDesc_t operation = nullptr;
    SAMPAN_CALL(CublasLt, cublasLtMatmulDescCreate, &operation,
                is_double_ ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                is_double_ ? CUDA_R_64F : CUDA_R_32F);
    operation_.reset(operation, SAMPAN_FUNCTION(CublasLt, cublasLtMatmulDescDestroy));
    set(CUBLASLT_MATMUL_DESC_TRANSA, sides[0]->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, sides[1]->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (node.inputs.size() > 2) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      // The heuristic takes the bias's alignment from this address, and does not read it.
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, std::uintptr_t{kVectorBytes});
    }
    choose_algorithm();
    reserve_workspace(static_cast<std::int64_t>(choice_.workspaceSize));
  }

  void run(const Arguments& arguments) const override {
    static constexpr std::array kFloats{0.0F, 1.0F};
    static constexpr std::array kDoubles{0.0, 1.0};
    const auto scalar = [&](std::size_t value) {
      return is_double_ ? static_cast<const void*>(&kDoubles[value]) : &kFloats[value];
    };
    if (arguments.input_count > 2) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, arguments.operands[2]);
    const auto& [a, b, c] = sides_;
    for (Dim done = 0; done < batch_; done += batch_per_call_) {
      // The last call repeats some matrices, so that one algorithm serves all.
      const Dim first = std::min(done, batch_ - batch_per_call_);
      std::byte* result = arguments.output<std::byte>(0) + c.offset_of(first);
      SAMPAN_CALL(CublasLt, cublasLtMatmul, handle(), operation_.get(), scalar(1),
                  arguments.operands[1] + a.offset_of(first), a.layout.get(),
                  arguments.operands[0] + b.offset_of(first), b.layout.get(), scalar(0), result,
                  c.layout.get(), result, c.layout.get(), &choice_.algo, workspace(arguments),
                  choice_.workspaceSize, context().stream);
    }
  }

 private:
  static constexpr Dim kLargestBatch = 65535;
  static constexpr std::uint64_t kLargestWorkspace = 32 << 20;

  struct Side {
    Matrices matrices;
    Owned<cublasLtMatrixLayout_t> layout;

    [[nodiscard]] std::int64_t offset_of(Dim matrix) const {
      return matrix * matrices.stride * size_of(matrices.dtype);
    }
  };

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t name, Value value) const {
    SAMPAN_CALL(CublasLt, cublasLtMatmulDescSetAttribute, operation_.get(), name,
                static_cast<const void*>(&value), sizeof(Value));
  }

  [[nodiscard]] Owned<cublasLtMatrixLayout_t> describe(const Matrices& matrices) const {
    cublasLtMatrixLayout_t layout = nullptr;
    SAMPAN_CALL(CublasLt, cublasLtMatrixLayoutCreate, &layout, cuda_type(matrices.dtype),
                matrices.line_size, matrices.lines, matrices.line_stride);
    Owned<cublasLtMatrixLayout_t> owned(layout,
                                        SAMPAN_FUNCTION(CublasLt, cublasLtMatrixLayoutDestroy));
    const auto put = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      SAMPAN_CALL(CublasLt, cublasLtMatrixLayoutSetAttribute, layout, name, &value, sizeof(value));
    };
    if (batch_ > 1) {
      put(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch_per_call_));
      put(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.stride);
    }
    return owned;
  }

  void choose_algorithm() {
    cublasLtMatmulPreference_t preference = nullptr;
    SAMPAN_CALL(CublasLt, cublasLtMatmulPreferenceCreate, &preference);
    const Owned<cublasLtMatmulPreference_t> owned(
        preference, SAMPAN_FUNCTION(CublasLt, cublasLtMatmulPreferenceDestroy));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      SAMPAN_CALL(CublasLt, cublasLtMatmulPreferenceSetAttribute, preference, name, &value,
                  sizeof(value));
    };
    const auto& [a, b, c] = sides_;
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kLargestWorkspace);
    // The parts of a split sum are kept in full precision, and added in a fixed order.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a.matrices.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, b.matrices.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c.matrices.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, c.matrices.alignment);
    context();
    int found = 0;
    const cublasStatus_t status = SAMPAN_FUNCTION(CublasLt, cublasLtMatmulAlgoGetHeuristic)(
        handle(), operation_.get(), a.layout.get(), b.layout.get(), c.layout.get(), c.layout.get(),
        preference, 1, &choice_, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (status != CUBLAS_STATUS_SUCCESS || found == 0 || choice_.state != CUBLAS_STATUS_SUCCESS) {
      fail<Refusal>("cuBLASLt has no algorithm for this product");
    }
  }

  Dim batch_;
  Dim batch_per_call_;
  bool is_double_;
  std::array<Side, 3> sides_{};
  Owned<cublasLtMatmulDesc_t> operation_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

/// The form that copies only the operands whose strides cuBLASLt cannot follow.
Node fewest_copies(Node node) {
  Layout& x = node.inputs[0].layout;
  if (!as_matrices(x, batch_of(node))) x = contiguous(x);
  if (!right_side(node)) node.inputs[1].layout = contiguous(node.inputs[1].layout);
  return node;
}

std::unique_ptr<Kernel> multiply(const Node& node) {
  const Layout& result = node.outputs[0].layout;
  const Dim inner = node.inputs[0].layout.shape.back();
  Epilogue epilogue{.columns = result.shape.back(),
                    .adds_bias = node.inputs.size() > 2,
                    .relu = unpack<MatmulOptions>(node.attributes).relu != 0};
  if (inner == 0) return add_epilogue(nullptr, result, epilogue);

  Node plain = node;
  plain.inputs.resize(2);
  std::unique_ptr<Kernel> product;
  const Node direct = fewest_copies(node);
  if (epilogue.adds_bias && batch_of(direct) == 1 && std::min(inner, epilogue.columns) > 1) {
    try {
      product = stage(node, direct, make<Product>);
      epilogue.adds_bias = false;
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): then the bias is ours to add.
    }
  }
  if (!product) {
    const Node dense = with_form(plain, contiguous);
    product = stage_first(
        plain, {fewest_copies(plain), dense, with_type(dense, compute_type(result.dtype))},
        make<Product>);
  }
  return add_epilogue(std::move(product), result, epilogue);
}

const Registration matmul({"matmul"}, [](const Node& node) {
  Node wanted = with_form(node, contiguous);
  std::copy_n(node.inputs.begin(), 2, wanted.inputs.begin());
  return stage(node, wanted, multiply);
});

}  // namespace
}  // namespace sampan::cuda
