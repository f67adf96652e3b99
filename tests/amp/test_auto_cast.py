"""The types that auto-cast chooses, and the values and gradients that follow."""

import threading

import numpy as np
import pytest

import sampan as paddle
from sampan import amp, nn
from sampan.nn import functional as F

HALVES = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def rounded(values, dtype):
    if dtype == "float16":
        return np.asarray(values).astype(np.float16).astype(float)
    bits = np.array(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32).astype(float)


def leaf(*shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
    return paddle.to_tensor(values, stop_gradient=False)


def assert_rounds_to(actual, exact, dtype):
    """Within one step of the half type, and float32's error in a sum."""
    step = 2.0**-10 if dtype == "float16" else 2.0**-7
    np.testing.assert_allclose(actual.numpy(), exact, rtol=step, atol=2e-6 * np.abs(exact).max())
    np.testing.assert_array_equal(actual.numpy(), rounded(actual.numpy(), dtype))


@HALVES
def test_each_op_runs_in_its_type(dtype):
    images, norm = leaf(2, 3, 6, 6), nn.BatchNorm2D(4)
    with amp.auto_cast(dtype=dtype):
        x = F.conv2d(images, leaf(4, 3, 3, 3), leaf(4))
        rows = F.linear(x.flatten(1), leaf(64, 5), leaf(5))
        narrow = [x, rows, leaf(2, 3) @ leaf(3), norm(x), F.relu(x), x + x, x * 2, F.dropout(x)]
        narrow += [F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 1), x.max()]
        wide = [x.sum(), x.mean(1), x.var(), x.exp(), x.log(), x**2, F.softmax(rows), x + leaf(4)]
        wide += [F.log_softmax(rows), F.mse_loss(x, x), F.relu(images), norm._mean]
        wide += [F.cross_entropy(rows, paddle.to_tensor([0, 1]))]
        exact = leaf(2, 2).astype("float64")
        assert (exact @ exact).dtype == paddle.float64
        assert paddle.to_tensor([1, 2]).sum().dtype == paddle.int64
    assert [x.dtype.name for x in narrow] == [dtype] * len(narrow)
    assert [x.dtype.name for x in wide] == ["float32"] * len(wide)


def test_a_sum_is_not_rounded_to_half():
    x = paddle.full([300, 400], 3, "float16")
    x.stop_gradient = False
    with amp.auto_cast():
        total = x.sum() + x.mean()
    assert float(total) == 360_003
    total.backward()
    np.testing.assert_array_equal(x.grad.numpy(), np.ones((300, 400), np.float16), strict=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["float32", "float32"]),
        ({"level": "O2"}, ["float16", "float32"]),
        ({"level": "O2", "use_promote": False}, ["float16", "float16"]),
        ({"custom_white_list": ["elementwise_add"]}, ["float16", "float16"]),
        ({"level": "O2", "custom_black_list": {"add"}}, ["float32", "float32"]),
    ],
)
def test_mixed_operands(options, expected):
    half, bias = leaf(3, 4).astype("float16"), leaf(4)
    with amp.auto_cast(**options):
        results = [half + bias, leaf(3, 4) + half]
    assert [x.dtype.name for x in results] == expected
    exact = half.numpy().astype(float) + bias.numpy()
    np.testing.assert_allclose(results[0].numpy(), exact, rtol=2**-11)
    results[0].sum().backward()
    np.testing.assert_array_equal(bias.grad.numpy(), np.full(4, 3, np.float32), strict=True)


