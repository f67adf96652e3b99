"""Colour adjustments give Pillow's pixels; erasing and noise have their distributions."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance

import sampan
from sampan.vision import transforms as T

RGB = np.random.default_rng(0).integers(256, size=(37, 50, 3), dtype=np.uint8)
ENHANCERS = {
    T.adjust_brightness: ImageEnhance.Brightness,
    T.adjust_contrast: ImageEnhance.Contrast,
    T.adjust_saturation: ImageEnhance.Color,
}


def turned(pixels, share):
    hue, *others = Image.fromarray(pixels).convert("HSV").split()
    hue = hue.point(lambda level: (level + int(share * 255)) % 256)
    return np.asarray(Image.merge("HSV", (hue, *others)).convert("RGB"))


@pytest.mark.parametrize("adjust", ENHANCERS)
@pytest.mark.parametrize("factor", [0, 0.3, 0.77, 1, 1.4, 9])
def test_adjustments_give_pillows_pixels(as_each_kind, adjust, factor):
    reference = ENHANCERS[adjust](Image.fromarray(RGB)).enhance(factor)
    assert_array_equal(as_each_kind(RGB, adjust, factor), reference)


@pytest.mark.parametrize("adjust", ENHANCERS)
@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_grey_and_alpha_are_adjusted_as_in_pillow(adjust, mode):
    image = Image.fromarray(np.dstack([RGB, RGB[::-1, :, 0]])).convert(mode)
    assert adjust(image, 0.6).tobytes() == ENHANCERS[adjust](image).enhance(0.6).tobytes()


@pytest.mark.parametrize("mode", ["P", "CMYK", "HSV"])
def test_other_modes_are_adjusted_as_the_colours_they_show(mode):
    image = Image.fromarray(RGB).convert(mode)
    reference = ImageEnhance.Brightness(image.convert("RGB")).enhance(0.5)
    assert_array_equal(T.BrightnessTransform((0.5, 0.5))(image), reference)


@pytest.mark.parametrize("share", [-0.5, -0.1, 0, 0.23, 0.5])
def test_hue_gives_pillows_pixels(as_each_kind, share):
    assert_array_equal(as_each_kind(RGB, T.adjust_hue, share), turned(RGB, share))


@pytest.mark.slow
def test_hue_and_grey_give_pillows_value_for_every_colour():
    colours = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert np.array_equal(T.adjust_hue(colours, 0.3), turned(colours, 0.3))
    assert np.array_equal(T.to_grayscale(colours)[..., 0], Image.fromarray(colours).convert("L"))


@pytest.mark.parametrize("channels", [1, 3])
def test_grayscale_gives_pillows_luminance(as_each_kind, channels):
    reference = np.dstack([Image.fromarray(RGB).convert("L")] * channels)
    assert_array_equal(np.atleast_3d(as_each_kind(RGB, T.Grayscale(channels))), reference)


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f8", 1), ("f4", 255), ("i8", 255), ("u2", 65535)]
)
@pytest.mark.parametrize("adjust", ENHANCERS)
def test_other_dtypes_are_adjusted_and_clipped_on_their_own_scale(dtype, white, adjust):
    result = adjust((RGB * (white / 255)).astype(dtype), 1.6)
    assert result.dtype == dtype
    # Pillow rounds the grey that it blends from, and then the result.
    assert_allclose(result * (255 / white), adjust(RGB, 1.6), atol=1, rtol=0)


def test_a_third_of_a_turn_moves_each_float_channel_to_the_next():
    pixels = np.float32(RGB / 255)
    assert_allclose(T.adjust_hue(pixels, 1 / 3), np.roll(pixels, 1, axis=2), atol=1e-5)
    assert_allclose(T.adjust_hue(pixels, -1 / 3), np.roll(pixels, -1, axis=2), atol=1e-5)


def test_jitter_applies_its_adjustments_in_every_order():
    amounts = dict(zip([*ENHANCERS, T.adjust_hue], [1.5, 0.6, 1.8, 0.2], strict=True))
    expected = set()
    for order in itertools.permutations(amounts):
        pixels = RGB
        for adjust in order:
            pixels = adjust(pixels, amounts[adjust])
        expected.add(pixels.tobytes())
    sampan.seed(0)
    jitter = T.ColorJitter(*[(amount, amount) for amount in amounts.values()])
    assert {jitter(RGB).tobytes() for _ in range(300)} == expected


@pytest.mark.parametrize(("value", "limits"), [(0.4, (60, 140)), (1.5, (0, 250))])
def test_one_number_is_the_reach_of_the_factor(value, limits):
    sampan.seed(0)
    levels = [T.BrightnessTransform(value)(np.uint8([[100]])).item() for _ in range(500)]
    assert_allclose([min(levels), max(levels)], limits, atol=3)


def test_jitter_with_no_settings_changes_nothing():
    assert_array_equal(T.ColorJitter()(RGB), RGB)


def test_erase_sets_a_region_of_a_copy(as_each_kind):
    expected = RGB.copy()
    expected[3:8, 40:] = 7
    assert_array_equal(as_each_kind(RGB, T.erase, 3, 40, 5, 20, 7), expected)
    assert (expected != RGB).any()


@pytest.mark.parametrize("make", [lambda: np.ones((9, 9, 3)), lambda: sampan.ones([3, 9, 9])])
def test_inplace_erases_the_image_itself(make):
    for erase in (T.RandomErasing(1, inplace=True), lambda x: T.erase(x, 1, 1, 2, 2, 0, True)):
        image = make()
        assert erase(image) is image
        assert not np.asarray(image).all()


def test_random_erasing_keeps_to_its_probability_scale_and_ratio():
    sampan.seed(0)
    erasing = T.RandomErasing(0.7, (0.1, 0.2), (1, 3), value=(1, 2, 3))
    results = np.array([erasing(np.zeros((100, 120, 3), np.uint8)) for _ in range(300)])
    erased = (results == [1, 2, 3]).all(-1)
    erased = erased[erased.any((1, 2))]
    assert 185 < len(erased) < 235
    shares, ratios = erased.mean((1, 2)), erased.any(2).sum(1) / erased.any(1).sum(1)
    assert_allclose([shares.min(), shares.max()], [0.1, 0.2], atol=0.01)
    assert_allclose([ratios.min(), ratios.max()], [1, 3], atol=0.15)


def test_random_values_are_standard_normal_in_floats():
    sampan.seed(0)
    result = T.RandomErasing(1, (0.3, 0.3), value="random")(sampan.zeros([3, 99, 99])).numpy()
    assert_allclose([result[result != 0].mean(), result[result != 0].std()], [0, 1], atol=0.05)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("f4", 1)])
def test_gaussian_noise_is_in_shares_of_white(dtype, white):
    sampan.seed(0)
    image = np.full((99, 99, 3), 0.4 * white, dtype)
    result = T.GaussianNoise(0.1, 0.05)(image) / white
    assert_allclose([result.mean(), result.std()], [0.5, 0.05], atol=0.002)
    clipped = T.GaussianNoise()(image)
    assert (clipped.min(), clipped.max(), clipped.dtype) == (0, white, dtype)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: T.HueTransform(0.6), "hue from 0 to 0.5, but got 0.6"),
        (lambda: T.ColorJitter(contrast=(2, 1)), r"contrast as \(low, high\)"),
        (lambda: T.adjust_brightness(RGB, float("nan")), "finite"),
        (lambda: T.Grayscale(2), r"in \[1, 3\], but got 2"),
        (lambda: T.adjust_contrast(RGB.transpose(2, 0, 1), 2), "got 50 channels"),
        (lambda: T.ColorJitter(0.1)(RGB / 64 - 2), "put Normalize after it"),
        (lambda: T.RandomErasing(value="noise"), "but got 'noise'"),
        (lambda: T.erase(RGB, 0, 0, 2, 2, [1, 2]), r"region of shape \[2, 2, 3\]"),
    ],
)
def test_bad_input_is_refused(action, message):
    with pytest.raises(ValueError, match=message):
        action()
