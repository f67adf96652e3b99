"""Our own depthwise convolution on the GPU, against NumPy in float64 and against eager calls."""

import numpy as np
import pytest

import sampan
from sampan import nn, runtime
from sampan.nn.functional import conv2d, relu

# A result is rounded once, from a float32 sum.
ROUNDING = {"float32": 1e-6, "float16": 2**-11, "bfloat16": 2**-8}


def wide(tensor):
    return tensor.cpu().astype("float64").numpy()


def drawn(generator, shape, dtype):
    tensor = sampan.to_tensor(generator.standard_normal(shape, "float32"), place="cpu")
    tensor = tensor.astype(dtype).cuda()
    tensor.stop_gradient = False
    return tensor


def reference(image, weight, gradient, stride, padding):
    """The result, and the gradients of the image and the weight."""
    top, bottom, left, right = padding
    padded = np.pad(image, [(0, 0), (0, 0), (top, bottom), (left, right)])
    result, of_padded, of_weight = map(np.zeros_like, (gradient, padded, weight))
    height, width = (stride * (size - 1) + 1 for size in gradient.shape[2:])
    for y, x in np.ndindex(weight.shape[2:]):
        window = np.s_[..., y : y + height : stride, x : x + width : stride]
        tap = weight[:, 0, y, x, None, None]
        result += padded[window] * tap
        of_padded[window] += gradient * tap
        of_weight[:, 0, y, x] = np.einsum("nchw,nchw->c", padded[window], gradient)
    return result, of_padded[..., top:, left:][..., : image.shape[2], : image.shape[3]], of_weight


def check(shape, size, stride, padding, dtype):
    generator = np.random.default_rng(0)
    image = drawn(generator, shape, dtype)
    weight = drawn(generator, (shape[1], 1, size, size), dtype)
    result = conv2d(image, weight, stride=stride, padding=padding, groups=shape[1])
    gradient = drawn(generator, result.shape, dtype).detach()
    result.backward(gradient)
    expected = reference(wide(image), wide(weight), wide(gradient), stride, padding)
    for actual, exact in zip((result, image.grad, weight.grad), expected, strict=True):
        np.testing.assert_allclose(wide(actual), exact, ROUNDING[dtype], 2e-6 * abs(exact).max())


SHAPES = [
    ((2, 4, 1, 1), [2, 2, 2, 2]),
    ((3, 32, 14, 14), [1, 1, 1, 1]),
    ((5, 144, 7, 9), [0, 1, 3, 0]),
    ((2, 200, 13, 6), [4, 5, 0, 0]),
    ((1, 960, 7, 7), [2, 2, 2, 2]),
]
QUICK = {(3, 1, "bfloat16"), (3, 2, "bfloat16"), (5, 2, "float32")}


@pytest.mark.parametrize(
    ("size", "stride", "dtype"),
    [
        pytest.param(
            size, stride, dtype, marks=() if (size, stride, dtype) in QUICK else pytest.mark.slow
        )
        for size in (3, 5)
        for stride in (1, 2)
        for dtype in ROUNDING
    ],
)
def test_the_result_and_both_gradients(gpu, size, stride, dtype):
    for shape, padding in SHAPES:
        check(shape, size, stride, padding, dtype)


@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [
        ((8, 32, 112, 112), 3, 1),
        ((8, 144, 56, 56), 3, 2),
        ((64, 960, 7, 7), 3, 1),
        ((8, 240, 28, 28), 5, 1),
    ],
)
def test_real_sizes(real_gpu, shape, size, stride):
    check(shape, size, stride, [size // 2] * 4, "bfloat16")


def test_a_bias_and_a_relu_pass_nan_on(gpu):
    generator = np.random.default_rng(0)
    values = generator.standard_normal((2, 8, 6, 5))
    values[1, 3, 0, 4] = np.nan
    image = sampan.to_tensor(values, "float16")
    weight, bias = (drawn(generator, shape, "float16").detach() for shape in [(8, 1, 3, 3), (8,)])
    with sampan.step():
        result = relu(conv2d(image, weight, bias, padding=1, groups=8))
    assert "relu" not in runtime.last_plan()
    exact = reference(wide(image), wide(weight), np.zeros(values.shape), 1, [1] * 4)[0]
    expected = np.maximum(exact + wide(bias)[:, None, None], 0)
    np.testing.assert_allclose(wide(result), expected, ROUNDING["float16"], 1e-5)


def check_between_batch_norms(shape, stride, activation, dtype, shift=0):
    """A step gives the convolution both norms' work, and must round as the separate ops do."""
    generator = np.random.default_rng(0)
    channels = shape[1]
    image = drawn(generator, (shape[0], *shape[2:], channels), dtype)
    weight = drawn(generator, (channels, 1, 3, 3), dtype)
    bias = sampan.full([channels], shift, dtype) if shift else None
    spread = nn.initializer.Constant(4)

    def run():
        first, second = nn.BatchNorm2D(channels, weight_attr=spread), nn.BatchNorm2D(channels, 0)
        mapped = activation(first(image.transpose([0, 3, 1, 2])))
        result = second(conv2d(mapped, weight, bias, stride, 1, groups=channels))
        gradient = drawn(np.random.default_rng(1), result.shape, dtype).detach()
        result.backward(gradient)
        return result.detach(), second._mean, second._variance, image.grad, weight.grad

    with sampan.step():
        planned = run()
    image.grad = weight.grad = None
    plan = runtime.last_plan()
    assert (plan.count("batch_statistics("), plan.count("batch_norm(")) == (1, 1)
    for actual, expected in zip(map(wide, planned), map(wide, run()), strict=True):
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        assert error < max(ROUNDING[dtype] / 4, 1e-5)


@pytest.mark.parametrize(
    ("stride", "activation", "dtype", "shift"),
    [
        (1, nn.ReLU6(), "bfloat16", 0),
        pytest.param(2, nn.ReLU6(), "float16", 0, marks=pytest.mark.slow),
        pytest.param(2, nn.ReLU(), "float32", 1000, marks=pytest.mark.slow),
        pytest.param(1, nn.Identity(), "float32", 0, marks=pytest.mark.slow),
    ],
)
def test_it_normalises_its_input_and_gives_statistics(gpu, stride, activation, dtype, shift):
    for shape in (3, 144, 9, 7), (2, 200, 5, 6):
        check_between_batch_norms(shape, stride, activation, dtype, shift)


@pytest.mark.parametrize(("shape", "stride"), [((32, 32, 112, 112), 1), ((32, 144, 56, 56), 2)])
def test_normalising_at_real_sizes(real_gpu, shape, stride):
    check_between_batch_norms(shape, stride, nn.ReLU6(), "bfloat16")
