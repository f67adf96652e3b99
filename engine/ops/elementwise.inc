// The elementwise ops, one record each: name, kind, value, and the gradient of each operand.
//
// The value is a scalar expression over the operands a, b and c, which every back end compiles.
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
BINARY(pow, Number, power(a, b),
       where(equal(b, 0), 0, g * b * pow(a, b - 1)), where(equal(a, 0), 0, g * y * log(a)))
// At ties, bounds and other corners, the gradients are Paddle's.
BINARY(maximum, Number, larger(a, b),
       where(equal(a, b), g / 2, where(less_than(a, b), 0, g)),
       where(equal(a, b), g / 2, where(less_than(b, a), 0, g)))
BINARY(minimum, Number, smaller(a, b),
       where(equal(a, b), g / 2, where(less_than(b, a), 0, g)),
       where(equal(a, b), g / 2, where(less_than(a, b), 0, g)))
TERNARY(multiply_add, Number, a * b + c, g * b, g * a, g)
TERNARY(lerp, Real, a + (b - a) * c, g - g * c, g * c, g * (b - a))
TERNARY(clip, Number, smaller(larger(a, b), c),
        where(logical_and(greater_equal(a, b), less_equal(a, c)), g, 0),
        where(logical_and(less_than(a, b), less_equal(b, c)), g, 0),
        where(greater_than(maximum(a, b), c), g, 0))
TERNARY(where, Choice, select(a != 0, b, c), none, where(a, g, 0), where(a, 0, g))

UNARY(neg, Number, -a, -g)
UNARY(abs, Number, magnitude(a), g * sign(a))
UNARY(sign, Number, select(a > 0, 1, select(a < 0, -1, a)), zeros_like(g))
UNARY(square, Number, a * a, g * a * 2)
UNARY(floor, Number, round_down(a), zeros_like(g))
UNARY(sqrt, Real, root(a), g / (y * 2))
UNARY(rsqrt, Real, 1 / root(a), g * y * y * y * -0.5)
UNARY(exp, Real, exponential(a), g * y)
UNARY(log, Real, logarithm(a), g / a)
UNARY(sin, Real, sine(a), g * cos(a))
UNARY(cos, Real, cosine(a), -g * sin(a))
UNARY(erf, Real, error_function(a), g * exp(-square(a)) * 1.1283791670955126)

// Each activation passes NaN on, so that a diverged network cannot show a finite loss.
UNARY(relu, Number, select(a <= 0, 0, a), relu_grad(g, y))
BINARY(relu_grad, Number, select(b > 0, a, 0), relu_grad(g, b), zeros_like(g))
UNARY(relu6, Number, select(a <= 0, 0, select(a >= 6, 6, a)), relu6_grad(g, y))
BINARY(relu6_grad, Number, select(b > 0, select(b < 6, a, 0), 0), relu6_grad(g, b), zeros_like(g))
BINARY(leaky_relu, Real, select(a < 0, a * b, a),
       where(less_than(a, 0), g * b, g), where(less_than(a, 0), g * a, 0))
UNARY(sigmoid, Real, 1 / (1 + exponential(-a)), g * y * (1 - y))
UNARY(tanh, Real, hyperbolic_tangent(a), g * (1 - square(y)))

BINARY(equal, Test, a == b, none, none)
BINARY(not_equal, Test, a != b, none, none)
BINARY(less_than, Test, a < b, none, none)
BINARY(less_equal, Test, a <= b, none, none)
BINARY(greater_than, Test, a > b, none, none)
BINARY(greater_equal, Test, a >= b, none, none)
BINARY(logical_and, Test, select(a != 0, b != 0, 0), none, none)
BINARY(logical_or, Test, select(a != 0, 1, b != 0), none, none)
UNARY(logical_not, Test, a == 0, none)
UNARY(isfinite, Test, a * 0 == 0, none)

#undef UNARY
#undef BINARY
#undef TERNARY
#undef SAMPAN_ELEMENTWISE
// clang-format on
