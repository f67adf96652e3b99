// The decompositions with orthogonal factors. They share Eigen's slow-compiling reflections.

#include "engine/cpu/linalg.h"
// After that header, which configures Eigen.
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <cmath>

namespace sampan::cpu {
namespace {

using Matrix = Eigen::MatrixXd;

/// The reflections of a QR decomposition, times x with zeros or a unit diagonal added to make it
/// as tall as they are and `columns` wide.
Matrix reflected(const Eigen::HouseholderQR<Matrix>& decomposition, const Matrix& x, Dim columns) {
  Matrix whole = Matrix::Identity(decomposition.rows(), columns);
  whole.topLeftCorner(x.rows(), x.cols()) = x;
  if (whole.size() > 0) whole.applyOnTheLeft(decomposition.householderQ());
  return whole;
}

Matrix triangle(const Eigen::HouseholderQR<Matrix>& decomposition, Dim rows) {
  return decomposition.matrixQR().topRows(rows).triangularView<Eigen::Upper>();
}

/// Divides x by a power of two near its largest element, so that its squares stay in range.
double take_scale(Matrix& x) {
  const double largest = x.size() > 0 ? x.cwiseAbs().maxCoeff() : 0;
  const double scale = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest)) : 1;
  x /= scale;
  return scale;
}

bool qr(const Problem& problem) {
  Matrix x = problem.matrix(0);
  const double scale = take_scale(x);
  const Eigen::HouseholderQR<Matrix> decomposition(x);
  problem.matrix(1) = reflected(decomposition, {}, problem.sides[1].columns);
  problem.matrix(2) = triangle(decomposition, problem.sides[2].rows) * scale;
  return true;
}

/// With so many vectors on each side. Only the square triangle of a QR decomposition is iterated
/// on.
struct Singular {
  Matrix u;
  Eigen::VectorXd values;
  Matrix v;
  bool is_found;

  Singular(Matrix x, Dim left, Dim right) : is_found(x.allFinite()) {
    if (!is_found) x.setZero();
    const bool is_wide = x.rows() < x.cols();
    if (is_wide) {
      x.transposeInPlace();
      std::swap(left, right);
    }
    const double scale = take_scale(x);
    const Eigen::HouseholderQR<Matrix> tall(x);
    if (x.size() > 0) iterate(triangle(tall, x.cols()), right > 0);
    u = reflected(tall, u, left);
    values *= scale;
    if (is_wide) std::swap(u, v);
  }

 private:
  /// Values alone would be quicker, but each choice of vectors is another long compilation.
  void iterate(const Matrix& square, bool with_vectors) {
    constexpr int kOptions =
        int{Eigen::ComputeFullU} | int{Eigen::ComputeFullV} | int{Eigen::DisableQRDecomposition};
    const Eigen::BDCSVD<Matrix, kOptions> decomposition(square);
    is_found = is_found && decomposition.info() == Eigen::Success;
    values = decomposition.singularValues();
    if (!with_vectors) return;
    u = decomposition.matrixU();
    v = decomposition.matrixV();
  }
};

bool svd(const Problem& problem) {
  const Singular singular(problem.matrix(0), problem.sides[1].columns, problem.sides[3].columns);
  if (singular.u.size() > 0) problem.matrix(1) = singular.u;
  std::ranges::copy(singular.values, problem.elements<double>(2).begin());
  if (singular.v.size() > 0) problem.matrix(3) = singular.v;
  return singular.is_found;
}

bool pinv(const Problem& problem) {
  const Dim thin = std::min(problem.sides[0].rows, problem.sides[0].columns);
  Singular singular(problem.matrix(0), thin, thin);
  const double cutoff = std::max(problem.matrix(1)(0, 0) * singular.values[0], 0.0);
  for (Dim i = 0; i < thin; ++i) {
    singular.v.col(i) *= singular.values[i] > cutoff ? 1 / singular.values[i] : 0;
  }
  problem.matrix(2) = Matrix(singular.v * singular.u.transpose());
  return singular.is_found;
}

bool eigh(const Problem& problem) {
  const Matrix lower = Matrix(problem.matrix(0)).triangularView<Eigen::Lower>();
  problem.matrix(1).setConstant(std::nan(""));
  problem.matrix(2).setConstant(std::nan(""));
  if (!lower.allFinite()) return true;
  const bool with_vectors = problem.sides[2].columns > 0;
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(
      lower, with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  std::ranges::copy(solver.eigenvalues(), problem.elements<double>(1).begin());
  if (with_vectors) problem.matrix(2) = solver.eigenvectors();
  return solver.info() == Eigen::Success;
}

const Registration qrs({"qr"}, for_each_problem<qr>);
const Registration svds({"svd"}, for_each_problem<svd>);
const Registration pinvs({"pinv"}, for_each_problem<pinv>);
const Registration eighs({"eigh"}, for_each_problem<eigh>);

}  // namespace
}  // namespace sampan::cpu
