"""Hooks on gradients and on saved tensors."""

import contextlib
import gc
import weakref

import pytest

import sampan
from sampan import nn
from sampan.autograd import saved_tensors_hooks


def leaf(*values):
    return sampan.to_tensor(values, "float32", stop_gradient=False)


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step])
def test_hooks_get_the_whole_gradient_once_and_in_order(scope):
    x, seen = leaf(1, 2), []
    x.register_hook(seen.append)
    handle = x.register_hook(lambda gradient: gradient + 1)
    with scope():
        hidden = x * 2
        hidden.register_hook(lambda gradient: gradient * 10)
        (hidden + hidden + x).backward()
    assert ([each.tolist() for each in seen], x.grad.tolist()) == ([[41, 41]], [42, 42])
    assert (handle.remove(), handle.remove(), x.is_leaf) == (True, False, True)
    x.backward()
    assert x.grad.tolist() == [43, 43]


def test_a_hook_that_writes_to_its_gradient_changes_no_other():
    x, y = leaf(1, 2), leaf(3, 4)
    x.register_hook(lambda gradient: gradient.scale_(5))
    (x + y).sum().backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([5, 5], [1, 1])


def test_a_parameters_hook_outlasts_freezing_and_a_change_of_type():
    layer = nn.Linear(1, 1)
    layer.bias.register_hook(lambda gradient: gradient * 3)
    layer.bias.stop_gradient = True
    layer.bias.stop_gradient = False
    layer.to(dtype="float64")
    layer(sampan.ones([1], "float64")).backward()
    assert layer.bias.grad.item() == 3
    with pytest.raises(ValueError, match="leaf"):
        layer.bias.add_(1)


def test_retain_grads_keeps_the_gradient_after_hooks_but_not_in_grad():
    x = leaf(1)
    hidden = x * 2
    hidden.retain_grads()
    hidden.register_hook(lambda gradient: gradient * 10)
    assert (sampan.grad(hidden, x, retain_graph=True)[0].item(), hidden.grad) == (20, None)
    hidden.backward(retain_graph=True)
    hidden.backward()
    assert hidden.grad.item() == 20


def test_bad_hooks_are_refused():
    with pytest.raises(RuntimeError, match="stop_gradient"):
        sampan.ones([1]).register_hook(print)
    for result, error in (sampan.ones([3]), ValueError), (1.0, TypeError):
        (x := leaf(1)).register_hook(lambda _, result=result: result)
        with pytest.raises(error, match="register_hook: a hook's result"):
            x.backward()
    assert sampan.is_grad_enabled()


@pytest.mark.parametrize("make", [lambda: leaf(1), lambda: leaf(1) * 2])
def test_a_hook_that_holds_its_tensor_lives_as_long_as_the_history(make):
    x = make()
    x.register_hook(lambda gradient, x=x: gradient * x)
    alive, y = weakref.ref(x), x + 1
    del x
    gc.collect()
    y.backward()
    assert alive() is not None
    del y
    gc.collect()
    assert alive() is None


def test_saved_tensors_pass_through_their_hooks():
    x = leaf(*range(1000))
    before = sampan.runtime.memory()["allocated"]
    with saved_tensors_hooks(sampan.Tensor.numpy, sampan.to_tensor):
        y = (x * 2).square().sum()
    assert sampan.runtime.memory()["allocated"] - before < 4000
    (slope,) = sampan.grad(y, x, create_graph=True)
    assert (slope[3].item(), sampan.grad(slope, x)[0][3].item()) == (24, 8)


def test_a_packed_tensor_must_come_back_as_it_was():
    x, factor = leaf(1, 2), sampan.ones([2])
    with saved_tensors_hooks(lambda x: x, lambda x: x[:1]):
        y = x * factor
    with pytest.raises(ValueError, match=r"unpack_hook's result must have the shape \[2\]"):
        y.backward()
    factor.zero_()
    with pytest.raises(RuntimeError, match="overwritten"):
        y.backward()
