#include "engine/ops/linalg.h"

#include <algorithm>
#include <limits>

#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reduce.h"
#include "engine/ops/view.h"

namespace sampan::linalg {
namespace {

constexpr Dim kFar = std::numeric_limits<Dim>::max();
constexpr Saved kThreeResults = saved_result(0) | saved_result(1) | saved_result(2);

std::vector<const Op*>& host_ops() {
  static auto& ops = *new std::vector<const Op*>;
  return ops;
}

[[noreturn]] void refuse(std::int64_t matrix, std::string_view problem) {
  if (matrix == kOutOfMemory) fail<MemoryError>("there is no memory for the decomposition");
  fail("matrix ", matrix, ' ', problem);
}

void refuse_non_finite(const std::vector<Layout>& /*inputs*/, const Attributes& /*attributes*/,
                       std::int64_t matrix) {
  refuse(matrix, "has values that are not finite, or does not converge");
}

void refuse_singular(const std::vector<Layout>& /*inputs*/, const Attributes& /*attributes*/,
                     std::int64_t matrix) {
  refuse(matrix, "is singular");
}

[[gnu::no_dangling]] const Op& define_on_host(Op op) noexcept {
  if (op.raise_fault == nullptr) op.raise_fault = refuse_non_finite;
  return *host_ops().emplace_back(&define(std::move(op)));
}

void require_on_host(const Tensor& x, DType dtype) {
  if (x.dtype() != dtype || x.device() != Device::Cpu) {
    fail<TypeError>("expected ", dtype, " values on the CPU");
  }
}

/// A result with the batch of `x`, whose last `own` axes are not part of it.
Layout batched(const Tensor& x, std::initializer_list<Dim> sizes, DType dtype = DType::Float64,
               std::size_t own = 2) {
  if (x.rank() < own) fail("expected at least ", own, " axes");
  Shape shape(std::span<const Dim>(x.shape()).first(x.rank() - own));
  for (const Dim size : sizes) shape.push_back(size);
  check_shape(shape);
  return Layout::contiguous(dtype, shape);
}

std::pair<Dim, Dim> sides_of(const Tensor& x) {
  require_on_host(x, DType::Float64);
  if (x.rank() < 2) fail("expected at least 2 axes");
  return {x.size(-2), x.size(-1)};
}

Dim side_of(const Tensor& x) {
  const auto [rows, columns] = sides_of(x);
  if (rows != columns) fail("the matrices must be square");
  return rows;
}

ResultLayouts square_to_square(Tensors inputs, const Attributes& /*attributes*/) {
  const Dim side = side_of(inputs[0]);
  return {batched(inputs[0], {side, side})};
}

ResultLayouts system_to_solution(Tensors inputs, const Attributes& /*attributes*/) {
  const Layout solution = batched(inputs[0], {side_of(inputs[0]), sides_of(inputs[1]).second});
  require_shape(inputs[1], solution.shape, "right side");
  return {solution};
}

/// How many vectors of this length the basis in the attributes has.
Dim vector_count(const Attributes& attributes, Dim length, Dim thin) {
  const auto basis = static_cast<Basis>(attributes[0]);
  if (basis == Basis::None) return 0;
  return basis == Basis::Thin ? thin : length;
}

Tensor turned(const Tensor& x) { return swap_axes(x, -1, -2); }
Tensor as_row(const Tensor& vector) { return unsqueeze(vector, -2); }
Tensor as_column(const Tensor& vector) { return unsqueeze(vector, -1); }
Tensor first_columns(const Tensor& x, Dim count) { return slice(x, -1, 0, count); }
Tensor later_columns(const Tensor& x, Dim start) { return slice(x, -1, start, kFar); }
Tensor on_and_above(const Tensor& x) { return band(x, 0, kFar); }
Tensor below(const Tensor& x) { return band(x, -kFar, -1); }
Tensor skew(const Tensor& x) { return x - turned(x); }
Tensor join(const Tensor& a, const Tensor& b, int axis) { return concat(std::array{a, b}, axis); }

/// The symmetric matrix with the lower triangle of x.
Tensor mirrored(const Tensor& x) { return band(x, -kFar, 0) + turned(below(x)); }

Tensor diagonal_matrix(const Tensor& vector) {
  Shape shape = vector.shape();
  shape.push_back(vector.size(-1));
  return band(broadcast_to(as_row(vector), shape), 0, 0);
}

/// x times the inverse of the transpose of an upper triangle.
Tensor over_turned(const Tensor& x, const Tensor& upper) {
  return turned(triangular_solve(upper, turned(x), true));
}

/// 0 / 0 is 0, so that equal eigenvalues spoil only the gradients that depend on their vectors.
Tensor quotient(const Tensor& top, const Tensor& bottom) {
  return top / where(logical_and(equal(top, 0), equal(bottom, 0)), 1, bottom);
}

/// The gradient of the thin part of an orthonormal basis. The rest only stays orthogonal to it.
Tensor thin_gradient(const Tensor& basis, const Tensor& gradient, Dim thin) {
  if (basis.size(-1) == thin) return gradient;
  const Tensor overlap = matmul(turned(later_columns(gradient, thin)), first_columns(basis, thin));
  return first_columns(gradient, thin) - matmul(later_columns(basis, thin), overlap);
}

const Op& band_op = define_on_host({
    .name = "band",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const auto [rows, columns] = sides_of(inputs[0]);
      return {batched(inputs[0], {rows, columns})};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Attributes& bounds = context.attributes();
          context.give(0, [&] { return band(context.gradient(), bounds[0], bounds[1]); });
        },
});

const Op& triangular_solve_op = define_on_host({
    .name = "triangular_solve",
    .inputs = {"x", "y"},
    .shape_rule = system_to_solution,
    .gradient_rule =
        [](GradientContext& context) {
          const bool is_upper = context.attributes()[0] != 0;
          const Dim unit = context.attributes()[1];
          const Tensor back =
              triangular_solve(turned(context.input(0)), context.gradient(), !is_upper, unit != 0);
          context.give(0, [&] {
            const Tensor whole = -matmul(back, turned(context.result()));
            return is_upper ? band(whole, unit, kFar) : band(whole, -kFar, -unit);
          });
          context.give(1, [&] { return Tensor(back); });
        },
    .saves = {saved_input(0) | saved_result(0), saved_input(0)},
});

const Op& solve_op = define_on_host({
    .name = "solve",
    .inputs = {"x", "y"},
    .shape_rule = system_to_solution,
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor back = solve(turned(context.input(0)), context.gradient());
          context.give(0, [&] { return -matmul(back, turned(context.result())); });
          context.give(1, [&] { return Tensor(back); });
        },
    .saves = {saved_input(0) | saved_result(0), saved_input(0)},
    .raise_fault = refuse_singular,
});

