#include "engine/cpu/gemm_double.h"

// The engine hands out the threads.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>
#include <algorithm>

namespace sampan::cpu {
namespace {

template <int Order>
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Order>;

template <class Body>
void with_map(const DoubleMatrix& matrix, const Body& body) {
  using Stride = Eigen::OuterStride<>;
  if (matrix.column_stride == 1) {
    body(Eigen::Map<const Matrix<Eigen::RowMajor>, 0, Stride>(
        matrix.data, matrix.rows, matrix.columns, Stride(matrix.row_stride)));
  } else {
    body(Eigen::Map<const Matrix<Eigen::ColMajor>, 0, Stride>(
        matrix.data, matrix.rows, matrix.columns, Stride(matrix.column_stride)));
  }
}

}  // namespace

void add_product(const DoubleMatrix& left, const DoubleMatrix& right, double* result,
                 std::int64_t result_stride) {
  Eigen::Map<Matrix<Eigen::RowMajor>, 0, Eigen::OuterStride<>> sum(
      result, left.rows, right.columns, Eigen::OuterStride<>(result_stride));
  with_map(left,
           [&](const auto& a) { with_map(right, [&](const auto& b) { sum.noalias() += a * b; }); });
}

void fill_rows(double* result, std::int64_t rows, std::int64_t columns, const double* bias) {
  if (bias == nullptr) {
    std::fill_n(result, rows * columns, 0.0);
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) std::copy_n(bias, columns, result + row * columns);
}

void apply_relu(double* values, std::int64_t count) {
  std::replace_if(values, values + count, [](double value) { return value <= 0; }, 0.0);
}

}  // namespace sampan::cpu
