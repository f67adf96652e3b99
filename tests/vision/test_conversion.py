import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import sampan
from sampan.vision.transforms import Normalize, Permute, ToTensor, Transpose
from sampan.vision.transforms import functional as F

RGB = np.random.default_rng(0).integers(256, size=(7, 10, 3), dtype=np.uint8)
CHW = RGB.transpose(2, 0, 1)
GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)
MEAN, STD = np.float32([10.1, 20.2, 30.3]), np.float32([3.3, 5.5, 7.7])


def assert_same(actual, expected):
    assert_array_equal(np.asarray(actual), expected, strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray])
def test_to_tensor_scales_bytes_and_orders_the_axes(wrap):
    assert isinstance(ToTensor()(wrap(RGB)), sampan.Tensor)
    assert_same(ToTensor()(wrap(RGB)), CHW / np.float32(255))
    assert_same(ToTensor("HWC")(wrap(RGB)), RGB / np.float32(255))
    assert_same(F.to_tensor(wrap(GREY)), GREY[None] / np.float32(255))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_to_tensor_keeps_the_values_of_other_dtypes(dtype):
    assert_same(F.to_tensor(RGB.astype(dtype)), CHW.astype(dtype))


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray])
@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_to_tensor_keeps_every_level_of_a_16_bit_ramp(wrap, dtype):
    ramp = F.to_tensor(wrap(np.arange(65536).astype(dtype).reshape(256, 256))).numpy().ravel()
    assert (ramp[0], ramp[-1]) == (0, 1)
    assert (np.diff(ramp) > 0).all()


def test_to_tensor_makes_a_bilevel_image_zeros_and_ones():
    assert_same(F.to_tensor(Image.fromarray(GREY > 99)), np.float32(GREY > 99)[None])


def test_to_tensor_only_reorders_a_tensor():
    assert_same(F.to_tensor(sampan.to_tensor(CHW)), CHW)
    assert_same(F.to_tensor(sampan.to_tensor(CHW), "HWC"), RGB)


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray])
def test_transpose_keeps_values_and_gives_grey_a_channel(wrap):
    assert_same(Transpose()(wrap(RGB)), CHW)
    assert_same(Transpose((1, 0, -1))(wrap(RGB)), RGB.swapaxes(0, 1))
    assert_same(Transpose()(wrap(GREY)), GREY[None])


@pytest.mark.parametrize("wrap", [np.asarray, sampan.to_tensor])
def test_normalize_works_by_channel_and_keeps_the_kind(wrap):
    expected = (RGB - MEAN) / STD
    image = wrap(CHW.astype(np.float32))
    result = Normalize(MEAN, STD)(image)
    assert type(result) is type(image)
    assert_same(result, expected.transpose(2, 0, 1))
    assert_same(image, CHW.astype(np.float32))
    assert_same(F.normalize(wrap(RGB), MEAN, STD, "HWC"), expected)


def test_normalize_broadcasts_a_grey_image_to_the_channels_of_the_mean():
    image, expected = Image.fromarray(GREY), (GREY - np.float32(127.5)) / np.float32(127.5)
    assert_same(Normalize([127.5], [127.5])(image), expected[None])
    assert_same(Normalize(127.5, 127.5)(image), np.stack([expected] * 3))


def test_permute_orders_the_axes_and_swaps_channels_only_if_asked():
    assert_same(Permute()(RGB), CHW)
    assert_same(Permute("HWC", to_rgb=True)(Image.fromarray(RGB)), RGB[..., ::-1])


def test_to_rgb_reverses_the_channels_first():
    assert_same(Normalize(MEAN, STD, "HWC", to_rgb=True)(RGB), (RGB[..., ::-1] - MEAN) / STD)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: ToTensor("NCHW"), ValueError, "'CHW' or 'HWC', but got 'NCHW'"),
        (lambda: ToTensor()("cat.jpg"), TypeError, "PIL image.*but got str"),
        (lambda: ToTensor()(np.zeros(784)), ValueError, r"\[H, W, C\], but got \[784\]"),
        (lambda: Transpose((0, 1)), ValueError, "order of the axes"),
        (lambda: Transpose()(sampan.ones([2, 3, 4, 4])), ValueError, "expected 3 axes"),
        (lambda: Normalize([0], [0]), ValueError, "not 0"),
        (lambda: Normalize([0, 0], [1, 1, 1]), ValueError, "got 2 and 3 values"),
        (lambda: Normalize(MEAN, STD)(RGB), ValueError, r"3 channels.*\[7, 10, 3\] has 7.*'CHW'"),
        (lambda: Normalize(to_rgb=True)(sampan.ones([3, 2, 2])), TypeError, "got a tensor"),
        (
            lambda: Normalize()(sampan.to_tensor(np.ones((3, 2, 2)), stop_gradient=False)),
            ValueError,
            "pass no gradients",
        ),
    ],
)
def test_bad_input_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action()