const Op& inverse_op = define_on_host({
    .name = "inverse",
    .inputs = {"x"},
    .shape_rule = square_to_square,
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor back = turned(context.result());
          context.give(0, [&] { return -matmul(matmul(back, context.gradient()), back); });
        },
    .saves = {saved_result(0)},
    .raise_fault = refuse_singular,
});

/// The determinant's gradient, which a singular matrix has too.
const Op& cofactors_op = define_on_host({
    .name = "cofactors",
    .inputs = {"x"},
    .shape_rule = square_to_square,
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor back = turned(inverse(context.input(0)));
          const Tensor cofactors = context.result();
          context.give(0, [&] {
            return sum(context.gradient() * cofactors, {-2, -1}, true) * back -
                   matmul(matmul(cofactors, turned(context.gradient())), back);
          });
        },
    .saves = {saved_input(0) | saved_result(0)},
});

const Op& det_op = define_on_host({
    .name = "det",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      side_of(inputs[0]);
      return {batched(inputs[0], {})};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return as_row(as_column(context.gradient())) *
                   apply(cofactors_op, {context.input(0)})[0];
          });
        },
    .saves = {saved_input(0)},
});

/// The derivative is a corner of the exponential of [[x, direction], [0, x]].
Tensor matrix_exp_gradient(const Tensor& x, const Tensor& gradient) {
  const Dim side = x.size(-1);
  // A large direction would cost squarings, and with them digits.
  const Tensor scale = sum(abs(gradient.detach()), {-2, -1}, true) + 1;
  const Tensor whole = matrix_exp(
      join(join(turned(x), gradient / scale, -1), join(zeros_like(x), turned(x), -1), -2));
  return later_columns(slice(whole, -2, 0, side), side) * scale;
}

