#pragma once

#include <cstdint>

namespace sampan::cpu {

/// A matrix whose rows or columns are contiguous.
struct DoubleMatrix {
  const double* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;

  [[nodiscard]] DoubleMatrix transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }
};

/// Adds left times right to a row-major result, on the calling thread.
void add_product(const DoubleMatrix& left, const DoubleMatrix& right, double* result,
                 std::int64_t result_stride);

/// Starts each row as the bias, or as zeros if that is null.
void fill_rows(double* result, std::int64_t rows, std::int64_t columns, const double* bias);
void apply_relu(double* values, std::int64_t count);

}  // namespace sampan::cpu
