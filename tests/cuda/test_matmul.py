"""Products on cuBLASLt, against NumPy in float64."""

import numpy as np
import pytest

import sampan
from products import FLOATS, as_array, assert_close, draw, in_order
from sampan.nn import functional as F

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_operands_may_have_any_order_and_place(dtype, seed):
    generator = np.random.default_rng(seed)
    for _ in range(30):
        rows, inner, columns = generator.choice([1, 2, 3, 8, 16, 21], 3)
        leads = [[], [], [1], [3], [2, 1], [2, 3]]
        arrays = [
            draw(generator, [*leads[generator.integers(len(leads))], *shape])
            for shape in ((rows, inner), (inner, columns))
        ]
        x, y = (
            in_order(array, dtype, generator.permutation(array.ndim), generator.choice([0, 0, 1]))
            for array in arrays
        )
        assert_close(sampan.matmul(x, y), np.matmul(*arrays), dtype)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, 1:7, :5],
        lambda x: x[:, ::2, ::2],
        lambda x: x[::-1],
        lambda x: x[:, ::-1, ::-1],
        lambda x: x[0, :, 3:4],
    ],
)
def test_operands_may_have_gaps_and_run_backwards(view):
    array = draw(np.random.default_rng(0), [3, 8, 12])
    x = view(sampan.to_tensor(array, "float32"))
    expected = view(array) @ view(array).swapaxes(-1, -2)
    assert_close(sampan.matmul(x, x, transpose_y=True), expected, "float32")


def test_rows_may_repeat():
    row = draw(np.random.default_rng(0), [1, 5])
    x = sampan.to_tensor(row, "float32").expand([4, 5])
    assert_close(sampan.matmul(x, x, transpose_x=True), 4 * row.T @ row, "float32")


def test_transposed_and_broadcast_operands_are_not_copied(stand_in):
    generator = np.random.default_rng(0)
    x = in_order(draw(generator, [4, 8, 16]), "float16", [2, 0, 1])
    y = in_order(draw(generator, [1, 16, 24]), "float16", [0, 2, 1])
    weight, bias = (in_order(draw(generator, shape), "float16") for shape in ([16, 8], [8]))
    before = stand_in.count("launches")
    sampan.matmul(x, y).numpy()
    F.linear(x, weight, bias).numpy()
    assert stand_in.count("launches") == before


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(5, 16, 8), (7, 9, 3), (6, 1, 4), (3, 11, 1), (5, 0, 3)])
def test_a_bias_and_a_relu_join_the_product(dtype, shape):
    generator = np.random.default_rng(0)
    rows, inner, columns = shape
    arrays = [draw(generator, size) for size in ([2, rows, inner], [inner, columns], [columns])]
    x, weight = (sampan.to_tensor(array, dtype) for array in arrays[:2])
    expected = arrays[0] @ arrays[1] + arrays[2]
    assert_close(F.linear(x, weight, in_order(arrays[2], dtype, offset=1)), expected, dtype)
    with sampan.no_grad(), sampan.step():
        bias = sampan.to_tensor(arrays[2], dtype)
        tall = F.relu(F.linear(x, weight, bias))
        batched = F.relu(sampan.matmul(x, weight.expand([2, inner, columns])) + bias)
    for result in tall, batched:
        assert_close(result, expected.clip(0), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_relu_passes_nan_on(dtype):
    array = np.ones([4, 8])
    array[2, 5] = np.nan
    x, weight = sampan.to_tensor(array, dtype), sampan.to_tensor(-np.ones([8, 8]), dtype)
    with sampan.step():
        result = F.relu(F.linear(x, weight, weight[0]))
    np.testing.assert_array_equal(as_array(result), 0 * array @ np.ones([8, 8]))


def test_an_empty_sum_is_zero():
    result = sampan.matmul(sampan.ones([2, 3, 0]), sampan.ones([2, 0, 5]))
    assert_close(result, np.zeros([2, 3, 5]), "float32")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_sum_in_float32(dtype):
    # Partial sums pass the largest float16, and the integers that either type can count.
    array = np.concatenate([np.full(4096, 64), np.ones(7), np.full(4096, -64), [0]])
    x = sampan.to_tensor(np.tile(array, [8, 1]), dtype)
    result = sampan.matmul(x, sampan.to_tensor(np.ones([array.size, 8]), dtype))
    np.testing.assert_array_equal(as_array(result), np.full([8, 8], 7))


def test_a_batch_may_be_larger_than_one_call_takes():
    generator = np.random.default_rng(0)
    arrays = [draw(generator, [70001, *shape]) for shape in ([1, 3], [3, 2])]
    x, y = (sampan.to_tensor(array, "float32") for array in arrays)
    assert_close(sampan.matmul(x, y), np.matmul(*arrays), "float32")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(256, 2048, 1000), (64, 400, 120), (20000, 72, 10)])
def test_layers_of_real_sizes_and_their_gradients(real_gpu, dtype, shape):
    generator = np.random.default_rng(0)
    rows, inner, columns = shape
    sizes = [rows, inner], [inner, columns], [columns], [rows, columns]
    x, weight, bias, gradient = arrays = [draw(generator, size) for size in sizes]
    tensors = [in_order(array, dtype) for array in arrays]
    result = F.linear(*tensors[:3])
    result.backward(tensors[3].detach())
    assert_close(result, x @ weight + bias, dtype)
    assert_close(tensors[0].grad, gradient @ weight.T, dtype)
    assert_close(tensors[1].grad, x.T @ gradient, dtype)
