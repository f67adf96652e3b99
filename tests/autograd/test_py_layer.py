"""Ops that are written in Python."""

import contextlib
import gc
import weakref

import numpy as np
import pytest

import sampan
from sampan.autograd import PyLayer, gradcheck


def leaf(*values):
    return sampan.to_tensor(values, "float64", stop_gradient=False)


def op(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (PyLayer,), methods).apply


def saving(ctx, result, *tensors):
    ctx.save_for_backward(*tensors)
    return result


class Power(PyLayer):
    @staticmethod
    def forward(ctx, x, factor, *, rate):
        assert not sampan.is_grad_enabled()
        ctx.factor = factor
        ctx.kept = y = (x * rate * factor).exp()
        ctx.save_for_backward(x, None, rate, y)
        return y, "text", x > 0

    @staticmethod
    def backward(ctx, gradient, of_mask):
        x, _, rate, y = ctx.saved_tensor()
        return gradient * y * rate * ctx.factor, gradient * y * x * ctx.factor


def test_saved_inputs_and_outputs_give_second_derivatives():
    assert gradcheck(lambda x, r: Power.apply(x, 2, rate=r), [leaf(1, -1), leaf(0.3, 0.1)], order=2)


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step])
def test_a_call_is_freed_without_the_collector(scope):
    x = leaf(0, 0)
    gc.disable()
    try:
        with scope():
            kept = op(lambda ctx, x: (x + 0, weakref.ref(ctx)), lambda ctx, g: g)(x)
            y, text, mask = Power.apply(kept[0], 2, rate=leaf(3, 4))
            y.backward(retain_graph=True)
        assert (x.grad.tolist(), text, mask.stop_gradient) == ([6, 8], "text", True)
        context = kept[1]
        del kept, y
        assert context() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(("materializes", "expected"), [(True, [0]), (False, None)])
def test_an_unused_output_gives_zeros_or_none(materializes, expected):
    def forward(ctx, x):
        ctx.set_materialize_grads(materializes)
        ctx.mark_non_differentiable(constant := x * 3)
        return x * 1, x * 2, constant

    def backward(ctx, *gradients):
        seen.extend(each if each is None else each.tolist() for each in gradients)

    x, seen = leaf(1), []
    first, _, constant = op(forward, backward)(x)
    first.backward()
    assert (seen, x.grad, constant.stop_gradient) == ([[1], expected, expected], None, True)


def test_lists_of_tensors_go_in_and_out():
    double = op(lambda ctx, xs: [x * 2 for x in xs], lambda ctx, *gs: [g * 2 for g in gs])
    assert gradcheck(lambda *xs: double(xs), [leaf(i) for i in range(12)])


def test_an_input_may_be_returned_as_it_is_or_overwritten():
    x = leaf(1, 2)
    op(lambda ctx, x: x, lambda ctx, g: g.scale_(-1))(x).sum().backward()
    assert (x.is_leaf, x.grad.tolist()) == (True, [-1, -1])
    hidden = x * 1
    tripled = op(lambda ctx, x: x.scale_(3), lambda ctx, g: g * 3)(hidden)
    assert sampan.grad(tripled + hidden, x)[0].tolist() == [6, 6]


def test_a_saved_tensor_that_was_overwritten_or_released_raises():
    square = op(lambda ctx, x: saving(ctx, x * x, x), lambda ctx, g: 2 * g * ctx.saved_tensor()[0])
    hidden = leaf(1) * 1
    first, second = square(hidden), square(hidden)
    first.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        first.backward()
    hidden.add_(1)
    with pytest.raises(RuntimeError, match="overwritten"):
        second.backward()


@pytest.mark.parametrize(
    "square",
    [
        op(lambda ctx, x: saving(ctx, x * x, x * 2), lambda ctx, g: g * ctx.saved_tensor()[0]),
        op(lambda ctx, x: saving(ctx, x * x, x[:]), lambda ctx, g: g * 2 * ctx.saved_tensor()[0]),
        op(
            lambda ctx, x: saving(ctx, x * x, x),
            lambda ctx, g: sampan.to_tensor(2 * g.numpy() * ctx.saved_tensor()[0].numpy()),
        ),
    ],
)
def test_a_second_derivative_that_would_be_incomplete_raises(square):
    x = leaf(3)
    (slope,) = sampan.grad(square(x), x, create_graph=True)
    assert slope.item() == 6
    with pytest.raises(RuntimeError, match="Mine has no second derivative"):
        sampan.grad(slope + x, x)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: (g, g), ValueError, "Mine: backward must return one gradient"),
        (lambda ctx, g: g[:1], ValueError, r"Mine: gradient 0 must have the shape \[2\]"),
        (lambda ctx, g: np.ones(2), TypeError, "Mine: gradient 0 must be a Tensor"),
        (lambda ctx, g: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_bad_backward_raises(backward, error, message):
    with pytest.raises(error, match=message):
        op(lambda ctx, x: x * 2, backward)(leaf(1, 2)).backward()


def test_a_long_chain_overflows_no_stack():
    negate = op(lambda ctx, x: saving(ctx, -x, x), lambda ctx, g: -g)
    y = x = leaf(1)
    for _ in range(5000):
        y = negate(y)
    assert sampan.grad(y, x, retain_graph=True)[0].item() == 1