const Op& matrix_exp_op = define_on_host({
    .name = "matrix_exp",
    .inputs = {"x"},
    .shape_rule = square_to_square,
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0,
                       [&] { return matrix_exp_gradient(context.input(0), context.gradient()); });
        },
    .saves = {saved_input(0)},
});

/// Golub and Pereyra (1973), for a rank that stays the same. No product is larger than x.
Tensor pinv_gradient(const Tensor& x, const Tensor& pseudo, const Tensor& gradient) {
  if (x.size(-2) < x.size(-1)) {
    return turned(pinv_gradient(turned(x), turned(pseudo), turned(gradient)));
  }
  const Tensor back = turned(pseudo);
  const Tensor inner = matmul(pseudo, turned(gradient));
  const Tensor off_range = turned(gradient) - matmul(x, inner);
  const Tensor off_domain = inner - matmul(inner, matmul(pseudo, x));
  return matmul(off_range, matmul(pseudo, back)) + matmul(back, off_domain - turned(inner));
}

const Op& pinv_op = define_on_host({
    .name = "pinv",
    .inputs = {"x", "cutoff"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const auto [rows, columns] = sides_of(inputs[0]);
      require_on_host(inputs[1], DType::Float64);
      require_shape(inputs[1], batched(inputs[0], {1, 1}).shape, "cutoff");
      return {batched(inputs[0], {columns, rows})};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return pinv_gradient(context.input(0), context.result(), context.gradient());
          });
        },
    .saves = {saved_input(0) | saved_result(0)},
});

const Op& pivot_order_op = define_on_host({
    .name = "pivot_order",
    .inputs = {"pivots"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      require_on_host(inputs[0], DType::Int64);
      const Layout order = batched(inputs[0], {attributes[0]}, DType::Int64, 1);
      if (inputs[0].size(-1) > attributes[0]) fail("there are more pivots than rows");
      return {order, order};
    },
    .raise_fault =
        [](const std::vector<Layout>&, const Attributes& attributes, std::int64_t matrix) {
          refuse(matrix, text("has a pivot outside 1 to ", attributes[0]));
        },
});

/// A square corner of the factors decides their other rows or columns.
Tensor lu_gradient(const Tensor& factors, const Tensor& pivots, const Tensor& gradient) {
  const Dim thin = pivots.size(-1);
  const auto top = [&](const Tensor& x) { return slice(x, -2, 0, thin); };
  const auto bottom = [&](const Tensor& x) {
    return first_columns(slice(x, -2, thin, kFar), thin);
  };
  const Tensor corner = first_columns(top(factors), thin);
  const auto under_lower = [&](const Tensor& x) {
    return triangular_solve(turned(corner), x, true, true);
  };
  const Tensor right = under_lower(later_columns(top(gradient), thin));
  const Tensor under = over_turned(bottom(gradient), corner);
  const Tensor given = first_columns(top(gradient), thin);
  const Tensor of_lower = below(given - matmul(right, turned(later_columns(top(factors), thin))));
  const Tensor of_upper = on_and_above(given - matmul(turned(bottom(factors)), under));
  const Tensor core = below(of_lower + matmul(turned(below(corner)), of_lower)) +
                      on_and_above(matmul(of_upper, turned(on_and_above(corner))));
  const Tensor square = over_turned(under_lower(core), corner);
  const Tensor swapped =
      factors.size(-1) > thin ? join(square, right, -1) : join(square, under, -2);
  return take_along_axis(swapped, as_column(pivot_order(pivots, factors.size(-2))[1]), -2);
}