def test_custom_lists_replace_the_usual():
    x, norm = leaf(2, 3, 4, 4), nn.BatchNorm2D(3)
    white, black = ["softmax", "sum", "exp", "pool2d", "multiply"], ["matmul_v2", "batch_norm"]
    with amp.auto_cast(True, white, black):
        assert {y.dtype for y in (F.softmax(x), x.sum(), x.exp(), F.avg_pool2d(x, 2))} == {
            paddle.float16
        }
        half = x.astype("float16")
        assert {(half @ half).dtype, norm(half).dtype} == {paddle.float32}


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"level": "O3"}, ValueError, "level must be"),
        ({"dtype": "float32"}, ValueError, "float16 or bfloat16"),
        ({"custom_black_list": ["conv2"]}, ValueError, "no op 'conv2'"),
        ({"custom_black_list": "conv2d"}, TypeError, "a list"),
        ({"custom_black_list": ["mul"], "custom_white_list": ["matmul"]}, ValueError, "both"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        amp.auto_cast(**options)


def test_blocks_nest_decorate_and_keep_to_their_thread():
    x, seen = leaf(2, 2), []

    def note():
        seen.append((x @ x).dtype.name)

    with amp.auto_cast():
        amp.auto_cast(False)(note)()
        amp.auto_cast(level="O0")(note)()
        amp.auto_cast(dtype="bfloat16")(note)()
        with pytest.raises(ZeroDivisionError), amp.auto_cast(False):
            raise ZeroDivisionError
        note()
        thread = threading.Thread(target=note)
        thread.start()
        thread.join()
    note()
    assert seen == ["float32", "float32", "bfloat16", "float16", "float32", "float32"]


@HALVES
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(
    ("images", "filters", "options"),
    [
        ((3, 3, 9, 8), (5, 3, 3, 3), {"padding": 1}),
        ((2, 40, 9, 9), (48, 40, 3, 3), {"padding": 1, "stride": 2}),
        ((2, 64, 5, 5), (33, 64, 1, 1), {}),
        ((3, 32, 1, 1), (32, 32, 3, 3), {"padding": 1}),
        ((2, 32, 8, 7), (32, 32, 3, 2), {"dilation": 2}),
        ((2, 8, 5, 5), (8, 1, 3, 3), {"groups": 8}),
    ],
)
def test_a_convolution_is_the_exact_one_of_rounded_operands(
    dtype, planned, images, filters, options
):
    """On a CPU with bfloat16 instructions, this and the next reach oneDNN's kernels for them."""
    operands = leaf(*images), leaf(*filters), leaf(filters[0])
    if paddle.get_device() != "cpu":
        # There the bias is added to a result that is rounded already.
        operands = operands[:2]
    check_rounding(lambda *given: F.conv2d(*given, **options), operands, dtype, planned)


@HALVES
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(
    ("shapes", "product"),
    [
        ([(7, 70), (70, 33), (33,)], F.linear),
        ([(2, 5, 64), (64, 32), (32,)], F.linear),
        ([(3, 9, 5), (3, 4, 9)], lambda x, y: paddle.matmul(x, y, True, True)),
    ],
)
def test_a_product_is_the_exact_one_of_rounded_operands(dtype, planned, shapes, product):
    check_rounding(product, [leaf(*shape) for shape in shapes], dtype, planned)


def check_rounding(function, operands, dtype, planned):
    exact = [paddle.to_tensor(rounded(x.numpy(), dtype), stop_gradient=False) for x in operands]
    expected = F.relu(function(*exact))
    seed = paddle.to_tensor(rounded(leaf(*expected.shape, seed=1).numpy(), dtype))
    expected.backward(seed)
    with paddle.runtime.force_eager(not planned), paddle.step(), amp.auto_cast(dtype=dtype):
        result = F.relu(function(*operands))
        result.backward(seed)
    assert_rounds_to(result, expected.numpy(), dtype)
    for operand, reference in zip(operands, exact, strict=True):
        assert operand.grad.dtype == paddle.float32
        assert_rounds_to(operand.grad, reference.grad.numpy(), dtype)


def copies_in(function):
    before = paddle._engine.op_calls()["copy"]
    return function(), paddle._engine.op_calls()["copy"] - before


def test_a_weight_is_cast_once_until_it_changes_and_its_gradients_add_in_float32():
    weight = paddle.to_tensor([[2.0]], stop_gradient=False)
    large, small = (paddle.full([1, 1], value, "bfloat16") for value in (1024, 1))
    with amp.auto_cast(dtype="bfloat16"):
        with paddle.no_grad():
            assert copies_in(lambda: large @ weight)[1] == 1
        results, copies = copies_in(lambda: [large @ weight, small @ weight])
        assert copies == 0
        paddle.concat(results).sum().backward()
        assert float(weight.grad) == 1025
        weight.set_value(np.array([[3.0]], np.float32))
        assert float(small @ weight) == 3


def test_a_convolution_copies_each_operand_once_each_way():
    images, weight = leaf(2, 3, 6, 6).detach(), leaf(4, 3, 3, 3)
    with amp.auto_cast():
        result, copies = copies_in(lambda: F.conv2d(images, weight))
    assert copies == 2
    # The other is the seed's.
    assert copies_in(result.backward)[1] == 2


def test_decorate_leaves_float32_masters():
    network = nn.Linear(2, 2).to(dtype="float16")
    optimizer = paddle.optimizer.SGD(parameters=network.parameters())
    assert amp.decorate(network, optimizer, "O2", excluded_layers=[nn.Linear]) == (
        network,
        optimizer,
    )
    assert amp.decorate([network], level="O2") == [network]
    assert {parameter.dtype for parameter in network.parameters()} == {paddle.float32}
    for options in ({"master_weight": False}, {"save_dtype": "float16"}, {"level": "O9"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            amp.decorate(network, **options)
    with pytest.raises(TypeError, match="nn.Layer"):
        amp.decorate(optimizer)


def test_support_follows_the_processors_flags():
    with open("/proc/cpuinfo") as file:
        assert amp.is_bfloat16_supported("cpu") == ("avx512_bf16" in file.read())
    assert not amp.is_float16_supported("cpu")
