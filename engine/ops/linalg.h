#pragma once

// Decompositions of float64 matrices, on the CPU only. Leading axes are a batch, and are the same
// in all operands.

#include "engine/ops/apply.h"

namespace sampan::linalg {

/// What a kernel reports in place of the index of a bad matrix when Eigen runs out of memory.
inline constexpr std::int64_t kOutOfMemory = -1;

/// How many vectors a decomposition gives: none, min(rows, columns), or a whole basis.
enum class Basis : std::uint8_t { None, Thin, Full };

/// Whether the op is one of these, which no other back end serves.
bool is_host_only(const Op& op);

/// Zeros where column - row is outside [lowest, highest].
Tensor band(const Tensor& x, std::int64_t lowest, std::int64_t highest);

Tensor triangular_solve(const Tensor& x, const Tensor& y, bool is_upper, bool is_unit = false);
Tensor solve(const Tensor& x, const Tensor& y);
Tensor inverse(const Tensor& x);
Tensor det(const Tensor& x);
Tensor matrix_exp(const Tensor& x);
/// Singular values up to `cutoff` times the largest count as zero. It is [..., 1, 1].
Tensor pinv(const Tensor& x, const Tensor& cutoff);

/// Both factors in one matrix, and the row, counted from one, that each step swapped with.
Results lu(const Tensor& x);
/// For those pivots: the row of x that each row of the factors stands for, and the reverse.
Results pivot_order(const Tensor& pivots, Dim rows);
/// Q and R.
Results qr(const Tensor& x, Basis basis);
/// U, the singular values and V.
Results svd(const Tensor& x, Basis basis);

// These two read the lower triangle. Their gradients are symmetric.
Tensor cholesky(const Tensor& x);
/// Ascending eigenvalues, and the eigenvectors as columns.
Results eigh(const Tensor& x, Basis basis);

/// Which of the boxes [count, 4] survive when each survivor removes the later ones of its group
/// that overlap it by more than a threshold. `settings` holds that threshold, a factor that each
/// survivor applies to it while it is above a half, and what is added to a box's sides.
Tensor suppress(const Tensor& boxes, const Tensor& groups, const Tensor& settings);

}  // namespace sampan::linalg
