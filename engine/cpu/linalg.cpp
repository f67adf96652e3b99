// Elimination, and what follows from it.

#include "engine/cpu/linalg.h"

#include <Eigen/Cholesky>
#include <cmath>
#include <numeric>

#include "engine/cpu/threads.h"
#include "engine/ops/linalg.h"

namespace sampan::cpu {
namespace {

using Matrix = Eigen::MatrixXd;
using Block = Eigen::Ref<Matrix>;

class Batched : public Kernel {
 public:
  Batched(const Node& node, Solver solver, std::size_t own_axes)
      : solver_(solver), attributes_(node.attributes) {
    const std::size_t batch_axes = node.inputs[0].layout.rank() - own_axes;
    for (std::size_t axis = 0; axis < batch_axes; ++axis)
      count_ *= node.inputs[0].layout.shape[axis];
    const auto note = [&](const Operand& operand) {
      const Shape& shape = operand.layout.shape;
      const std::size_t own = shape.size() - batch_axes;
      sides_.push_back({own == 2 ? shape[batch_axes] : 1, own > 0 ? shape[shape.size() - 1] : 1});
    };
    for (const Operand& operand : node.inputs) note(operand);
    for (const Operand& operand : node.outputs) note(operand);
  }

  void run(const Arguments& arguments) const override {
    const Dim cost = 16 * sides_[0].rows * sides_[0].columns;
    parallel_for(count_, cost, [&](std::int64_t begin, std::int64_t end, int) {
      try {
        for (Dim index = begin; index < end; ++index) {
          if (!solver_({arguments, attributes_, sides_, index})) report_fault(arguments, index);
        }
      } catch (const std::bad_alloc&) {
        report_fault(arguments, linalg::kOutOfMemory);
      }
    });
  }

 private:
  Solver solver_;
  Attributes attributes_;
  std::vector<Problem::Sides> sides_;
  Dim count_ = 1;
};

/// Solves with the upper or lower triangle of a square, and overwrites what `right` is a view of.
void substitute(const Block& square, const Block& right, bool is_upper, bool is_unit) {
  if (right.size() == 0) return;
  if (is_upper && is_unit) {
    square.triangularView<Eigen::UnitUpper>().solveInPlace(right);
  } else if (is_upper) {
    square.triangularView<Eigen::Upper>().solveInPlace(right);
  } else if (is_unit) {
    square.triangularView<Eigen::UnitLower>().solveInPlace(right);
  } else {
    square.triangularView<Eigen::Lower>().solveInPlace(right);
  }
}

/// Gaussian elimination with row swaps. Eigen's takes only squares, and does not tell its swaps.
struct Elimination {
  Matrix factors;
  std::vector<Dim> swaps;

  explicit Elimination(Matrix x) : factors(std::move(x)) {
    constexpr Dim kPanel = 32;
    const Dim steps = std::min(factors.rows(), factors.cols());
    for (Dim start = 0; start < steps; start += kPanel) {
      const Dim width = std::min(kPanel, steps - start);
      const Dim stop = start + width;
      for (Dim step = start; step < stop; ++step) eliminate(step, stop);
      const Dim rows = factors.rows() - stop;
      const Dim columns = factors.cols() - stop;
      const Block right = factors.block(start, stop, width, columns);
      substitute(factors.block(start, start, width, width), right, false, true);
      factors.bottomRightCorner(rows, columns).noalias() -=
          factors.block(stop, start, rows, width) * right;
    }
  }

  [[nodiscard]] bool is_singular() const { return (factors.diagonal().array() == 0).any(); }

  [[nodiscard]] double determinant() const {
    // The exponent is kept apart, so that no partial product leaves the range.
    double fraction = 1;
    int exponent = 0;
    for (Dim step = 0; step < std::ssize(swaps); ++step) {
      int shift = 0;
      fraction =
          std::frexp((swaps[step] == step ? fraction : -fraction) * factors(step, step), &shift);
      exponent += shift;
    }
    return std::ldexp(fraction, exponent);
  }

  Matrix solve(Matrix right) {
    for (Dim step = 0; step < std::ssize(swaps); ++step)
      right.row(step).swap(right.row(swaps[step]));
    substitute(factors, right, false, true);
    substitute(factors, right, true, false);
    return right;
  }

  Matrix inverse() { return solve(Matrix::Identity(factors.rows(), factors.cols())); }

