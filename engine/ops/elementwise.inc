// The elementwise ops, one record each: name, kind, value, and the gradient of each operand.
//
// The value is a scalar expression over the operands a, b and c, which every back end compiles.
// A fraction in it is written `Number(0.5)`, so that float32 stays float32.
// A gradient is an ordinary tensor expression over those, the result y and its gradient g; what it
// mentions is what the forward pass saves.
//
// The includer defines SAMPAN_ELEMENTWISE(name, kind, arity, value, da, db, dc).

// clang-format off
#define UNARY(name, kind, value, da) SAMPAN_ELEMENTWISE(name, kind, 1, value, da, none, none)
#define BINARY(name, kind, value, da, db) SAMPAN_ELEMENTWISE(name, kind, 2, value, da, db, none)
#define TERNARY(name, kind, value, da, db, dc) SAMPAN_ELEMENTWISE(name, kind, 3, value, da, db, dc)

BINARY(add, Number, a + b, g, g)
BINARY(subtract, Number, a - b, g, -g)
BINARY(multiply, Number, a * b, g * b, g * a)
BINARY(divide, Real, a / b, g / b, -g * (a / b) / b)
// A sum over its total weight, of which there may be none.
BINARY(per_weight, Real, a / select(b == 0, 1, b), per_weight(g, b),
       where(equal(b, 0), 0, -g * per_weight(y, b)))
BINARY(pow, Number, power(a, b), pow_grad(g, a, b), where(equal(a, 0), 0, g * y * log(a)))
// A `_grad` row is a common op's gradient in one pass. Its first operand is the result's gradient.
TERNARY(pow_grad, Real, select(c == 0, 0, a * c * power(b, c - 1)),
        pow_grad(g, b, c), where(equal(c, 0), 0, pow_grad(g * a * c, b, c - 1)),
        where(equal(b, 0), 0, g * a * pow(b, c - 1) * (1 + c * log(b))))
BINARY(remainder, Number, modulo(a, b), g, -g * floor_divide(a, b))
BINARY(floor_divide, Number, floor_quotient(a, b), zeros_like(g), zeros_like(g))
// At ties, bounds and other corners, the gradients are Paddle's.
BINARY(maximum, Number, larger(a, b), maximum_grad(g, a, b), maximum_grad(g, b, a))
BINARY(minimum, Number, smaller(a, b), maximum_grad(g, b, a), maximum_grad(g, a, b))
TERNARY(maximum_grad, Real, select(b == c, a / 2, select(b < c, 0, a)),
        maximum_grad(g, b, c), zeros_like(g), zeros_like(g))
TERNARY(multiply_add, Number, a * b + c, g * b, g * a, g)
TERNARY(lerp, Real, a + (b - a) * c, g - g * c, g * c, g * (b - a))
TERNARY(clip, Number, smaller(larger(a, b), c),
        where(is_within(a, b, c), g, 0),
        where(logical_and(less_than(a, b), less_equal(b, c)), g, 0),
        where(greater_than(maximum(a, b), c), g, 0))
TERNARY(where, Choice, select(a != 0, b, c), none, where(a, g, 0), where(a, 0, g))

UNARY(neg, Number, -a, -g)
UNARY(abs, Number, magnitude(a), g * sign(a))
UNARY(sign, Number, select(a > 0, 1, select(a < 0, -1, a)), zeros_like(g))
UNARY(square, Number, a * a, g * a * 2)
UNARY(floor, Number, round_down(a), zeros_like(g))
UNARY(ceil, Number, -round_down(-a), zeros_like(g))
UNARY(trunc, Number, select(a < 0, -round_down(-a), round_down(a)), zeros_like(g))
UNARY(round, Number, round_nearest(a), zeros_like(g))
BINARY(copysign, Real, with_sign_of(a, b), g * sign(a) * copysign(1, b), zeros_like(g))
BINARY(nextafter, Real, next_towards(a, b), g, zeros_like(g))
UNARY(logb, Real, binary_exponent(a), zeros_like(g))

