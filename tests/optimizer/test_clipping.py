import contextlib
import math

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.optimizer import SGD, Adam, AdamW
from sampan.regularizer import L1Decay, L2Decay


def parameter(gradient, value=0.0, dtype="float64", **attribute):
    attribute = sampan.ParamAttr(initializer=nn.initializer.Constant(value), **attribute)
    weight = sampan.create_parameter(np.shape(gradient), dtype, attr=attribute)
    weight.grad = sampan.to_tensor(np.asarray(gradient), dtype)
    return weight


def norm(*arrays):
    return math.sqrt(sum(np.square(array, dtype=float).sum() for array in arrays))


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step], ids=["eager", "planned"])
@pytest.mark.parametrize(
    ("clip", "rule"),
    [
        (nn.ClipGradByValue(0.5), lambda own, every: own.clip(-0.5, 0.5)),
        (nn.ClipGradByValue(1, 0.25), lambda own, every: own.clip(0.25, 1)),
        (nn.ClipGradByNorm(3), lambda own, every: own * 3 / max(norm(own), 3)),
        (nn.ClipGradByGlobalNorm(3), lambda own, every: own * 3 / norm(*every)),
        (nn.ClipGradByGlobalNorm(1e4), lambda own, every: own),
    ],
)
def test_clipping_comes_before_decay_and_leaves_the_gradients(clip, rule, scope):
    forms = [((), "float32"), ((3, 7), "float64"), ((0,), "float32"), ((70_011,), "float32")]
    generator = np.random.default_rng(0)
    gradients = [np.asarray(generator.normal(size=shape), dtype) for shape, dtype in forms]
    rates = [1, 0.5, 1, 1]
    clipped = [
        parameter(gradient, 0.125, gradient.dtype, learning_rate=rate)
        for gradient, rate in zip(gradients, rates, strict=True)
    ]
    exempt, frozen = parameter(100.0, need_clip=False), parameter(100.0)
    unused = sampan.create_parameter([1], "float32")
    frozen.trainable = False
    with scope():
        SGD(1.0, [unused, *clipped, exempt, frozen], 0.5, clip).step()
    for weight, gradient, rate in zip(clipped, gradients, rates, strict=True):
        expected = 0.125 - rate * (rule(gradient, gradients) + 0.0625)
        np.testing.assert_allclose(weight.numpy(), expected, 1e-6, 1e-7)
        np.testing.assert_array_equal(weight.grad.numpy(), gradient)
    assert (exempt.item(), frozen.item()) == (-100, 0)


@pytest.mark.parametrize(("dtype", "size"), [("float32", 8e37), ("float64", 1e300)])
@pytest.mark.parametrize("kind", [nn.ClipGradByNorm, nn.ClipGradByGlobalNorm])
def test_huge_gradients_do_not_overflow(kind, dtype, size):
    weight = parameter([3 * size, -4 * size], dtype=dtype)
    SGD(1.0, [weight], grad_clip=kind(5e-6)).step()
    assert weight.tolist() == pytest.approx([-3e-6, 4e-6], rel=1e-6)


@pytest.mark.parametrize("kind", [nn.ClipGradByValue, nn.ClipGradByNorm, nn.ClipGradByGlobalNorm])
def test_zeros_stay_and_nan_is_not_hidden(kind):
    for gradient in 0.0, math.nan:
        weight = parameter(gradient)
        SGD(1.0, [weight], grad_clip=kind(1)).step()
        np.testing.assert_equal(weight.item() + 0, gradient)


def test_each_group_has_its_own_clipping():
    first, second, third = parameter([3.0, 4.0]), parameter(12.0), parameter(7.0)
    groups = [{"params": [first]}, {"params": second}, {"params": [third], "grad_clip": None}]
    SGD(1.0, groups, grad_clip=nn.ClipGradByGlobalNorm(2.5)).step()
    assert [*first.tolist(), second.item(), third.item()] == [-1.5, -2, -2.5, -7]


def test_all_norms_come_before_any_update_in_one_plan():
    weights = [parameter(3.0), parameter(4.0)]
    groups = [{"params": weight} for weight in weights]
    with sampan.runtime.atomic_step():
        Adam(parameters=groups, grad_clip=nn.ClipGradByGlobalNorm(1)).step()
    plan = sampan.runtime.last_plan()
    assert plan.count("joint_norm") == plan.count("update_parameters") == 2
    assert plan.rindex("joint_norm") < plan.index("update_parameters")


def test_a_parameters_own_regularizer_replaces_the_optimizers():
    weights = [parameter(0.0, value) for value in (-4, 0, 4)]
    weights += [parameter(0.0, 4, regularizer=own) for own in (L2Decay(0.25), L2Decay(0))]
    SGD(1.0, weights, L1Decay(0.5)).step()
    assert [weight.item() for weight in weights] == [-3.5, 0, 3.5, 3, 4]


def test_adamw_decays_on_top_of_a_regularizer():
    weight = parameter(0.0, 4, regularizer=L1Decay(1))
    AdamW(0.5, parameters=[weight], weight_decay=0.5).step()
    assert weight.item() == pytest.approx(2.5)
    with pytest.raises(TypeError, match="is a number"):
        AdamW(parameters=[weight], weight_decay=L1Decay(1))


@pytest.mark.parametrize(
    ("order", "total"), [(2, 13), (1, 19), (math.inf, 12), (3, 1819 ** (1 / 3))]
)
def test_clip_grad_norm_scales_the_gradients_and_returns_their_norm(order, total):
    weights = [parameter([3.0, -4.0], dtype="float32"), parameter(12.0)]
    unused = sampan.create_parameter([1], "float32")
    with sampan.step():
        found = nn.utils.clip_grad_norm_(iter([*weights, unused, weights[0]]), 2, order)
    assert found.item() == pytest.approx(total)
    assert weights[0].grad.tolist() == pytest.approx([6 / total, -8 / total])
    assert nn.utils.clip_grad_norm_(weights, math.inf, order).item() == pytest.approx(2)
    assert weights[1].grad.item() == pytest.approx(24 / total)


def test_clip_grad_value_bounds_each_element():
    weight = parameter([3.0, -4.0, 1.0])
    nn.utils.clip_grad_value_(weight, 2)
    assert weight.grad.tolist() == [2, -2, 1]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: nn.ClipGradByValue(-1), ValueError, "min must be below max"),
        (lambda: nn.ClipGradByNorm(0), ValueError, "grad_clip=None"),
        (lambda: nn.ClipGradByGlobalNorm(-1), ValueError, "clip_norm"),
        (lambda: L1Decay(-1), ValueError, "coeff"),
        (lambda: sampan.ParamAttr(regularizer=0.1), TypeError, "L1Decay"),
        (lambda: nn.utils.clip_grad_norm_(parameter(math.inf), 1, 2, True), RuntimeError, "is inf"),
    ],
)
def test_mistakes_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
