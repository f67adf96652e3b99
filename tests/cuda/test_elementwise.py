"""Each way in which a generated kernel reaches its operands."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sampan
from sampan import _engine, runtime


def draw(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(0, 255, shape).astype(dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (np.s_[:], np.s_[:]),
        (np.s_[:], np.s_[0, 0]),
        (np.s_[:], np.s_[:, :, :1]),
        (np.s_[:, 1:, 4:20], np.s_[:, :1, 8:24]),
        (np.s_[:, :, 1:17], np.s_[:, :, 4:20]),
        (np.s_[::-1, :, ::-2], np.s_[:, :1, ::2]),
        (np.s_[0, 0, :23], np.s_[1, 0, :23]),
    ],
    ids=["dense", "row", "repeated", "slices", "unaligned", "strided", "tail"],
)
def test_views_and_broadcasts(gpu, left, right):
    a, b = draw([5, 21, 24]), draw([5, 21, 24], seed=1)
    result = sampan.to_tensor(a)[left] - sampan.to_tensor(b)[right]
    assert_array_equal(result.numpy(), a[left] - b[right])


def test_nine_axes_that_do_not_merge(gpu):
    a, b = draw([2, 1, 3, 1, 2, 1, 3, 1, 2]), draw([2, 1, 3, 1, 2, 1, 3, 1], seed=1)
    assert_array_equal((sampan.to_tensor(a) - sampan.to_tensor(b)).numpy(), a - b)


@pytest.mark.slow
def test_a_run_with_many_operands_and_axes_fits_a_launchs_parameters(gpu):
    shapes = [[2] * 9, [2, 1] * 4 + [2], [2, 1] * 4]
    arrays = [[draw(shape, seed=seed) for shape in shapes] for seed in range(16)]
    operands = [[sampan.to_tensor(array) for array in three] for three in arrays]
    with sampan.step():
        results = [sampan.lerp(*three) for three in operands]
    assert "fused_elementwise" in runtime.last_plan()
    for result, (a, b, c) in zip(results, arrays, strict=True):
        assert_array_equal(result.numpy(), a + (b - a) * c)


@pytest.mark.parametrize("view", [np.s_[:, 4:20], np.s_[::2, 1::3]])
def test_a_write_through_a_view_leaves_the_rest(gpu, view):
    expected = draw([50, 24])
    x = sampan.to_tensor(expected)
    with sampan.step():
        x[view].scale_(2.0, 1.0)
    expected[view] = expected[view] * 2 + 1
    assert_array_equal(x.numpy(), expected)


def check_turn(shape, order):
    values = draw(shape)
    x = sampan.to_tensor(values).transpose(order)
    target = sampan.zeros(x.shape, "float16")
    _engine.assign(target, x)
    assert_array_equal(target.numpy(), values.transpose(order).astype("float16"))


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ([131, 67], [1, 0]),
        ([2, 4500], [1, 0]),
        ([4500, 2], [1, 0]),
        ([4, 250, 3, 3], [0, 2, 3, 1]),
        ([4, 3, 3, 250], [0, 3, 1, 2]),
        ([3, 3, 33, 33], [0, 2, 3, 1]),
        ([3, 70, 7, 7], [0, 2, 3, 1]),
        ([35, 3, 2, 41], [3, 2, 1, 0]),
    ],
    ids=str,
)
def test_a_cast_between_layouts(gpu, shape, order):
    check_turn(shape, order)


def test_a_fused_run_reads_tiles_beside_other_operands(gpu):
    a, b, c = draw([90, 100]), draw([90, 100], seed=1), draw([90], seed=2)
    x, y, z = (sampan.to_tensor(array) for array in (a, b, c))
    target = sampan.ones([100, 90])
    with sampan.step():
        result = target * x.transpose([1, 0]) - z
        turned = result + y.transpose([1, 0])
    assert_array_equal(result.numpy(), a.T - c)
    assert_array_equal(turned.numpy(), a.T - c + b.T)


def check_normalisation(shape):
    pixels, mean, scale = draw(shape, "uint8"), draw([3], seed=1), 1 / draw([3], seed=2)
    x, offset, factor = (sampan.to_tensor(array) for array in (pixels, mean, scale))
    with sampan.step():
        result = ((x.astype("float32") - offset) * factor).astype("float16")
    assert runtime.last_plan().count("fused_elementwise") == 1
    assert_array_equal(result.numpy(), ((pixels - mean) * scale).astype("float16"))


def test_pixels_are_normalised_by_channel(gpu):
    check_normalisation([3, 17, 19, 3])


def test_a_fused_run_rounds_and_wraps_after_each_op(gpu):
    halves, bytes_ = draw([77], "float16"), draw([77], "uint8")
    longs = np.arange(77) * (2**63 // 77)
    x, y, z = (sampan.to_tensor(array) for array in (halves, bytes_, longs))
    with sampan.step():
        results = [x * x - x, (y * y + y).astype("int32"), z * z + z < z]
    expected = [halves * halves - halves, bytes_ * bytes_ + bytes_, longs * longs + longs < longs]
    for result, array in zip(results, expected, strict=True):
        assert_array_equal(result.numpy(), array)


def test_images_and_weights_of_real_size(real_gpu):
    check_normalisation([64, 224, 224, 3])
    check_turn([32, 64, 56, 56], [0, 2, 3, 1])
    check_turn([512, 3, 3, 512], [0, 3, 1, 2])


def test_more_elements_than_32_bits_count(real_gpu):
    rows, columns = draw([2**15 + 3, 1], "uint8"), draw([2**16 + 16], "uint8", seed=1)
    table = sampan.to_tensor(rows) + sampan.to_tensor(columns)
    assert_array_equal((table + table)[-2:].numpy(), (rows[-2:] + columns) * 2)
    assert_array_equal(table[:, -1].contiguous().numpy(), rows[:, 0] + columns[-1])
    turned = table.transpose([1, 0]).contiguous()
    assert_array_equal(turned[-2:].numpy(), (rows + columns[-2:]).T)
    counts = np.bincount(rows[:, 0], minlength=256), np.bincount(columns, minlength=256)
    sums = (np.arange(256)[:, None] + np.arange(256)) % 256
    assert table.sum().item() == counts[0] @ sums @ counts[1]
