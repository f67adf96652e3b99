"""Resizing, cropping, padding and flipping give the same pixels for each kind of image."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import sampan
from sampan.vision import transforms as T
from sampan.vision.transforms import functional as F

RGB = np.random.default_rng(0).integers(256, size=(37, 50, 3), dtype=np.uint8)


@pytest.fixture
def apply(as_each_kind):
    return functools.partial(as_each_kind, RGB)


def coordinates(height, width):
    return np.stack(np.mgrid[:height, :width], axis=-1)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos", "hamming", "box"])
@pytest.mark.parametrize(
    ("size", "expected"), [(10, (10, 13)), ((9, 70), (9, 70)), (80, (80, 108))]
)
def test_resize_gives_pillows_pixels(apply, name, size, expected):
    reference = Image.fromarray(RGB).resize(expected[::-1], Image.Resampling[name.upper()])
    assert_array_equal(apply(T.Resize(size, name)), reference)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64, np.uint16])
@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_other_dtypes_shrink_to_within_a_level_of_pillow(dtype, name):
    result = F.resize(RGB.astype(dtype), (9, 11), name)
    assert result.dtype == dtype
    reference = Image.fromarray(RGB).resize((11, 9), Image.Resampling[name.upper()])
    assert_allclose(result, reference, atol=1, rtol=0)


def test_an_integer_that_overshoots_is_clipped_and_not_wrapped():
    edge = np.repeat(np.uint16([[0, 65535]]), 4, axis=1)
    result = F.resize(edge, (1, 32), "bicubic")[0].astype(int)
    assert (np.diff(result) >= 0).all()


@pytest.mark.parametrize("channels", [(), (1,), (4,), (7,)])
def test_channels_are_resized_apart_and_keep_their_axis(channels):
    pixels = np.random.default_rng(1).integers(256, size=(20, 12, *channels), dtype=np.uint8)
    result = F.resize(pixels, 6)
    assert result.shape == (10, 6, *channels)
    reference = Image.fromarray(np.atleast_3d(pixels)[..., 0]).resize((6, 10), Image.BILINEAR)
    assert_array_equal(np.atleast_3d(result)[..., 0], reference)


def test_nearest_keeps_the_labels_of_a_mask_exact():
    mask = np.array([[2**40 + 1, -1]])
    assert_array_equal(F.resize(mask, (1, 4), "nearest"), mask.repeat(2, axis=1), strict=True)


def test_a_batch_of_tensors_is_transformed_image_by_image():
    batch = sampan.to_tensor(np.random.default_rng(1).random((2, 3, 8, 9), np.float32))
    chain = T.Compose([T.Resize(5), F.hflip, lambda x: F.pad(x, 1, (1, 2, 3)), T.CenterCrop(6)])
    assert_array_equal(chain(batch).numpy()[1], chain(batch[1]).numpy())


def test_crops_take_the_region_and_are_zero_outside(apply):
    assert_array_equal(apply(F.crop, 2, 5, 10, 20), RGB[2:12, 5:25])
    bordered = np.pad(RGB, [(20, 20), (20, 20), (0, 0)])
    assert_array_equal(apply(F.crop, -3, 45, 10, 20), bordered[17:27, 65:85])
    assert not apply(F.crop, -9, 0, 4, 4).any()
    assert_array_equal(apply(T.CenterCrop((41, 10))), bordered[18:59, 40:50])


def test_an_odd_margin_is_rounded_to_even(apply):
    assert_array_equal(apply(T.CenterCrop((36, 47))), RGB[0:36, 2:49])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize(
    ("padding", "widths"),
    [(2, [(2, 2), (2, 2)]), ((1, 2), [(2, 2), (1, 1)]), ((1, 2, 3, 4), [(2, 4), (1, 3)])],
)
def test_padding_is_left_top_right_bottom(apply, mode, padding, widths):
    assert_array_equal(apply(F.pad, padding, 0, mode), np.pad(RGB, [*widths, (0, 0)], mode))


def test_the_fill_is_one_value_or_one_for_each_channel(apply):
    assert apply(F.pad, 1, 7)[0, 0].tolist() == [7, 7, 7]
    assert apply(F.pad, 1, (7, 8, 9))[0, 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize("mode", ["1", "L", "P", "CMYK", "RGBA", "F"])
def test_padding_keeps_the_mode_and_colours_of_a_pil_image(mode):
    image = Image.fromarray(RGB).convert(mode)
    padded = F.pad(image, 1, padding_mode="edge")
    assert padded.mode == mode
    assert_array_equal(np.asarray(padded.convert("RGB"))[1:-1, 1:-1], image.convert("RGB"))


def test_flips_mirror_the_image(apply):
    assert_array_equal(apply(T.RandomHorizontalFlip(1)), RGB[:, ::-1])
    assert_array_equal(apply(T.RandomVerticalFlip(1)), RGB[::-1])
    assert_array_equal(apply(T.RandomVerticalFlip(0)), RGB)


def test_flips_happen_with_their_probability():
    sampan.seed(0)
    flip = T.RandomHorizontalFlip(0.2)
    assert 160 < sum(flip(np.array([[0, 1]]))[0, 0] for _ in range(1000)) < 240


def test_the_seed_fixes_random_transforms_for_every_kind(apply):
    chain = T.Compose([T.RandomCrop(30, 4), T.RandomResizedCrop(8), T.RandomHorizontalFlip()])
    sampan.seed(5)
    first, second = chain(RGB), chain(RGB)
    sampan.seed(5)
    assert_array_equal([apply(chain), apply(chain)], [first, second])
    assert (first != second).any()


def test_random_crop_reaches_every_place():
    sampan.seed(0)
    corners = {tuple(T.RandomCrop((2, 3))(coordinates(4, 4))[0, 0]) for _ in range(100)}
    assert corners == {(top, left) for top in range(3) for left in range(2)}


def test_random_crop_pads_a_small_image_if_allowed(apply):
    result = apply(T.RandomCrop((40, 50), pad_if_needed=True))
    assert result.shape == (40, 50, 3)
    assert result.sum() == RGB.sum()


def test_random_resized_crop_keeps_to_its_scale_and_ratio():
    sampan.seed(0)
    transform = T.RandomResizedCrop((100, 120), (0.2, 0.4), (1, 2), "nearest")
    results = np.array([transform(coordinates(100, 120)) for _ in range(100)])
    heights, widths = (results[:, -1, -1] - results[:, 0, 0] + 1).T
    shares, ratios = heights * widths / 12000, widths / heights
    assert_allclose([shares.min(), shares.max()], [0.2, 0.4], atol=0.02)
    assert_allclose([ratios.min(), ratios.max()], [1, 2], atol=0.1)


def test_random_resized_crop_takes_the_middle_when_nothing_fits():
    result = T.RandomResizedCrop((3, 4), (0.9, 1), interpolation="nearest")(coordinates(3, 100))
    assert_array_equal(result, coordinates(3, 100)[:, 48:52])


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_file_shrinks_to_pillows_pixels_however_it_is_read(tmp_path, as_each_kind, name, suffix):
    path = tmp_path / f"photo.{suffix}"
    Image.fromarray(RGB).resize((400, 300)).save(path)
    with Image.open(path) as opened:
        reference = opened.resize((85, 64), Image.Resampling[name.upper()])
    pixels = sampan.vision.read_image(path)
    assert_array_equal(as_each_kind(pixels, T.Resize(64, name)), reference)


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_a_float_tensor_shrinks_as_pillows_floats_do_and_is_not_clipped(name):
    tensor = F.to_tensor(np.uint8(RGB > 127).repeat(8, 0).repeat(8, 1) * 255)
    kernel = Image.Resampling[name.upper()]
    reference = [Image.fromarray(plane).resize((86, 64), kernel) for plane in tensor.numpy()]
    assert_allclose(F.resize(tensor, 64, name).numpy(), np.array(reference), atol=1e-5, rtol=0)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "F"])
def test_a_pil_image_of_any_mode_is_resized_as_pillow_does(mode):
    alpha = RGB[::-1, :, :1]
    image = Image.fromarray(np.dstack([RGB, alpha])).convert(mode)
    result, reference = T.Resize((20, 21))(image), image.resize((21, 20), Image.BILINEAR)
    assert (result.mode, result.getpalette()) == (mode, reference.getpalette())
    assert_allclose(np.float64(result), np.float64(reference), atol=1e-3, rtol=0)


def test_the_fill_may_name_a_colour(apply):
    assert apply(T.Pad(1, "orange"))[0, 0].tolist() == [255, 165, 0]


def test_a_bilevel_image_and_a_bfloat16_tensor_keep_their_types():
    assert np.asarray(F.pad(Image.new("1", (1, 1)), (1, 0), 1)).tolist() == [[True, False, True]]
    assert F.hflip(sampan.ones([3, 2, 2]).astype("bfloat16")).dtype == sampan.bfloat16


def test_flip_takes_opencvs_codes(apply):
    for code, axes in [(1, 1), (0, 0), (-1, (0, 1))]:
        assert_array_equal(apply(F.flip, code), np.flip(RGB, axes))


def test_center_crop_resize_leaves_out_its_padding(apply):
    reference = Image.fromarray(RGB[4:33, 11:40]).resize((16, 16), Image.BILINEAR)
    assert_array_equal(apply(T.CenterCropResize(16, 4)), reference)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: T.Resize(0), ValueError, "at least 1, but got 0"),
        (lambda: T.Resize(0.5), TypeError, "integer size"),
        (lambda: T.CenterCrop((3, 8, 8)), TypeError, r"\(height, width\), but got \(3, 8, 8\)"),
        (lambda: T.Resize(224, 224), ValueError, "interpolation in .*but got 224"),
        (lambda: F.resize(RGB > 0, 4), TypeError, "only 'nearest'"),
        (lambda: F.resize(RGB[:0], 4), ValueError, "0 x 50"),
        (lambda: F.hflip(sampan.ones([4, 4])), ValueError, r"\[C, H, W\].*\[4, 4\]"),
        (lambda: T.Resize(10**30), ValueError, "limit of 2"),
        (lambda: T.Resize(10**6)(RGB), ValueError, "1000000 x 1351351, past the limit"),
        (lambda: F.pad(RGB, 10**6, 0, "edge"), ValueError, "past the limit"),
        (lambda: F.crop(RGB, 0, 0, 10**6, 10**6), ValueError, "past the limit"),
        (lambda: F.pad(RGB, 1, -1), ValueError, "fill -1 is outside the range"),
        (lambda: F.hflip(np.array([[2**60 + 1]])), ValueError, "limit of 2"),
        (lambda: F.hflip(RGB * 1j), TypeError, "cannot hold complex"),
        (lambda: F.pad(RGB, -1), ValueError, "none negative"),
        (lambda: F.pad(RGB, 1, (1, 2)), ValueError, "fill for 3 channels"),
        (lambda: T.RandomCrop(4, padding_mode="wrap"), ValueError, "but got 'wrap'"),
        (lambda: T.RandomCrop(40)(RGB), ValueError, "at least 40 x 40, but got 37 x 50"),
        (lambda: T.RandomResizedCrop(4, scale=(1, 0.5)), ValueError, "scale"),
        (lambda: T.RandomResizedCrop(4, ratio=(0, 1)), ValueError, "ratio"),
        (lambda: T.RandomHorizontalFlip(50), ValueError, "from 0 to 1, but got 50"),
    ],
)
def test_bad_input_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action()
