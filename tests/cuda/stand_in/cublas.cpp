// The part of cuBLASLt that Sampan calls. As a real heuristic may, this one picks the most
// demanding algorithm that the preferences allow, and the product then insists on its demands.

#include <array>
#include <limits>

#include "engine/cuda/cublas.h"
#include "tests/cuda/stand_in/library.h"

struct cublasLtContext {};

namespace stand_in {
namespace {

constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;

struct MatrixLayout : cublasLtMatrixLayoutOpaque_t {
  cudaDataType_t type{};
  std::int64_t rows = 0, columns = 0, column_stride = 0;
  std::int32_t batch = 1;
  std::int64_t batch_stride = 0;

  /// As [batch, columns, rows].
  [[nodiscard]] DeviceArray array(cublasOperation_t operation, const void* address) const {
    DeviceArray result{type,
                       {{batch, batch_stride}, {columns, column_stride}, {rows, 1}},
                       const_cast<void*>(address)};
    if (operation == CUBLAS_OP_T) std::swap(result.axes[1], result.axes[2]);
    return result;
  }
};

struct Operation : cublasLtMatmulDescOpaque_t {
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType_t scale{};
  std::array<cublasOperation_t, 2> sides{CUBLAS_OP_N, CUBLAS_OP_N};
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference : cublasLtMatmulPreferenceOpaque_t {
  std::uint64_t workspace = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
};

struct Algorithm {
  std::array<std::uint32_t, 4> alignments;
  std::uint64_t workspace;
  /// Rounds the partial sums to the result's type.
  bool is_lossy;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <class Call>
cublasStatus_t guarded(const Call& call) {
  return status_of(CUBLAS_STATUS_EXECUTION_FAILED, call);
}

template <class Field>
void assign(Field& field, const void* value, std::size_t bytes) {
  demand(value != nullptr && bytes == sizeof(Field), kInvalid, "the attribute has another size");
  std::memcpy(static_cast<void*>(&field), value, bytes);
}

[[noreturn]] void reject_attribute() { throw Rejection(kInvalid, "the attribute is not modelled"); }

/// A, B, C and D.
using Arrays = std::array<DeviceArray, 4>;

Arrays arrays_of(cublasLtHandle_t handle, const Operation& operation,
                 const std::array<cublasLtMatrixLayout_t, 4>& layouts,
                 const std::array<const void*, 4>& addresses) {
  demand(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED, "there is no handle");
  Arrays arrays;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const auto& layout = *static_cast<const MatrixLayout*>(layouts[i]);
    demand(layout.rows > 0 && layout.columns > 0 && layout.batch > 0, kInvalid, "it is empty");
    demand(layout.column_stride >= layout.rows, kInvalid, "the columns overlap");
    demand(layout.batch <= 65535 && layout.batch_stride >= 0 &&
               std::max(layout.columns, layout.column_stride) <= std::numeric_limits<int>::max(),
           kUnsupported, "a size or a stride is out of range");
    arrays[i] = layout.array(i < 2 ? operation.sides[i] : CUBLAS_OP_N, addresses[i]);
    demand(arrays[i].type == arrays[0].type, kUnsupported, "the types differ");
    demand(layout.batch == arrays[0].axes[0].size, kInvalid, "the batches differ");
  }
  const auto& [a, b, c, d] = arrays;
  for (const DeviceArray* result : {&c, &d}) {
    demand(a.axes[1].size == b.axes[2].size && result->axes[1].size == b.axes[1].size &&
               result->axes[2].size == a.axes[2].size,
           kInvalid, "the shapes do not fit");
  }
  const bool is_double = d.type == CUDA_R_64F;
  demand(operation.compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) &&
             operation.scale == (is_double ? CUDA_R_64F : CUDA_R_32F),
         kUnsupported, "the types of the sums and the scalars do not fit");
  demand(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
             operation.epilogue == CUBLASLT_EPILOGUE_BIAS,
         kUnsupported, "the epilogue is not modelled");
  return arrays;
}

void multiply(const Arrays& arrays, const DeviceArray& bias, double alpha, double beta) {
  const auto& [a, b, c, d] = arrays;
  const std::int64_t rows = d.axes[2].size, columns = d.axes[1].size, inner = a.axes[1].size;
  const std::vector<double> left = a.read(), right = b.read();
  const std::vector<double> addends = bias.data == nullptr ? std::vector(rows, 0.0) : bias.read();
  std::vector<double> result = beta == 0 ? std::vector(d.count(), 0.0) : c.read();
  for (std::int64_t column = 0; column < d.axes[0].size * columns; ++column) {
    double* sums = &result[column * rows];
    for (std::int64_t row = 0; row < rows; ++row) sums[row] = beta * sums[row] + addends[row];
    for (std::int64_t k = 0; k < inner; ++k) {
      const double factor = alpha * right[column * inner + k];
      const double* terms = &left[(column / columns * inner + k) * rows];
      for (std::int64_t row = 0; row < rows; ++row) sums[row] += factor * terms[row];
    }
  }
  d.write(result);
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return last_rejection().c_str(); }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static cublasLtContext context;
  *handle = &context;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t column_stride) {
  *layout = new MatrixLayout{
      {}, type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), column_stride};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete static_cast<MatrixLayout*>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t opaque,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, std::size_t bytes) {
  auto& layout = *static_cast<MatrixLayout*>(opaque);
  return guarded([&] {
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(layout.batch, value, bytes);
    if (name != CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) reject_attribute();
    assign(layout.batch_stride, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  *operation = new Operation{{}, compute, scale};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  delete static_cast<Operation*>(operation);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t opaque,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, std::size_t bytes) {
  auto& operation = *static_cast<Operation*>(opaque);
  return guarded([&] {
    if (name == CUBLASLT_MATMUL_DESC_TRANSA) return assign(operation.sides[0], value, bytes);
    if (name == CUBLASLT_MATMUL_DESC_TRANSB) return assign(operation.sides[1], value, bytes);
    if (name == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(operation.epilogue, value, bytes);
    if (name != CUBLASLT_MATMUL_DESC_BIAS_POINTER) reject_attribute();
    assign(operation.bias, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new Preference{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  delete static_cast<Preference*>(preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t opaque,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, std::size_t bytes) {
  auto& preference = *static_cast<Preference*>(opaque);
  return guarded([&] {
    if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
      return assign(preference.workspace, value, bytes);
    }
    if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
      return assign(preference.reductions, value, bytes);
    }
    const auto matrix = static_cast<std::size_t>(name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
    if (matrix >= preference.alignments.size()) reject_attribute();
    assign(preference.alignments[matrix], value, bytes);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t opaque,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preferred, int capacity,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return guarded([&] {
    const auto& operation = *static_cast<const Operation*>(opaque);
    const auto& preference = *static_cast<const Preference*>(preferred);
    demand(capacity > 0, kInvalid, "there is no room for a result");
    const Arrays arrays = arrays_of(handle, operation, {a, b, c, d}, {});
    const std::int64_t element = bytes_in(arrays[0].type);
    // The real library has gaps too, which a caller must get round.
    demand(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT || element < 8, kUnsupported,
           "no algorithm adds a bias in float64");
    *count = std::ranges::min(preference.alignments) > 2 || arrays[0].type != CUDA_R_16BF ? 1 : 0;

    const bool is_split = arrays[0].axes[1].size >= 8 && preference.workspace >= 1000;
    const Algorithm algorithm{
        .alignments = preference.alignments,
        .workspace = is_split ? 1000U : 0U,
        .is_lossy = is_split && element == 2 &&
                    (preference.reductions & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) != 0};
    results[0] = {.workspaceSize = algorithm.workspace, .state = CUBLAS_STATUS_SUCCESS};
    std::memcpy(&results[0].algo, &algorithm, sizeof(Algorithm));
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t opaque,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace_data, std::size_t workspace_bytes,
                              cudaStream_t stream) {
  return guarded([&] {
    const auto& operation = *static_cast<const Operation*>(opaque);
    const Arrays arrays =
        arrays_of(handle, operation, {a_layout, b_layout, c_layout, d_layout}, {a, b, c, d});
    Algorithm algorithm{};
    std::memcpy(&algorithm, chosen, sizeof(Algorithm));
    demand(!algorithm.is_lossy, kUnsupported, "this algorithm would lose precision");
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      demand(is_multiple(arrays[i].data, algorithm.alignments[i]), kUnsupported,
             "a matrix lacks the alignment that was promised");
      arrays[i].require_allocated();
    }
    DeviceArray bias{arrays[3].type, {arrays[3].axes[2]}};
    if (operation.epilogue == CUBLASLT_EPILOGUE_BIAS) {
      bias.data = const_cast<void*>(operation.bias);
      demand(is_multiple(bias.data, 16), kUnsupported, "the bias is not aligned");
      bias.require_allocated();
    }
    const Workspace workspace{workspace_data, workspace_bytes};
    demand(workspace.bytes >= algorithm.workspace && is_multiple(workspace.data, 256), kInvalid,
           "the workspace is too small or not aligned");
    workspace.require_allocated();
    const auto on_host = [&](const void* scalar) {
      return DeviceArray{operation.scale, {{1, 1}}, const_cast<void*>(scalar)}.read()[0];
    };
    enqueue(stream, [=, scale = on_host(alpha), kept = on_host(beta)] {
      workspace.spoil();
      multiply(arrays, bias, scale, kept);
    });
  });
}
