"""Elementwise functions where random operands of a moderate size show nothing."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from scipy import special

import sampan
from sampan import nn
from sampan.nn import functional as F

tensor = sampan.to_tensor
LOWEST = -(2**63)
SPAN = np.geomspace(1e-8, 1e8, 161)
BOTH = np.concatenate([SPAN, -SPAN[SPAN < 1e3] * 1.01])


def test_integer_division_floors_and_never_traps():
    x = tensor([-7, 7, LOWEST])
    assert (x // 2).tolist() == [-4, 3, LOWEST // 2]
    assert (x % -2).tolist() == [-1, -1, 0]
    assert ((x // -1).tolist(), (x % -1).tolist()) == ([7, -7, LOWEST], [0, 0, 0])
    assert (x.gcd(-1).tolist(), x.lcm(0).tolist()) == ([1, 1, 1], [0, 0, 0])


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step])
@pytest.mark.parametrize("divide", [sampan.floor_divide, sampan.remainder])
def test_an_integer_divided_by_zero_raises(divide, scope):
    with pytest.raises(ValueError, match="divided by zero"), scope():
        divide(tensor([1, 2]), tensor([1, 0]))
    assert not divide(tensor(1.0), tensor(0.0)).isfinite()


def test_a_number_keeps_the_type_of_a_tensor_unless_it_is_of_a_higher_kind():
    results = [tensor(1, "int8") + 1, tensor(1, "float16") * 2.5, tensor(1) * 2.5, tensor(True) + 1]
    results += [tensor(1) / 2, tensor(1) // 2, tensor(True) ^ True]
    names = ["int8", "float16", "float32", "int64", "float32", "int64", "bool"]
    assert [result.dtype.name for result in results] == names


def test_equal_is_elementwise_and_equal_all_is_not():
    x = tensor([1, 2])
    assert x.equal(tensor([1, 3])).tolist() == [True, False]
    assert [x.equal_all(y).tolist() for y in (x, x + 1, x[None])] == [True, False, False]


def test_softmax_takes_the_last_axis_and_scalars():
    assert F.softmax(sampan.zeros([2, 2, 4]))[0, 0].tolist() == [0.25] * 4
    assert (F.softmax(tensor(3.0)).tolist(), F.log_softmax(tensor(3.0)).tolist()) == (1, 0)


def test_augmented_assignment_leaves_other_names_alone():
    x = y = tensor([7])
    y //= 2
    y <<= 1
    assert (x.tolist(), y.tolist()) == ([7], [6])


def test_bitwise_functions_write_into_out():
    out = sampan.zeros([2], "bool")
    assert sampan.bitwise_not(tensor([True, False]), out) is out
    assert out.tolist() == [False, True]


def test_where_alone_gives_coordinates():
    mask = tensor([[False, True], [True, True]])
    assert [axis.tolist() for axis in sampan.where(mask)] == [[0, 1, 1], [1, 0, 1]]
    with pytest.raises(ValueError, match="both x and y"):
        sampan.where(mask, 1)


def test_constants():
    assert (sampan.pi, sampan.e, sampan.inf, sampan.newaxis) == (np.pi, np.e, np.inf, None)
    assert np.isnan(sampan.nan)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nan_to_num_gives_the_largest_finite_number(dtype):
    largest = tensor(np.inf, dtype).nan_to_num()
    assert largest.isfinite() and (largest * 1.01).isinf()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_frexp_and_ldexp_are_exact_at_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    x = np.array([limits.max, limits.tiny, limits.smallest_subnormal, -8, 0], dtype)
    parts = sampan.frexp(tensor(x))
    np.testing.assert_array_equal([part.numpy() for part in parts], np.frexp(x))
    np.testing.assert_array_equal(sampan.ldexp(*parts).numpy(), x, strict=True)


@pytest.mark.parametrize(
    ("function", "reference", "x"),
    [
        (sampan.digamma, special.digamma, [*BOTH, 0.0, -0.0, -3, np.inf, np.nan]),
        (lambda x: x.polygamma(1), lambda x: special.polygamma(1, x), [*BOTH, 0, np.inf]),
        (lambda x: x.polygamma(30), lambda x: special.polygamma(30, x), SPAN[20:]),
        (sampan.erfinv, special.erfinv, [*SPAN, *(SPAN[:80] ** 2 - 1), 1e-300, -1, 0]),
        (sampan.i0e, special.i0e, [*BOTH, *np.arange(40)]),
        (sampan.i1e, special.i1e, [*BOTH, *np.arange(40)]),
        (sampan.i0, special.i0, BOTH[abs(BOTH) < 700]),
        (sampan.sinc, np.sinc, SPAN[:80]),
    ],
)
def test_special_functions_are_accurate_over_their_range(function, reference, x):
    x = np.array(x, "float64")
    np.testing.assert_allclose(function(tensor(x)).numpy(), reference(x), 1e-11)


def test_incomplete_gamma_functions_are_accurate_for_every_shape():
    shape = np.geomspace(1e-3, 1e12, 46)[:, None]
    x = np.maximum(shape + np.sqrt(shape) * np.linspace(-4, 4, 17), 0)
    for name in "gammainc", "gammaincc":
        actual = getattr(sampan, name)(tensor(shape), tensor(x)).numpy()
        np.testing.assert_allclose(actual, getattr(special, name)(shape, x), 1e-7, 1e-8)
    with pytest.raises(ValueError, match="no gradient for x"):
        sampan.gammainc(tensor(1.0, stop_gradient=False), tensor(1.0))


def test_hard_gumbel_samples_are_one_hot_follow_the_logits_and_have_the_soft_gradient():
    shares = np.array([0.1, 0.2, 0.7], "float32")
    gradients = []
    for hard in False, True:
        sampan.seed(0)
        logits = tensor(np.log(shares)[:, None].repeat(20_000, 1), stop_gradient=False)
        samples = F.gumbel_softmax(logits, hard=hard, axis=0)
        samples[0].backward()
        gradients.append(logits.grad.numpy())
    np.testing.assert_array_equal(*gradients)
    np.testing.assert_array_equal(np.sort(samples.numpy(), 0).T, [[0, 0, 1]] * 20_000)
    np.testing.assert_allclose(samples.numpy().mean(1), shares, atol=0.01)


def test_rrelu_is_random_only_in_training():
    layer, x = nn.RReLU(0.25, 0.75), -sampan.ones([100])
    assert layer(x).std() > 0.1
    layer.eval()
    assert layer(x).tolist() == [-0.5] * 100


def test_prelu_keeps_its_slopes_under_paddles_key_and_in_copies():
    layer = nn.PReLU(2, 0.5)
    assert list(layer.state_dict()) == ["_weight"]
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        assert twin(tensor([[-2.0, 2.0]])).tolist() == [[-1, 2]]


@pytest.mark.parametrize("function", [F.softmax, F.log_softmax])
def test_softmax_has_second_derivatives(function):
    x, weights, direction = np.random.default_rng(0).normal(size=(3, 4, 5))

    def slope(x, weights):
        leaves = [tensor(each, stop_gradient=False) for each in (x, weights)]
        (gradient,) = sampan.grad(function(leaves[0], 0), leaves[0], leaves[1], create_graph=True)
        return (gradient * direction).sum(), leaves

    value, leaves = slope(x, weights)
    value.backward()
    for leaf, change in zip(leaves, np.eye(2) * 1e-6, strict=True):
        above, below = (
            slope(x + side * change[0] * weights, weights + side * change[1] * weights)[0].item()
            for side in (1, -1)
        )
        assert (leaf.grad * weights).sum().item() == pytest.approx((above - below) / 2e-6, 1e-6)
