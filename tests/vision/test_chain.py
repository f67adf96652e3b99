"""A chain's C++ steps, and a copy of it in another process, give the bits of the Python call."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import sampan
from sampan.io.randomness import Randomness
from sampan.vision import transforms as T
from sampan.vision.transforms.chain import native_chain

RGB = np.random.default_rng(0).integers(256, size=(21, 26, 3), dtype=np.uint8)
INPUTS = [("pil", 3), ("pil", 1), ("array", 3), ("array", 1)]
PIXEL_TRANSFORMS = [
    T.Resize(15, "bicubic"),
    T.CenterCrop((30, 9)),
    T.CenterCropResize(12, 4),
    T.Pad(2, padding_mode="reflect"),
    T.RandomCrop(16, 4, True, 1),
    T.RandomResizedCrop(14),
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(),
    T.RandomRotation(40, "bilinear", True),
    T.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), 9, "bicubic"),
    T.RandomPerspective(0.9),
    T.RandomErasing(0.9, value="random"),
    T.GaussianNoise(0, 0.1),
    T.BrightnessTransform(0.4),
    T.ContrastTransform(0.4),
    T.SaturationTransform(0.4),
    T.HueTransform(0.2),
    T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    T.Grayscale(),
    T.Grayscale(3),
    T.RandAugment(3),
    T.TrivialAugment(),
]
CONVERSIONS = [
    T.ToTensor(),
    T.ToTensor("HWC"),
    T.Transpose(),
    T.Transpose((1, 0, 2)),
    T.Permute(to_rgb=True),
    T.Permute("HWC"),
    T.Normalize([0.3], [0.7]),
    T.Normalize([0.3], [0.7], "HWC", to_rgb=True),
    T.Normalize([0.1, 0.2, 0.3], 0.7),
    T.Normalize([0.1, 0.2, 0.3], 0.7, to_rgb=True),
    T.Normalize(0.1, [0.7, 0.8, 0.9], "HWC"),
]


def name_of(transform):
    return type(transform).__name__


def image_of(kind, channels):
    pixels = RGB if channels == 3 else RGB[..., 0]
    return Image.fromarray(pixels) if kind == "pil" else pixels.astype(np.float32)


def called(transform, image, position=0):
    with Randomness(7) as randomness:
        randomness.move_to(position)
        return transform(image)


def assert_steps_agree(transform, kind, channels, position=0):
    steps, channels_first = native_chain(transform, kind, channels)
    image, calls = image_of(kind, channels), itertools.count()
    pixels = np.atleast_3d(image)
    for step in steps:
        pixels = step.run(pixels, (7, position, next(calls) if step.is_random else 0))
    pixels = pixels.transpose(2, 0, 1) if channels_first else pixels
    expected = np.asarray(called(transform, image, position))
    assert_array_equal(pixels, expected, repr(transform), strict=True)


def test_the_cases_cover_every_transform():
    classes = {value for value in vars(T).values() if isinstance(value, type)}
    others = {T.BaseTransform, T.Compose, T.BatchCompose, T.MixUp, T.CutMix}
    assert set(map(type, PIXEL_TRANSFORMS + CONVERSIONS)) == classes - others


@pytest.mark.parametrize(("kind", "channels"), INPUTS)
@pytest.mark.parametrize("transform", PIXEL_TRANSFORMS, ids=name_of)
def test_steps_give_the_bits_of_the_call(transform, kind, channels):
    before = T.Compose([T.RandomCrop(20), transform, T.ToTensor(), T.Normalize(0.4, 0.3)])
    after = T.Compose([T.ToTensor(), T.Compose([transform, T.RandomHorizontalFlip()])])
    for chain, position in itertools.product([before, after], range(5)):
        assert_steps_agree(chain, kind, channels, position)


@pytest.mark.parametrize(("kind", "channels"), INPUTS)
def test_any_order_of_conversions_agrees_or_has_no_steps(kind, channels):
    native = 0
    for parts in itertools.product([*CONVERSIONS, T.Resize(9), T.Pad(1)], repeat=3):
        # Added afterwards, since the constructor refuses some of these orders.
        chain = T.Compose([])
        chain.transforms.extend(parts)
        if native_chain(chain, kind, channels) is not None:
            native += 1
            assert_steps_agree(chain, kind, channels)
    assert native > 200


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("transform", PIXEL_TRANSFORMS, ids=name_of)
def test_a_chain_gives_the_pil_image_that_its_parts_give(transform, channels):
    image, last = image_of("pil", channels), T.RandomCrop(8)
    expected = called(lambda image: last(transform(image)), image)
    for parts in ([transform, last], [transform, Image.Image.copy, last]):
        result = called(T.Compose(parts), image)
        assert (result.mode, result.tobytes()) == (expected.mode, expected.tobytes())


@pytest.mark.parametrize("transform", PIXEL_TRANSFORMS + CONVERSIONS[:8], ids=name_of)
def test_a_transform_pickles_by_value(transform):
    copy = pickle.loads(pickle.dumps(transform))
    assert repr(copy) == repr(transform)
    assert_array_equal(np.asarray(called(copy, RGB)), np.asarray(called(transform, RGB)))


def test_changed_settings_are_followed():
    resize, normalize = T.Resize([4, 5]), T.Normalize()
    chain = T.Compose([resize, T.ToTensor()])
    assert_steps_agree(chain, "pil", 3)
    resize.size, normalize.mean = (1, 1), 9
    chain.transforms.append(normalize)
    assert_steps_agree(chain, "pil", 3)
    assert chain(RGB).numpy().round(1).tolist() == [[[np.float32(-8.5)]]] * 3


def test_there_are_no_steps_where_the_users_code_would_run(monkeypatch):
    class Mine(T.ToTensor):
        pass

    patched = T.ToTensor()
    patched._apply_image = sampan.to_tensor
    for transform in (Mine(), patched, T.to_tensor, T.ToTensor(keys=("image", "mask"))):
        assert native_chain(T.Compose([transform]), "pil", 3) is None
    monkeypatch.setattr(T.ToTensor, "_apply_image", lambda self, image: image)
    assert native_chain(T.ToTensor(), "pil", 3) is None


def test_there_are_no_steps_for_a_pil_image_or_two_axes():
    assert native_chain(T.Resize(4), "pil", 3) is None
    assert native_chain(T.Resize(4), "array", 1) is None
    assert native_chain(None, "array", 3) == ([], False)
