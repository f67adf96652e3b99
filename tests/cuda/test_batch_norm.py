"""Batch norm's kernels against NumPy, and its fused forms against eager execution."""

import collections
import contextlib
import re

import numpy as np
import pytest

import sampan
from random_networks import Network
from sampan import nn, runtime
from sampan.nn import functional

slow = pytest.mark.slow
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 1e-3, "bfloat16": 8e-3}


def image(shape, dtype, seed, mean=0.0):
    """A channels-last leaf."""
    order = [0, *range(2, len(shape)), 1]
    values = np.random.default_rng(seed).standard_normal([shape[i] for i in order]) + mean
    x = sampan.to_tensor(values).astype(dtype).transpose(np.argsort(order).tolist()).detach()
    x.stop_gradient = False
    return x


def exact(x):
    return x.detach().cpu().astype("float64").numpy()


def norm_values(channels, dtype, seed=0):
    """The running mean and variance, the weight and the bias."""
    rows = np.random.default_rng(seed).uniform(0.5, 4, [4, channels])
    rows = rows.astype("float64" if dtype == "float64" else "float32")
    rows[3] -= 2
    return [sampan.to_tensor(row, stop_gradient=i < 2) for i, row in enumerate(rows)]


def assert_near(actual, expected, tolerance):
    assert np.abs(exact(actual) - expected).max() <= tolerance * np.abs(expected).max()


def check_against_numpy(shape, dtype):
    x, gradient = image(shape, dtype, 1, mean=0.5), image(shape, dtype, 2).detach()
    values = norm_values(shape[1], dtype)
    old_mean, old_variance, weight, bias = map(exact, values)
    y = functional.batch_norm(x, *values, training=True)
    y.backward(gradient)

    def rows(tensor):
        return np.moveaxis(exact(tensor), 1, -1).reshape(-1, shape[1])

    def as_image(array):
        return np.moveaxis(array.reshape(shape[0], *shape[2:], shape[1]), -1, 1)

    a, g = rows(x), rows(gradient)
    deviation = np.sqrt(a.var(0) + 1e-5)
    unit = (a - a.mean(0)) / deviation
    of_input = (g - g.mean(0) - unit * (g * unit).mean(0)) * weight / deviation
    assert_near(y, as_image(unit * weight + bias), TOLERANCES[dtype])
    assert_near(x.grad, as_image(of_input), TOLERANCES[dtype])
    of_sums = min(TOLERANCES[dtype], TOLERANCES["float32"])
    assert_near(values[0], 0.9 * old_mean + 0.1 * a.mean(0), of_sums)
    assert_near(values[1], 0.9 * old_variance + 0.1 * a.var(0), of_sums)
    assert_near(values[2].grad, (g * unit).sum(0), of_sums)
    assert_near(values[3].grad, g.sum(0), of_sums)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ([5, 8], "bfloat16"),
        ([4, 40, 16, 16], "bfloat16"),
        ([3, 24, 41, 23], "bfloat16"),
        ([1, 280, 33, 35], "bfloat16"),
        pytest.param([3, 3, 50, 51], "float32", marks=slow),
        pytest.param([2, 35, 600], "float32", marks=slow),
        pytest.param([2, 1, 3, 4, 5], "float32", marks=slow),
        pytest.param([2, 64, 30, 30], "float32", marks=slow),
        pytest.param([2, 16, 30, 30], "float16", marks=slow),
        pytest.param([2, 6, 30, 30], "float16", marks=slow),
        pytest.param([2, 6, 30, 30], "float64", marks=slow),
    ],
)
def test_training_agrees_with_numpy(gpu, shape, dtype):
    check_against_numpy(shape, dtype)


@pytest.mark.parametrize(
    "shape", [[16, 64, 112, 112], [16, 256, 56, 56], [256, 2048, 7, 7], [16, 144, 56, 56]]
)
def test_training_agrees_with_numpy_at_full_size(real_gpu, shape):
    check_against_numpy(shape, "bfloat16")


