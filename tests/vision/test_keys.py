"""Masks, boxes and points follow their image."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import sampan
from sampan.vision import transforms as T

KEYS = ("image", "mask", "boxes", "coords")
BOX = [[34, 22, 52, 36]]
MASK = np.zeros((60, 80), np.int64)
MASK[22:36, 34:52] = 2**40 + 1
IMAGE = np.dstack([np.uint8(MASK > 0) * 255] * 3)
MOVES = [
    functools.partial(T.Resize, (90, 70)),
    functools.partial(T.CenterCrop, (70, 20)),
    functools.partial(T.CenterCropResize, 64),
    functools.partial(T.Pad, (1, 2, 3, 4)),
    functools.partial(T.RandomCrop, (70, 60), 3, True),
    functools.partial(T.RandomResizedCrop, 64, (0.5, 1)),
    T.RandomHorizontalFlip,
    T.RandomVerticalFlip,
    functools.partial(T.RandomRotation, 180, "bilinear", True),
    functools.partial(T.RandomAffine, 40, (0.1, 0.1), (0.9, 1.3), (-9, 9, -9, 9)),
    functools.partial(T.RandomPerspective, 1, 0.3),
]


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


@pytest.mark.parametrize("make", [*MOVES, functools.partial(T.RandAugment, 3, 7)])
def test_boxes_and_points_stay_on_the_mask(make):
    sampan.seed(0)
    for _ in range(20):
        image, mask, boxes, (x, y) = make(keys=KEYS)((IMAGE, MASK, BOX, [43, 29]))
        assert (mask.shape, mask.dtype) == (image.shape[:2], np.int64)
        assert set(np.unique(mask)) == {0, 2**40 + 1}
        # The tip of a turned corner can miss every pixel's centre.
        assert_allclose(boxes, extent(mask), atol=1.6)
        assert mask[int(y), int(x)]


@pytest.mark.parametrize("make", MOVES)
def test_the_mask_stays_on_the_image(make):
    sampan.seed(0)
    for _ in range(10):
        image, mask = make(keys=KEYS)((IMAGE, MASK))
        assert image[mask > 0].min() > 50
        assert image[mask == 0].max() < 205


@pytest.mark.parametrize("make", MOVES)
def test_each_kind_of_mask_gets_the_same_labels(make):
    labels = np.random.default_rng(0).integers(21, size=MASK.shape, dtype=np.uint8)
    palette = Image.fromarray(labels)
    palette.putpalette(range(63))
    masks = labels, palette, sampan.to_tensor(labels.astype(np.int64)), labels > 9
    _, array, picture, tensor, flags = make(keys=("image", *["mask"] * 4))((IMAGE, *masks))
    assert (picture.mode, picture.getpalette()) == ("P", list(range(63)))
    assert_array_equal(picture, array)
    assert_array_equal(tensor.numpy(), array.astype(np.int64), strict=True)
    assert_array_equal(flags, array > 9, strict=True)


@pytest.mark.parametrize(
    "make", [make for make in MOVES if hasattr(make(), "mask_fill")] + [T.TrivialAugment]
)
def test_a_mask_has_a_fill_of_its_own(make):
    sampan.seed(0)
    transform = make(keys=KEYS, mask_fill=-100)
    masks = [transform((IMAGE, np.ones_like(MASK)))[1].ravel() for _ in range(20)]
    assert np.unique(np.concatenate(masks)).tolist() == [-100, 1]


def test_boxes_are_clipped_and_keep_their_rows_but_points_may_leave():
    boxes = sampan.to_tensor([[0, 0, 5, 5], [30, 10, 45, 29]])
    _, _, boxes, coords = T.CenterCrop(20, KEYS)((IMAGE, MASK, boxes, np.float64([[0, 0]])))
    assert_array_equal(boxes.numpy(), np.float32([[0, 0, 0, 0], [0, 0, 15, 9]]), strict=True)
    assert_array_equal(coords, np.float64([[-30, -20]]), strict=True)


def test_an_image_may_have_no_boxes():
    assert T.RandomRotation(9, keys=("boxes", "image"))(([], IMAGE))[0].shape == (0, 4)


@pytest.mark.parametrize(
    "kind", [T.ColorJitter, T.Grayscale, T.GaussianNoise, T.RandomErasing, T.Transpose]
)
def test_other_transforms_leave_all_but_the_image_alone(kind):
    _, mask, boxes, coords = kind(keys=KEYS)((IMAGE, MASK, BOX, BOX))
    assert (mask is MASK, boxes is BOX, coords is BOX) == (True, True, True)


def test_to_tensor_does_not_scale_a_mask():
    _, mask = T.ToTensor(keys=KEYS)((IMAGE, Image.fromarray(IMAGE[..., 0])))
    assert_array_equal(mask.numpy(), IMAGE[..., 0].astype(np.int64), strict=True)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ((IMAGE, MASK[1:]), r"one height and width, but got \[\(60, 80\), \(59, 80\)\]"),
        ((IMAGE, MASK, [[1, 2, 3, 4, 5]]), r"rows of \(left, top, right, bottom\)"),
        ((IMAGE, MASK, [[30, 20, 5, 5]]), "ends before it starts"),
        ((IMAGE, MASK, BOX, [1, 2, 3]), r"rows of \(x, y\)"),
    ],
)
def test_items_that_do_not_fit_are_refused(items, message):
    with pytest.raises(ValueError, match=message):
        T.RandomCrop(9, keys=KEYS)(items)