UNARY(sqrt, Real, root(a), g / (y * 2))
UNARY(rsqrt, Real, 1 / root(a), g * y * y * y * -0.5)
UNARY(exp, Real, exponential(a), g * y)
UNARY(expm1, Real, exponential_less_one(a), g * exp(a))
UNARY(log, Real, logarithm(a), g / a)
UNARY(log1p, Real, logarithm_one_plus(a), g / (a + 1))
UNARY(log2, Real, binary_logarithm(a), g / (a * 0.6931471805599453))
UNARY(log10, Real, decimal_logarithm(a), g / (a * 2.302585092994046))
BINARY(logaddexp, Real,
       larger(a, b) + logarithm_one_plus(exponential(select(a == b, 0, -magnitude(a - b)))),
       g * sigmoid(a - b), g * sigmoid(b - a))
BINARY(hypot, Real, hypotenuse(a, b), g * (a / y), g * (b / y))

UNARY(sin, Real, sine(a), g * cos(a))
UNARY(cos, Real, cosine(a), -g * sin(a))
UNARY(tan, Real, tangent(a), g * multiply_add(y, y, 1))
UNARY(asin, Real, arc_sine(a), g * rsqrt((1 - a) * (1 + a)))
UNARY(acos, Real, arc_cosine(a), -g * rsqrt((1 - a) * (1 + a)))
UNARY(atan, Real, arc_tangent(a), g / multiply_add(a, a, 1))
BINARY(atan2, Real, angle_of(a, b),
       g * b / multiply_add(a, a, b * b), -g * a / multiply_add(a, a, b * b))
UNARY(sinh, Real, hyperbolic_sine(a), g * cosh(a))
UNARY(cosh, Real, hyperbolic_cosine(a), g * sinh(a))
UNARY(asinh, Real, area_sine(a), g / hypot(a, 1))
UNARY(acosh, Real, area_cosine(a), g * rsqrt((a - 1) * (a + 1)))
UNARY(atanh, Real, area_tangent(a), g / ((1 - a) * (1 + a)))

UNARY(erf, Real, error_function(a), g * exp(-square(a)) * 1.1283791670955126)
UNARY(erfinv, Real, inverse_error(a), g * exp(square(y)) * 0.886226925452758)
UNARY(lgamma, Real, log_gamma(a), g * polygamma(a, 0))
BINARY(polygamma, Real, digamma_derivative(a, b), g * polygamma(a, b + 1), none)
BINARY(gammainc, Real, lower_gamma(a, b), none, g * gamma_density(a, b))
BINARY(gammaincc, Real, upper_gamma(a, b), none, -g * gamma_density(a, b))
UNARY(i0, Real, bessel(a, 0), g * i1(a))
UNARY(i1, Real, bessel(a, 1), g * (i0(a) - half_at_zero(y, a)))
UNARY(i0e, Real, scaled_bessel(a, 0), g * (i1e(a) - y * sign(a)))
UNARY(i1e, Real, scaled_bessel(a, 1), g * (i0e(a) - y * sign(a) - half_at_zero(y, a)))
// Two even draws from [0, 1) give a normal one.
BINARY(box_muller, Real, root(logarithm(1 + -a) * -2) * cosine(b * Number(6.283185307179586)),
       none, none)

BINARY(bitwise_and, Whole, bits_and(a, b), none, none)
BINARY(bitwise_or, Whole, bits_or(a, b), none, none)
BINARY(bitwise_xor, Whole, bits_xor(a, b), none, none)
BINARY(bitwise_left_shift, Whole, shifted_left(a, b), none, none)
BINARY(bitwise_right_shift, Whole, shifted_right(a, b), none, none)
BINARY(gcd, Whole, common_divisor(a, b), none, none)

// Each activation passes NaN on, so that a diverged network cannot show a finite loss.
UNARY(relu, Number, select(a <= 0, 0, a), relu_grad(g, y))
BINARY(relu_grad, Number, select(b > 0, a, 0), relu_grad(g, b), zeros_like(g))
UNARY(relu6, Number, select(a <= 0, 0, select(a >= 6, 6, a)), relu6_grad(g, y))
BINARY(relu6_grad, Number, select(b > 0, select(b < 6, a, 0), 0), relu6_grad(g, b), zeros_like(g))
BINARY(leaky_relu, Real, select(a < 0, a * b, a),
       leaky_relu_grad(g, a, b), where(less_than(a, 0), g * a, 0))
