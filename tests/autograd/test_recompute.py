"""Recomputation gives the gradients and the state of the plain call, in less memory."""

import contextlib

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.autograd import gradcheck
from sampan.distributed.fleet.utils import recompute


def plain(function, *args, **kwargs):
    return function(*args, **kwargs)


def nested(block, x):
    return recompute(lambda x: recompute(block[2:], block[:2](x)), x)


def trained(call, scope):
    sampan.seed(0)
    block = nn.Sequential(nn.Conv2D(4, 4, 3, padding=1), nn.ReLU(), nn.BatchNorm2D(4), nn.Dropout())
    with scope():
        call(block, call(block, sampan.randn([3, 4, 5, 5]))).square().mean().backward()
    state = [p if p.grad is None else p.grad for p in block.parameters()]
    return [each.numpy() for each in (*state, sampan.rand([2]))]


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step, sampan.amp.auto_cast])
@pytest.mark.parametrize("call", [recompute, nested])
def test_gradients_statistics_and_random_numbers_are_those_of_the_plain_call(call, scope):
    for ours, theirs in zip(trained(call, scope), trained(plain, scope), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)


def test_it_keeps_only_the_arguments():
    def held(call):
        x = sampan.ones([10_000]).requires_grad_()
        before = sampan.runtime.memory()["allocated"]
        y = call(lambda x: x.sin().sin().sin().sin().sum(), x)
        return sampan.runtime.memory()["allocated"] - before, y

    assert held(recompute)[0] < 1000 < 160_000 < held(plain)[0] + 40_000


def test_a_plan_needs_less_memory():
    def arena(call):
        block = nn.Sequential(*(layer for _ in range(4) for layer in (nn.Linear(8, 8), nn.Tanh())))
        x = sampan.ones([32768, 8])
        sampan.runtime.clear_caches()
        with sampan.step():
            for _ in range(8):
                x = call(block, x)
            x.sum().backward()
        return sampan.runtime.memory()["arena"]

    assert arena(recompute) < 0.55 * arena(plain)


def test_it_has_second_derivatives_and_may_take_gradients_itself():
    def function(xs, *, factor):
        return {"y": sampan.grad((xs[0] * factor).sin(), xs[0], create_graph=True)[0]}

    def call(x, factor):
        y = recompute(function, xs := [x], factor=factor)["y"]
        xs.clear()
        return y

    assert gradcheck(call, [sampan.rand([2], "float64").requires_grad_() for _ in "ab"], order=2)


def test_the_second_call_sees_state_as_the_first_did():
    count, x = sampan.ones([1]), sampan.ones([1]).requires_grad_()

    def counting(x):
        return x * count.add_(1).clone()

    (recompute(counting, x) + recompute(counting, x)).backward()
    assert (x.grad.item(), count.item()) == (5, 3)


def test_a_function_that_would_not_repeat_raises():
    block = nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Tanh())
    y = recompute(block, sampan.ones([2]))
    block.eval()
    with pytest.raises(RuntimeError, match="other calls"):
        y.backward()
    y = recompute(block, sampan.ones([2]))
    block[0].bias.set_value([1, 1])
    with pytest.raises(RuntimeError, match="overwritten"):
        y.backward()
    with pytest.raises(RuntimeError, match="in place"):
        recompute(lambda x: x.add_(1), y)
