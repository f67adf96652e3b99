"""A plan gathers independent copies into few launches, and no bit changes."""

import re

import numpy as np
import pytest

import sampan as paddle
from sampan import amp, nn, runtime
from sampan.callbacks import Profiler
from sampan.nn import functional as F
from training import assert_identical

FILTERS = [(5, 3, 7, 7), (70, 16, 3, 3), (3, 512, 3, 3), (7, 5, 3, 3), (9, 7, 1, 1), (2, 600, 3, 3)]


def ops():
    return re.findall(r"^(?:%.* = )?(\w+)\(", runtime.last_plan(), re.MULTILINE)


def draw(shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def check_copies(shapes, axes):
    arrays = [draw(shape) for shape in shapes]
    tensors = [paddle.to_tensor(array) for array in arrays]
    results = []
    with paddle.step():
        for tensor in tensors:
            results.append(tensor.transpose(axes).contiguous())
            # Neighbours of one shape would fuse.
            results.append(tensor.max())
    plan = ops()
    assert_identical([r.numpy() for r in results[::2]], [a.transpose(axes) for a in arrays])
    return plan


@pytest.mark.parametrize("axes", [(0, 2, 3, 1), (0, 3, 1, 2), (2, 3, 0, 1), (3, 2, 1, 0)])
def test_changes_of_layout_are_those_of_numpy(gpu, axes):
    shapes = [*FILTERS, (40, 3, 3, 64), (3, 7, 7, 3), (4, 5, 1, 3)]
    is_one_transposition = axes != (3, 2, 1, 0)
    assert ("gathered_copies" in check_copies(shapes, axes)) == is_one_transposition


def test_more_copies_than_a_table_holds(gpu):
    plan = check_copies([(2, 3, 2, size) for size in range(1, 81)], (0, 2, 3, 1))
    assert plan.count("gathered_copies") == 1
    assert "copy" not in plan


@pytest.mark.slow
def test_large_filters_are_split_into_groups(gpu):
    plan = check_copies([(400 + i, 512, 3, 3) for i in range(12)], (0, 2, 3, 1))
    assert 3 <= plan.count("gathered_copies") <= 4


def test_casts_round_as_numpy_does_and_stay_behind_a_write(gpu):
    arrays = [draw((size,)) * 3e4 for size in (1, 6, 5120, 10243)]
    arrays[1][:4] = np.nan, -np.inf, 1e-7, -0.0
    tensors = [paddle.to_tensor(array) for array in arrays]
    with paddle.step():
        before = [tensor.astype("float16") for tensor in tensors]
        tensors[3][:5] = 1.0
        after = tensors[3].astype("float16")
    assert ops()[0] == "gathered_copies"
    with np.errstate(over="ignore"):
        expected = [array.astype(np.float16) for array in arrays]
    for actual, wanted in zip(before, expected, strict=True):
        np.testing.assert_array_equal(actual.numpy(), wanted)
    expected[3][:5] = 1
    np.testing.assert_array_equal(after.numpy(), expected[3])


def test_a_cast_does_not_sink_past_a_write_to_its_source(gpu):
    x, y = paddle.to_tensor(draw((3, 5))), paddle.to_tensor(draw((3, 7)))
    with paddle.step():
        highest = x.max(0)
        first = highest.astype("float16")
        highest[:2] = 0.0
        second = y.max(0).astype("float16")
    assert_identical(
        [first.numpy(), second.numpy()], [t.numpy().max(0).astype(np.float16) for t in (x, y)]
    )


def network():
    paddle.seed(0)
    layers = nn.Conv2D(3, 8, 3), nn.Conv2D(8, 16, 3), nn.Conv2D(16, 8, 2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8, 4))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_gradients_are_those_of_single_copies(gpu, dtype):
    images, labels = paddle.to_tensor(draw((4, 3, 6, 6))), paddle.to_tensor(np.arange(4))

    def backward(layers):
        with amp.auto_cast(dtype != "float32", dtype=dtype.replace("32", "16")):
            F.cross_entropy(layers(images), labels).backward()

    planned, eager = network(), network()
    with paddle.step():
        backward(planned)
    assert ops().count("gathered_copies") == 2
    backward(eager)
    assert_identical(*([p.grad.numpy() for p in each.parameters()] for each in (planned, eager)))


def test_a_training_step_has_few_copies_and_a_profile_names_them(gpu):
    layers, profiler = network(), Profiler()
    model = paddle.Model(layers)
    optimizer = paddle.optimizer.SGD(0.01, parameters=layers.parameters())
    configs = {"level": "O1", "dtype": "bfloat16"}
    model.prepare(optimizer, nn.CrossEntropyLoss(), amp_configs=configs)
    model.fit([[draw((4, 3, 6, 6)), np.arange(4)]] * 4, verbose=0, callbacks=[profiler])
    # The logits and their gradient.
    assert ops().count("copy") == 2
    assert "fused_elementwise" not in ops()
    calls = profiler.report.calls
    assert calls["gathered_copies"] == 2 * calls["update_parameters"]