const Op& lu_op = define_on_host({
    .name = "lu",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const auto [rows, columns] = sides_of(inputs[0]);
      return {batched(inputs[0], {rows, columns}),
              batched(inputs[0], {std::min(rows, columns)}, DType::Int64)};
    },
    .gradient_rule =
        [](GradientContext& context) {
          context.give(0, [&] {
            return lu_gradient(context.result(0), context.result(1), context.gradient());
          });
        },
    .saves = {saved_result(0) | saved_result(1)},
});

void give_qr_gradient(GradientContext& context) {
  const Dim thin = std::min(context.result(0).size(-2), context.result(1).size(-1));
  const Tensor q = first_columns(context.result(0), thin);
  const Tensor r = slice(context.result(1), -2, 0, thin);
  const Tensor of_r = slice(context.gradient(1), -2, 0, thin);
  const Tensor of_q = thin_gradient(context.result(0), context.gradient(0), thin) +
                      matmul(q, matmul(later_columns(r, thin), turned(later_columns(of_r, thin))));
  const Tensor corner = first_columns(r, thin);
  const Tensor core = matmul(corner, turned(first_columns(of_r, thin))) - matmul(turned(of_q), q);
  context.give(0, [&] {
    return join(over_turned(of_q + matmul(q, mirrored(core)), corner),
                matmul(q, later_columns(of_r, thin)), -1);
  });
}

const Op& qr_op = define_on_host({
    .name = "qr",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const auto [rows, columns] = sides_of(inputs[0]);
      const Dim thin = std::min(rows, columns);
      const Dim count = vector_count(attributes, rows, thin);
      return {batched(inputs[0], {rows, count}),
              batched(inputs[0], {std::max(count, thin), columns})};
    },
    .gradient_rule = give_qr_gradient,
    .saves = {saved_result(0) | saved_result(1)},
    .differentiable_results = 2,
});

void give_svd_gradient(GradientContext& context) {
  const Tensor values = as_row(context.result(1));
  const Dim thin = values.size(-1);
  const Tensor u = first_columns(context.result(0), thin);
  const Tensor v = first_columns(context.result(2), thin);
  const Tensor of_u = thin_gradient(context.result(0), context.gradient(0), thin);
  const Tensor of_v = thin_gradient(context.result(2), context.gradient(2), thin);
  const Tensor left = matmul(turned(u), of_u);
  const Tensor right = matmul(turned(v), of_v);
  const Tensor core =
      diagonal_matrix(context.gradient(1)) +
      quotient(skew(left) * values + turned(values) * skew(right), skew(square(values)));
  Tensor before_v = matmul(u, core);
  if (u.size(-2) > thin) before_v = before_v + quotient(of_u - matmul(u, left), values);
  Tensor gradient = matmul(before_v, turned(v));
  if (v.size(-2) > thin) {
    gradient = gradient + matmul(u, turned(quotient(of_v - matmul(v, right), values)));
  }
  context.give(0, [&] { return gradient; });
}

const Op& svd_op = define_on_host({
    .name = "svd",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const auto [rows, columns] = sides_of(inputs[0]);
      const Dim thin = std::min(rows, columns);
      return {batched(inputs[0], {rows, vector_count(attributes, rows, thin)}),
              batched(inputs[0], {thin}),
              batched(inputs[0], {columns, vector_count(attributes, columns, thin)})};
    },
    .gradient_rule = give_svd_gradient,
    .saves = {kThreeResults},
    .differentiable_results = 3,
});

