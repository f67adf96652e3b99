"""Warps, and the policies that use them, give Pillow's pixels."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps

import sampan
from sampan.vision import transforms as T

RGB = np.random.default_rng(0).integers(20, 230, size=(37, 50, 3), dtype=np.uint8)
PICTURE = Image.fromarray(RGB)
CORNERS = [[0, 0], [49, 0], [49, 36], [0, 36]]
each_filter = pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic"])


def backward(coefficients, name="nearest", fill=None):
    method = Image.AFFINE if len(coefficients) == 6 else Image.PERSPECTIVE
    kernel = Image.Resampling[name.upper()]
    return PICTURE.transform(PICTURE.size, method, coefficients, kernel, fillcolor=fill)


@each_filter
@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("center", [None, (7, 20.5)])
def test_rotate_gives_pillows_pixels(as_each_kind, name, expand, center):
    kernel = Image.Resampling[name.upper()]
    for angle in (0, 17.3, 45, 90, 180, -90, -400):
        reference = PICTURE.rotate(angle, kernel, expand, center, fillcolor=(1, 2, 3))
        result = as_each_kind(RGB, T.rotate, angle, name, expand, center, (1, 2, 3))
        assert_array_equal(result, reference, str(angle))


@each_filter
def test_affine_scales_shears_turns_and_then_moves(as_each_kind, name):
    cosine, sine = math.cos(math.radians(21)), math.sin(math.radians(21))
    turn = np.array([[cosine, -sine], [sine, cosine]])
    shear_x = np.array([[1, -math.tan(math.radians(11))], [0, 1]])
    shear_y = np.array([[1, 0], [-math.tan(math.radians(-7)), 1]])
    inverse = np.linalg.inv(turn @ shear_y @ shear_x * 1.3)
    offset = [9, 4] - inverse @ [9 + 3, 4 - 2]
    reference = backward(np.column_stack([inverse, offset]).ravel(), name, (9, 9, 9))
    result = as_each_kind(RGB, T.affine, 21, (3, -2), 1.3, (11, -7), name, 9, (9, 4))
    assert_array_equal(result, reference)


@each_filter
def test_perspective_takes_the_start_points_to_the_end_points(as_each_kind, name):
    matrix = np.array([[1.13, 0.21, -3.1], [-0.11, 0.93, 2.3], [0.0031, -0.0023, 1]])
    starts = np.column_stack([CORNERS, np.ones(4)]) @ matrix.T
    result = as_each_kind(RGB, T.perspective, starts[:, :2] / starts[:, 2:], CORNERS, name)
    assert_array_equal(result, backward(matrix.ravel()[:8], name))


@each_filter
@pytest.mark.parametrize("dtype", ["f4", "f8", "u2", "i8"])
def test_other_dtypes_turn_to_within_a_level_of_pillow(name, dtype):
    result = T.rotate(RGB.astype(dtype), 25, name)
    assert result.dtype == dtype
    reference = PICTURE.rotate(25, Image.Resampling[name.upper()])
    assert_allclose(result.clip(0, 255), reference, atol=1, rtol=0)


def moved_points(transform, points):
    sampan.seed(0)
    transform.keys = ("image", "coords")
    return np.array([transform((RGB, points))[1] for _ in range(400)])


def test_random_rotation_spans_its_degrees():
    x, y = (moved_points(T.RandomRotation(30), [35, 18.5]) - [25, 18.5]).T
    angles = np.degrees(np.arctan2(y, x))
    assert_allclose([angles.min(), angles.max()], [-30, 30], atol=1)


def test_random_affine_spans_its_ranges():
    points = moved_points(T.RandomAffine(0, (0.21, 0.1), (1, 2), (0, 45)), [[25, 18.5], [25, 19.5]])
    shifts, (lean, scale) = points[:, 0] - [25, 18.5], (points[:, 1] - points[:, 0]).T
    assert_allclose([shifts.min(0), shifts.max(0)], [[-10, -3], [10, 3]], atol=1e-4)
    assert_allclose([scale.min(), scale.max()], [1, 2], atol=0.03)
    assert_allclose([(lean / scale).min(), (lean / scale).max()], [-1, 0], atol=0.03)


def test_random_perspective_moves_corners_inwards_with_its_probability():
    moves = moved_points(T.RandomPerspective(0.75, 0.4), CORNERS) - CORNERS
    inwards = (moves * [[1, 1], [-1, 1], [-1, -1], [1, -1]]).round(3)
    assert 270 < inwards.any((1, 2)).sum() < 330
    assert_array_equal([inwards.min(0), inwards.max(0)], [[[0, 0]] * 4, [[10, 7]] * 4])


def operations(level, shear, shifts, degrees, factor, bits):
    """What Pillow gives for each operation of a policy, at a level from 0 to 1."""
    yield from (PICTURE, ImageOps.autocontrast(PICTURE), ImageOps.equalize(PICTURE))
    yield ImageOps.posterize(PICTURE, 8 - round(level * bits))
    yield ImageOps.solarize(PICTURE, 255 * (1 - level))
    for signed in (level, -level):
        yield backward((1, signed * shear, 0, 0, 1, 0))
        yield backward((1, 0, 0, signed * shear, 1, 0))
        yield backward((1, 0, int(signed * shifts[0]), 0, 1, 0))
        yield backward((1, 0, 0, 0, 1, int(signed * shifts[1])))
        yield PICTURE.rotate(signed * degrees)
        for name in ("Brightness", "Color", "Contrast", "Sharpness"):
            yield getattr(ImageEnhance, name)(PICTURE).enhance(1 + signed * factor)


def test_rand_augment_draws_each_operation_at_its_magnitude(as_each_kind):
    sampan.seed(0)
    expected = operations(0.3, 0.3, (50 * 150 / 331, 37 * 150 / 331), 30, 0.9, 4)
    results = {as_each_kind(RGB, T.RandAugment(1)).tobytes() for _ in range(400)}
    assert results == {image.tobytes() for image in expected}


def test_trivial_augment_draws_each_operation_at_each_magnitude():
    sampan.seed(0)
    levels = [operations(level, 0.99, (32, 32), 135, 0.99, 6) for level in (0, 0.5, 1)]
    results = {T.TrivialAugment(3)(PICTURE).tobytes() for _ in range(1500)}
    assert results == {image.tobytes() for images in levels for image in images}


def test_a_policy_does_the_same_to_floats_as_to_bytes():
    for seed in range(60):
        results = []
        for image in (RGB, np.float32(RGB / 255)):
            sampan.seed(seed)
            results.append(T.RandAugment(1)(image))
        assert_allclose(results[1] * 255, results[0], atol=1, rtol=0)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: T.RandomRotation(-5), "degrees from 0"),
        (lambda: T.RandomRotation(5, "lanczos"), "interpolation in"),
        (lambda: T.rotate(RGB, float("inf")), "finite numbers as the angle"),
        (lambda: T.rotate(np.zeros((1, 10**5), "u1"), 45, expand=True), "past the limit"),
        (lambda: T.affine(RGB, 0, (0, 0), 0, 0), "a scale from"),
        (lambda: T.RandomAffine(0, translate=(2, 2)), "translate from 0 to 1"),
        (lambda: T.perspective(RGB, CORNERS[:3], CORNERS), "4 x 2 finite numbers"),
        (lambda: T.perspective(RGB, CORNERS, [[0, 0]] * 4), "no three in a line"),
        (lambda: T.RandAugment(magnitude=31), "magnitude from 0 to 30"),
    ],
)
def test_bad_input_is_refused(action, message):
    with pytest.raises(ValueError, match=message):
        action()