TERNARY(leaky_relu_grad, Real, select(b < 0, a * c, a),
        leaky_relu_grad(g, b, c), zeros_like(g), where(less_than(b, 0), g * a, 0))
BINARY(elu, Real, select(a > 0, a, b * exponential_less_one(a)),
       elu_grad(g, a, b), g * expm1(minimum(a, 0)))
TERNARY(elu_grad, Real, select(b > 0, a, a * c * exponential(b)), elu_grad(g, b, c),
        where(greater_than(b, 0), 0, g * y), where(greater_than(b, 0), 0, g * a * exp(b)))
UNARY(sigmoid, Real, 1 / (1 + exponential(-a)), sigmoid_grad(g, y))
BINARY(sigmoid_grad, Real, a * b * (1 + -b), sigmoid_grad(g, b), g * a * (1 - b * 2))
UNARY(tanh, Real, hyperbolic_tangent(a), tanh_grad(g, y))
BINARY(tanh_grad, Real, a * (1 + -b * b), tanh_grad(g, b), g * a * b * -2)
UNARY(log_sigmoid, Real, select(a < 0, a, 0) - logarithm_one_plus(exponential(-magnitude(a))),
      g * sigmoid(-a))
// The second operand is the threshold, above which it is the identity.
BINARY(softplus, Real,
       select(a > b, a, select(a > 0, a, 0) + logarithm_one_plus(exponential(-magnitude(a)))),
       softplus_grad(g, a, b), none)
TERNARY(softplus_grad, Real, select(b > c, a, a / (1 + exponential(-b))),
        softplus_grad(g, b, c), where(greater_than(b, c), 0, g * y * sigmoid(-b)), none)
UNARY(silu, Real, a / (1 + exponential(-a)), silu_grad(g, a))
BINARY(silu_grad, Real, a * (1 + (b - b / (1 + exponential(-b)))) / (1 + exponential(-b)),
       silu_grad(g, b), sigmoid_grad(g * a, sigmoid(b)) * (2 - b * tanh(b / 2)))
UNARY(gelu, Real, a * error_complement(a * Number(-0.7071067811865476)) * Number(0.5),
      gelu_grad(g, a))
BINARY(gelu_grad, Real,
       a * (error_complement(b * Number(-0.7071067811865476)) * Number(0.5) +
            b * exponential(b * b * Number(-0.5)) * Number(0.3989422804014327)),
       gelu_grad(g, b), g * a * (2 - b * b) * exp(b * b * -0.5) * 0.3989422804014327)
UNARY(hardswish, Real, a * select(a <= -3, 0, select(a >= 3, 1, (a + 3) * Number(1. / 6))),
      hardswish_grad(g, a))
BINARY(hardswish_grad, Real,
       select(b <= -3, 0, select(b >= 3, a, a * (b * Number(1. / 3) + Number(0.5)))),
       hardswish_grad(g, b), where(less_than(abs(b), 3), g * a / 3, 0))

BINARY(equal, Test, a == b, none, none)
BINARY(not_equal, Test, a != b, none, none)
BINARY(less_than, Test, a < b, none, none)
BINARY(less_equal, Test, a <= b, none, none)
BINARY(greater_than, Test, a > b, none, none)
BINARY(greater_equal, Test, a >= b, none, none)
TERNARY(is_within, Test, select(a >= b, a <= c, 0), none, none, none)
BINARY(logical_and, Test, select(a != 0, b != 0, 0), none, none)
BINARY(logical_or, Test, select(a != 0, 1, b != 0), none, none)
UNARY(logical_not, Test, a == 0, none)
UNARY(isfinite, Test, a * 0 == 0, none)

#undef UNARY
#undef BINARY
#undef TERNARY
#undef SAMPAN_ELEMENTWISE
// clang-format on