 private:
  void eliminate(Dim step, Dim stop) {
    Dim pivot = step;
    for (Dim row = step + 1; row < factors.rows(); ++row) {
      const double size = std::abs(factors(row, step));
      if (size > std::abs(factors(pivot, step)) || std::isnan(size)) pivot = row;
    }
    swaps.push_back(pivot);
    factors.row(step).swap(factors.row(pivot));
    auto multipliers = factors.col(step).tail(factors.rows() - step - 1);
    if (const double divisor = factors(step, step); divisor != 0) multipliers /= divisor;
    for (Dim column = step + 1; column < stop; ++column) {
      const double above = factors(step, column);
      factors.col(column).tail(multipliers.size()) -= above * multipliers;
    }
  }
};

bool band(const Problem& problem) {
  const auto x = problem.matrix(0);
  auto result = problem.matrix(1);
  for (Dim row = 0; row < x.rows(); ++row) {
    for (Dim column = 0; column < x.cols(); ++column) {
      const bool is_kept =
          column - row >= problem.attributes[0] && column - row <= problem.attributes[1];
      result(row, column) = is_kept ? x(row, column) : 0;
    }
  }
  return true;
}

bool triangular_solve(const Problem& problem) {
  Matrix square = problem.matrix(0);
  Matrix right = problem.matrix(1);
  substitute(square, right, problem.attributes[0] != 0, problem.attributes[1] != 0);
  problem.matrix(2) = right;
  return true;
}

bool solve(const Problem& problem) {
  Elimination elimination(problem.matrix(0));
  problem.matrix(2) = elimination.solve(problem.matrix(1));
  return !elimination.is_singular();
}

bool inverse(const Problem& problem) {
  Elimination elimination(problem.matrix(0));
  problem.matrix(1) = elimination.inverse();
  return !elimination.is_singular();
}

bool det(const Problem& problem) {
  problem.matrix(1)(0, 0) = Elimination(problem.matrix(0)).determinant();
  return true;
}

/// The determinant times the inverse stays accurate near a singular matrix (Stewart, 1998), so a
/// zero pivot only needs a nudge.
bool cofactors(const Problem& problem) {
  Elimination elimination(problem.matrix(0));
  const double largest = problem.matrix(0).cwiseAbs().maxCoeff();
  for (double& pivot : elimination.factors.diagonal()) {
    if (pivot == 0) pivot = largest == 0 ? 0x1p-500 : 0x1p-60 * largest;
  }
  const Matrix adjugate = elimination.determinant() * elimination.inverse();
  problem.matrix(1) = adjugate.transpose();
  return true;
}

bool lu(const Problem& problem) {
  const Elimination elimination(problem.matrix(0));
  problem.matrix(1) = elimination.factors;
  std::ranges::transform(elimination.swaps, problem.elements<Dim>(2).begin(),
                         [](Dim row) { return row + 1; });
  return true;
}

bool pivot_order(const Problem& problem) {
  const auto pivots = problem.elements<const Dim>(0);
  const auto order = problem.elements<Dim>(1);
  std::iota(order.begin(), order.end(), 0);
  const bool are_valid = std::ranges::all_of(
      pivots, [&](Dim pivot) { return pivot > 0 && pivot <= std::ssize(order); });
  for (Dim step = 0; are_valid && step < std::ssize(pivots); ++step) {
    std::swap(order[step], order[pivots[step] - 1]);
  }
  for (Dim row = 0; row < std::ssize(order); ++row) problem.elements<Dim>(2)[order[row]] = row;
  return are_valid;
}

bool cholesky(const Problem& problem) {
  const Eigen::LLT<Matrix> decomposition(Matrix(problem.matrix(0)));
  problem.matrix(1) = Matrix(decomposition.matrixL());
  return decomposition.info() == Eigen::Success;
}

/// Halves x until its norm is below one, where 18 terms of the series are enough, and squares back.
bool matrix_exp(const Problem& problem) {
  Matrix x = problem.matrix(0);
  const double norm = x.cwiseAbs().colwise().sum().maxCoeff<Eigen::PropagateNaN>();
  if (!std::isfinite(norm)) {
    problem.matrix(1).setConstant(std::nan(""));
    return true;
  }
  const int halvings = norm < 1 ? 0 : std::ilogb(norm) + 1;
  x *= std::ldexp(1.0, -halvings);
  Matrix sum = Matrix::Identity(x.rows(), x.cols());
  for (int term = 18; term > 0; --term) {
    sum = x * sum;
    sum /= term;
    sum.diagonal().array() += 1;
  }
  for (int i = 0; i < halvings; ++i) sum = sum * sum;
  problem.matrix(1) = sum;
  return true;
}

const Registration bands({"band"}, for_each_problem<band>);
const Registration triangular_solves({"triangular_solve"}, for_each_problem<triangular_solve>);
const Registration solves({"solve"}, for_each_problem<solve>);
const Registration inverses({"inverse"}, for_each_problem<inverse>);
const Registration dets({"det"}, for_each_problem<det>);
const Registration cofactor_matrices({"cofactors"}, for_each_problem<cofactors>);
const Registration lus({"lu"}, for_each_problem<lu>);
const Registration pivot_orders({"pivot_order"}, for_each_problem<pivot_order, 1>);
const Registration choleskys({"cholesky"}, for_each_problem<cholesky>);
const Registration matrix_exps({"matrix_exp"}, for_each_problem<matrix_exp>);

}  // namespace

std::unique_ptr<Kernel> make_batched(const Node& node, Solver solver, std::size_t own_axes) {
  return std::make_unique<Batched>(node, solver, own_axes);
}

}  // namespace sampan::cpu
