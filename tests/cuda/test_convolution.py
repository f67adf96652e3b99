"""Convolutions on cuDNN, against NumPy in float64."""

import os
import subprocess
import sys

import numpy as np
import pytest

import sampan
from op_table_nn import convolve
from products import FLOATS, TOLERANCES, as_array, assert_close, draw, in_order
from sampan.nn import functional as F

pytestmark = pytest.mark.usefixtures("gpu")

CHANNELS_LAST = [0, 2, 3, 1]


def gradients_of(x, weight, gradient, stride=1, padding=0, dilation=1, groups=1):
    """For the input and the weight, a tap at a time."""
    if padding == "SAME":
        reach = (np.array(weight.shape[2:]) - 1) * dilation + 1
        total = ((np.array(gradient.shape[2:]) - 1) * stride + reach - x.shape[2:]).clip(0)
        padding = np.stack([total // 2, total - total // 2], 1)
    (top, _), (left, _) = padding = np.resize(padding, (2, 2))

    def grouped(array, axis):
        return array.reshape(*array.shape[:axis], groups, -1, *array.shape[axis + 1 :])

    images = grouped(np.pad(x, [(0, 0), (0, 0), *padding]), 1)
    filters, results = grouped(weight, 0), grouped(gradient, 1)
    to_images, to_filters = np.zeros_like(images), np.zeros_like(filters)
    for tap in np.ndindex(weight.shape[2:]):
        rows, columns = (
            slice(at * dilation, at * dilation + (count - 1) * stride + 1, stride)
            for at, count in zip(tap, gradient.shape[2:], strict=True)
        )
        for group in range(groups):
            window, taps = np.s_[:, group, :, rows, columns], np.s_[group, :, :, tap[0], tap[1]]
            result = results[:, group]
            to_images[window] += np.moveaxis(np.tensordot(result, filters[taps], (1, 0)), 3, 1)
            to_filters[taps] = np.tensordot(result, images[window], [(0, 2, 3)] * 2)
    inside = to_images[..., top : top + x.shape[2], left : left + x.shape[3]]
    return inside.reshape(x.shape), to_filters.reshape(weight.shape)


def check_passes(generator, dtype, image, filters, options, orders=(CHANNELS_LAST,) * 3, offset=0):
    arrays = [draw(generator, image), draw(generator, filters)]
    expected = convolve(*arrays, **options)
    arrays.append(draw(generator, expected.shape))
    x, weight, gradient = (
        in_order(array, dtype, order, offset) for array, order in zip(arrays, orders, strict=True)
    )
    result = F.conv2d(x, weight, **options)
    result.backward(gradient.detach())
    assert_close(result, expected, dtype)
    for tensor, wanted in zip((x, weight), gradients_of(*arrays, **options), strict=True):
        assert_close(tensor.grad, wanted, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_orders_and_places(dtype, seed):
    generator = np.random.default_rng(seed)
    groups = int(generator.choice([1, 1, 1, 2, 3]))
    channels, filters = generator.choice([1, 2, 3, 8, 9, 16], 2)
    kernel = generator.integers(1, 5, 2)
    options = {name: int(generator.integers(1, 4)) for name in ("stride", "dilation")}
    paddings = ["SAME", int(generator.integers(3)), generator.integers(0, 4, 4).tolist()]
    options.update(groups=groups, padding=paddings[generator.integers(3)])
    extent = (kernel - 1) * options["dilation"] + generator.integers(1, 7, 2)
    image = [generator.integers(1, 4), channels * groups, *extent]
    orders = [generator.permutation(4) for _ in range(3)]
    check_passes(
        generator, dtype, image, [filters * groups, channels, *kernel], options, orders, seed % 2
    )


CASES = {
    "plain": ([2, 8, 6, 5], [16, 8, 3, 3], {"padding": 1}),
    "one_pixel": ([1, 8, 1, 1], [1, 8, 1, 1], {}),
    "dilated": ([2, 8, 9, 9], [8, 8, 3, 2], {"dilation": 2, "stride": 3, "padding": 2}),
    "uneven_padding": ([2, 8, 6, 8], [8, 8, 3, 3], {"stride": 2, "padding": "SAME"}),
    "wide_padding": ([2, 9, 4, 4], [4, 9, 1, 2], {"padding": [3, 0, 2, 2]}),
    "odd_groups": ([2, 6, 5, 5], [9, 2, 3, 3], {"groups": 3}),
    "stem": ([2, 3, 7, 6], [8, 3, 3, 3], {"padding": 1}),
    "strided_stem": ([2, 3, 12, 15], [8, 3, 7, 7], {"stride": 2, "padding": 3}),
    "folded_stem": ([3, 3, 150, 151], [4, 3, 7, 7], {"stride": 2, "padding": 3}),
    "folded_grey_stem": ([300, 1, 18, 17], [6, 1, 3, 2], {"stride": 2}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "dtype", [t if t == "bfloat16" else pytest.param(t, marks=pytest.mark.slow) for t in FLOATS]
)
def test_each_route_to_cudnn(dtype, case):
    check_passes(np.random.default_rng(0), dtype, *CASES[case])


@pytest.mark.parametrize(("case", "launches"), [("plain", 0), ("folded_stem", 1)])
def test_only_a_stem_is_copied_and_in_one_launch(stand_in, case, launches):
    *shapes, options = CASES[case]
    x, weight = (in_order(np.ones(shape), "float16", CHANNELS_LAST) for shape in shapes)
    before = stand_in.count("launches")
    result = F.conv2d(x, weight, **options)
    assert stand_in.count("launches") == before + launches
    assert_close(result, convolve(*map(np.ones, shapes), **options), "float16")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("filters", [3, 8])
def test_a_bias_and_a_relu_pass_nan_on(dtype, filters):
    generator = np.random.default_rng(0)
    arrays = [draw(generator, shape) for shape in ([3, 8, 5, 5], [filters, 8, 1, 1], [filters])]
    arrays[0][1, 2, 3, 4] = np.nan
    x, weight, bias = (sampan.to_tensor(array, dtype) for array in arrays)
    with sampan.step():
        result = F.relu(F.conv2d(x, weight, bias))
    expected = convolve(*arrays).clip(0)
    np.testing.assert_allclose(as_array(result), expected, rtol=0, atol=4 * TOLERANCES[dtype])


def test_a_folded_stem_carries_nan_at_most_one_position_further():
    image, filters, options = CASES["folded_stem"]
    arrays = np.ones(image), np.ones(filters)
    arrays[0][1, 2, 40, 60] = np.nan
    result = F.conv2d(*(sampan.to_tensor(array, "bfloat16") for array in arrays), **options)
    found, expected = np.isnan(as_array(result)), np.isnan(convolve(*arrays, **options))
    assert found[expected].all()
    further = expected | np.roll(expected, -1, 2)
    assert not found[~(further | np.roll(further, -1, 3))].any()


def test_an_empty_batch_gives_the_weight_no_gradient():
    weight = in_order(np.ones([4, 3, 2, 2]), "float32")
    result = F.conv2d(sampan.ones([0, 3, 5, 5]), weight)
    result.backward(result.detach())
    assert result.shape == [0, 4, 4, 4]
    assert_close(weight.grad, np.zeros([4, 3, 2, 2]), "float32")


ROUNDING = """
import numpy as np, sampan
from op_table_nn import convolve
generator = np.random.default_rng(0)
def error(function, reference, *shapes):
    arrays = [generator.normal(size=shape).astype("float32") for shape in shapes]
    expected = reference(*(array.astype("float64") for array in arrays))
    found = function(*map(sampan.to_tensor, arrays)).numpy()
    print(np.linalg.norm(found - expected) / np.linalg.norm(expected))
error(sampan.matmul, np.matmul, [128, 128], [128, 128])
error(sampan.nn.functional.conv2d, convolve, [8, 64, 16, 16], [64, 64, 3, 3])
stem = {"stride": 2, "padding": 3}
error(lambda *x: sampan.nn.functional.conv2d(*x, **stem), lambda *x: convolve(*x, **stem),
      [2, 3, 16, 16], [8, 3, 7, 7])
"""


@pytest.mark.slow
@pytest.mark.parametrize("allows_tf32", [False, True])
def test_only_convolutions_use_tf32_and_only_unless_it_is_forbidden(allows_tf32):
    environment = {**os.environ, "SAMPAN_DEVICE": "gpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    if allows_tf32:
        del environment["NVIDIA_TF32_OVERRIDE"]
    output = subprocess.check_output([sys.executable, "-c", ROUNDING], env=environment, text=True)
    product, convolution, stem = map(float, output.split())
    assert product < 1e-5
    assert (convolution > 1e-5) == allows_tf32
    assert max(convolution, stem) < (2e-3 if allows_tf32 else 1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("channels", "filters", "extent", "size", "stride"),
    [
        (3, 64, 224, 7, 2),
        (64, 64, 56, 3, 1),
        (256, 512, 56, 1, 2),
        (256, 256, 28, 3, 2),
        (512, 2048, 7, 1, 1),
    ],
)
def test_layers_of_resnet50_are_right_and_repeat(
    real_gpu, dtype, channels, filters, extent, size, stride
):
    """The batch is 128 copies of two images, so that NumPy has little to do."""
    generator = np.random.default_rng(0)
    options = {"stride": stride, "padding": size // 2}
    images = draw(generator, [2, channels, extent, extent])
    kernel = draw(generator, [filters, channels, size, size])
    expected = convolve(images, kernel, **options)
    # So few bits that float32 adds up the weight's millions of terms exactly, in any order.
    gradient = generator.integers(-1, 2, expected.shape) / 64
    to_images, to_kernel = gradients_of(images, kernel, gradient, **options)

    def batch(array):
        pair = sampan.to_tensor(array.transpose(CHANNELS_LAST).copy(), dtype)
        copies = pair.expand([128, *pair.shape]).reshape([256, *pair.shape[1:]])
        return copies.transpose([0, 3, 1, 2]).detach()

    runs = []
    for _ in range(2):
        x, weight = batch(images), in_order(kernel, dtype, CHANNELS_LAST)
        x.stop_gradient = False
        result = F.conv2d(x, weight, **options)
        result.backward(batch(gradient))
        runs.append((result.detach(), x.grad, weight.grad))
    assert all(bool((first == second).all()) for first, second in zip(*runs, strict=True))
    for tensor, wanted in (result, expected), (x.grad, to_images):
        copies = tensor.detach().reshape([128, *wanted.shape])
        assert_close(copies.min(axis=0), wanted, dtype)
        assert_close(copies.max(axis=0), wanted, dtype)
    assert_close(weight.grad, 128 * to_kernel, dtype)