@slow
@pytest.mark.parametrize("outlier", [None, 0, 6000 * 5 // 11])
def test_the_variance_is_accurate_beside_a_large_mean(gpu, outlier):
    values = (np.random.default_rng(0).standard_normal([6000, 4]) + 1000).astype("float32")
    if outlier is not None:
        values[outlier] = 0
    mean, variance = sampan.zeros([4]), sampan.ones([4])
    functional.batch_norm(sampan.to_tensor(values), mean, variance, training=True, momentum=0.0)
    np.testing.assert_allclose(exact(mean), values.mean(0, "float64"), rtol=2e-7)
    np.testing.assert_allclose(exact(variance), values.var(0, "float64"), rtol=2e-6)


def planned_ops():
    return collections.Counter(
        re.findall(r"^(?:%.* = )?(\w+)\(", runtime.last_plan(), re.MULTILINE)
    )


def plan_of(network, shape, dtype):
    """Check that a step gives eager execution's bits, and count its plan's nodes."""
    outcomes = []
    source = image(shape, dtype, 1, mean=0.5)
    for is_planned in [False, True]:
        x = source.detach()
        x.stop_gradient = False
        layers = [norm_values(shape[1], dtype, seed) for seed in range(4)]
        unused = iter(layers)

        def run(x=x, unused=unused):
            y = network(x, lambda x: functional.batch_norm(x, *next(unused), training=True))
            y.backward(y.detach())
            return y.detach()

        if is_planned:
            with sampan.step():
                y = run()
            ops = planned_ops()
        else:
            y = run()
        values = [value for layer in layers for value in layer]
        outcomes.append([y, x.grad, *values, *(v.grad for v in values if v.grad is not None)])
    for eager, planned in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(planned.numpy(), eager.numpy())
    return {name: count for name, count in ops.items() if name != "copy"}


def resnet(x, norm):
    """A block with a projected shortcut, and then one with a plain one."""
    x = functional.relu(norm(x) + norm(x.detach()))
    return functional.relu(norm(functional.relu(norm(x))) + x)


def mobilenet(x, norm):
    x = norm(x)
    x = norm(functional.relu6(norm(x))) + x
    return norm(x) + x


def stem(x, norm):
    return functional.max_pool2d(functional.relu(norm(x)), 3, 2, 1)


def forked(x, norm):
    x = functional.relu6(norm(x))
    return functional.relu6(norm(x) + x)


FORMS = [
    pytest.param([2, 16, 23, 25], "bfloat16", marks=slow),
    pytest.param([2, 24, 5, 5], "bfloat16", marks=slow),
    pytest.param([2, 8, 23, 25], "float16", marks=slow),
    pytest.param([2, 8, 23, 25], "float32", marks=slow),
    pytest.param([2, 3, 23, 25], "float16", marks=slow),
]


@pytest.mark.parametrize(("shape", "dtype"), [([2, 24, 23, 25], "bfloat16"), *FORMS])
def test_residual_blocks_leave_only_batch_norm_nodes(gpu, shape, dtype):
    ops = plan_of(resnet, shape, dtype)
    assert ops == {"batch_statistics": 4, "batch_norm": 3, "batch_norm_grad": 4}
    assert runtime.last_plan().count("uint8") == (0 if shape[1] == 3 else 2)


@pytest.mark.parametrize(("shape", "dtype"), FORMS)
def test_a_fork_without_an_activation_is_added_by_the_gradient(gpu, shape, dtype):
    ops = plan_of(mobilenet, shape, dtype)
    assert ops == {"batch_statistics": 4, "batch_norm": 4, "batch_norm_grad": 4}


@pytest.mark.parametrize(("shape", "dtype"), FORMS)
def test_a_fork_after_an_activation_is_added_by_the_gradient(gpu, shape, dtype):
    ops = plan_of(forked, shape, dtype)
    assert ops == {"batch_statistics": 2, "batch_norm": 2, "batch_norm_grad": 2}


@pytest.mark.parametrize(("shape", "dtype"), FORMS)
def test_a_max_pool_normalises_its_own_input(gpu, shape, dtype):
    ops = plan_of(stem, shape, dtype)
    assert ops == dict.fromkeys(
        ["batch_statistics", "max_pool2d", "max_pool2d_grad", "batch_norm_grad"], 1
    )
    assert "int32" not in runtime.last_plan()


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (stem, [16, 64, 112, 112]),
        (resnet, [16, 256, 56, 56]),
        (resnet, [128, 2048, 7, 7]),
        (resnet, [256, 256, 2, 2]),
        (mobilenet, [16, 144, 56, 56]),
    ],
)
def test_plans_keep_every_bit_at_full_size(real_gpu, network, shape):
    assert "fused_elementwise" not in plan_of(network, shape, "bfloat16")


