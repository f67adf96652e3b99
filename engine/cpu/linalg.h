#pragma once

// What the kernels on Eigen's decompositions share. Alone among kernels, they allocate as they run.

// The engine hands out the threads.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "engine/cpu/kernel.h"

namespace sampan::cpu {

/// One problem of a batch. An operand with fewer axes than a matrix is a row, or one element.
struct Problem {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  struct Sides {
    Dim rows = 1;
    Dim columns = 1;
  };

  const Arguments& arguments;
  const Attributes& attributes;
  std::span<const Sides> sides;
  Dim index = 0;

  /// Operands count from the inputs on to the outputs.
  template <class T>
  [[nodiscard]] std::span<T> elements(std::size_t operand) const {
    const Dim count = sides[operand].rows * sides[operand].columns;
    return std::span<T>(reinterpret_cast<T*>(arguments.operands[operand]) + index * count, count);
  }
  [[nodiscard]] Eigen::Map<Rows> matrix(std::size_t operand) const {
    return {elements<double>(operand).data(), sides[operand].rows, sides[operand].columns};
  }
};

/// Returns false for a bad matrix.
using Solver = bool (*)(const Problem& problem);

/// The first operand has `own_axes` after the batch.
std::unique_ptr<Kernel> make_batched(const Node& node, Solver solver, std::size_t own_axes);

template <Solver Solve, std::size_t OwnAxes = 2>
std::unique_ptr<Kernel> for_each_problem(const Node& node) {
  return stage(node, with_form(node, contiguous),
               [](const Node& staged) { return make_batched(staged, Solve, OwnAxes); });
}

}  // namespace sampan::cpu