const Op& cholesky_op = define_on_host({
    .name = "cholesky",
    .inputs = {"x"},
    .shape_rule = square_to_square,
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor upper = turned(context.result());
          const Tensor core = mirrored(matmul(upper, context.gradient())) / 2;
          context.give(0, [&] { return over_turned(triangular_solve(upper, core, true), upper); });
        },
    .saves = {saved_result(0)},
    .raise_fault = [](const std::vector<Layout>&, const Attributes&,
                      std::int64_t matrix) { refuse(matrix, "is not positive definite"); },
});

const Op& eigh_op = define_on_host({
    .name = "eigh",
    .inputs = {"x"},
    .shape_rule = [](Tensors inputs, const Attributes& attributes) -> ResultLayouts {
      const Dim side = side_of(inputs[0]);
      return {batched(inputs[0], {side}),
              batched(inputs[0], {side, vector_count(attributes, side, side)})};
    },
    .gradient_rule =
        [](GradientContext& context) {
          const Tensor vectors = context.result(1);
          const Tensor core = diagonal_matrix(context.gradient(0)) +
                              quotient(skew(matmul(turned(vectors), context.gradient(1))) / 2,
                                       skew(as_row(context.result(0))));
          context.give(0, [&] { return matmul(matmul(vectors, core), turned(vectors)); });
        },
    .saves = {saved_result(0) | saved_result(1)},
    .differentiable_results = 2,
});

const Op& suppress_op = define_on_host({
    .name = "suppress",
    .inputs = {"boxes", "groups", "settings"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      const Dim count = sides_of(inputs[0]).first;
      require_shape(inputs[0], {count, 4}, "boxes");
      require_on_host(inputs[1], DType::Int64);
      require_shape(inputs[1], {count}, "groups");
      require_on_host(inputs[2], DType::Float64);
      require_shape(inputs[2], {3}, "settings");
      return {Layout::contiguous(DType::Bool, {count})};
    },
});

/// Gradients need the vectors, whether or not the caller does.
Results decompose(const Op& op, const Tensor& x, Basis basis) {
  if (basis == Basis::None && wants_history({&x, 1})) basis = Basis::Thin;
  return apply(op, {x}, {static_cast<std::int64_t>(basis)});
}

}  // namespace

bool is_host_only(const Op& op) { return std::ranges::count(host_ops(), &op) > 0; }

Tensor band(const Tensor& x, std::int64_t lowest, std::int64_t highest) {
  return apply(band_op, {x}, {lowest, highest})[0];
}

Tensor triangular_solve(const Tensor& x, const Tensor& y, bool is_upper, bool is_unit) {
  return apply(triangular_solve_op, {x, y}, {is_upper ? 1 : 0, is_unit ? 1 : 0})[0];
}

Tensor solve(const Tensor& x, const Tensor& y) { return apply(solve_op, {x, y})[0]; }
Tensor inverse(const Tensor& x) { return apply(inverse_op, {x})[0]; }
Tensor det(const Tensor& x) { return apply(det_op, {x})[0]; }
Tensor matrix_exp(const Tensor& x) { return apply(matrix_exp_op, {x})[0]; }
Tensor pinv(const Tensor& x, const Tensor& cutoff) { return apply(pinv_op, {x, cutoff})[0]; }
Results lu(const Tensor& x) { return apply(lu_op, {x}); }
Results pivot_order(const Tensor& pivots, Dim rows) {
  return apply(pivot_order_op, {pivots}, {rows});
}
Results qr(const Tensor& x, Basis basis) { return decompose(qr_op, x, basis); }
Results svd(const Tensor& x, Basis basis) { return decompose(svd_op, x, basis); }
Tensor cholesky(const Tensor& x) { return apply(cholesky_op, {x})[0]; }
Results eigh(const Tensor& x, Basis basis) { return decompose(eigh_op, x, basis); }

Tensor suppress(const Tensor& boxes, const Tensor& groups, const Tensor& settings) {
  return apply(suppress_op, {boxes, groups, settings})[0];
}

}  // namespace sampan::linalg