@pytest.mark.parametrize(
    ("device", "batch"), [pytest.param("gpu", 3, marks=slow), ("real_gpu", 2700)]
)
def test_copies_of_an_image_get_its_results_even_past_element_2_to_the_31(request, device, batch):
    request.getfixturevalue(device)
    one = image([1, 64, 112, 112], "bfloat16", 0).detach()

    def last_results(count):
        x = one.expand([count, -1, -1, -1]).detach()
        x.stop_gradient = False
        values = norm_values(64, "bfloat16")
        with sampan.step():
            y = functional.batch_norm(x, *values, training=True)
            y = functional.avg_pool2d(y, 2)
            y.backward(y.detach())
        return y[-1], x.grad[-1]

    for many, alone in zip(last_results(batch), last_results(1), strict=True):
        assert_near(many, exact(alone), 2 * TOLERANCES["bfloat16"])


@slow
def test_a_narrow_mask_joins_the_sum_for_a_bias(gpu):
    x = image([2, 8, 9, 9], "bfloat16", 0).detach()

    def gradient():
        bias = sampan.zeros([8, 1, 1], "bfloat16")
        bias.stop_gradient = False
        functional.relu(x + bias).backward(x)
        return bias.grad

    with sampan.step():
        planned = gradient()
    assert "relu_grad" not in runtime.last_plan()
    assert_near(planned.flatten(), exact(x).clip(0).sum((0, 2, 3)), TOLERANCES["bfloat16"])
    np.testing.assert_array_equal(planned.numpy(), gradient().numpy())


@slow
def test_a_value_that_rounds_to_a_bound_passes_no_gradient(gpu):
    # With a weight of zero, the map gives its bias.
    biases = np.array([2**-25, 2**-24, 6 - 2**-9, 6 - 2**-8, -1, 1, 7, 0], "float32")
    x = image([4, 8], "float16", 0)
    bias = sampan.to_tensor(biases, stop_gradient=False)
    values = sampan.zeros([8]), sampan.ones([8]), sampan.zeros([8]), bias
    with sampan.step():
        functional.relu6(functional.batch_norm(x, *values, training=True)).backward(
            sampan.ones_like(x)
        )
    assert exact(bias.grad).tolist() == [0, 4, 0, 4, 0, 4, 0, 0]


@slow
def test_running_statistics_and_their_backups_cost_no_node(gpu):
    layer, x = nn.BatchNorm2D(8), image([2, 8, 5, 5], "bfloat16", 0, mean=3).detach()
    with sampan.no_grad(), runtime.atomic_step():
        y = layer(x)
    assert planned_ops() == {"batch_statistics": 1, "batch_norm": 1}
    assert_near(layer._mean, 0.1 * exact(x).mean((0, 2, 3)), 1e-5)
    before = exact(layer._mean), exact(layer._variance)
    with pytest.raises(ZeroDivisionError), runtime.atomic_step():
        layer(y)
        raise ZeroDivisionError
    np.testing.assert_array_equal((exact(layer._mean), exact(layer._variance)), before)


@slow
@pytest.mark.parametrize("seed", range(24))
def test_random_networks_give_the_same_bits_when_planned(gpu, seed):
    def run(scope):
        network = Network(seed, fuses_statistics=False)
        with scope():
            results = network.run()
        return network.reads + [result.numpy() for result in results]

    for planned, eager in zip(run(runtime.atomic_step), run(contextlib.nullcontext), strict=True):
        np.testing.assert_array_equal(planned, eager)
