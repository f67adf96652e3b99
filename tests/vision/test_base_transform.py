import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sampan
from sampan.vision import transforms as T

IMAGE = np.arange(400, dtype=np.uint8).reshape(20, 20) % 251


class Shift(T.BaseTransform):
    def _get_params(self, inputs):
        return inputs[self.keys.index("image")] // 10

    def _apply_image(self, image):
        return image + self.params

    def _apply_mask(self, mask):
        return mask - self.params


def test_keys_choose_a_method_for_each_item_and_the_rest_pass_through():
    assert Shift()(50) == 55
    assert Shift(keys=("mask", "image"))((100, 50, "label")) == (95, 55, "label")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(T.RandomCrop, [5]), (T.RandomResizedCrop, [5]), (T.RandomVerticalFlip, [])],
)
def test_images_of_one_call_share_the_random_choice(kind, arguments):
    sampan.seed(0)
    transform = kind(*arguments, keys=("image", "image"))
    for _ in range(10):
        np.testing.assert_array_equal(*transform((IMAGE, IMAGE)))


def test_a_subclass_of_a_built_in_may_add_keys_params_and_attributes():
    class Counted(T.RandomCrop):
        def __init__(self):
            self.seen = []
            super().__init__(5, keys=("image", "depth"))

        def _get_params(self, inputs):
            return len(inputs)

        def _apply_depth(self, depth):
            self.seen.append(self.params)
            return super()._apply_image(depth)

    sampan.seed(0)
    transform = Counted()
    image, depth = transform((IMAGE, IMAGE / 2))
    np.testing.assert_array_equal(image / 2, depth)
    assert (image.shape, transform.seen) == ((5, 5), [2])


def test_threads_that_share_a_transform_keep_their_own_choices():
    transform = T.RandomResizedCrop(99, interpolation="nearest", keys=("image", "mask"))
    image = np.tile(IMAGE, (10, 10))
    with ThreadPoolExecutor(4) as pool:
        for result, mask in pool.map(transform, [(image, image)] * 200):
            np.testing.assert_array_equal(result, mask)


def test_other_threads_run_while_a_large_image_is_transformed():
    transform, image = T.RandomRotation((9, 9), "bicubic"), np.tile(IMAGE, (20, 20))
    started, interval = threading.Event(), sys.getswitchinterval()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(started.wait)
        # Python now takes the GIL from no thread, so the other runs only if it is given up.
        sys.setswitchinterval(600)
        try:
            started.set()
            assert any(transform(image).size and other.done() for _ in range(2000))
        finally:
            sys.setswitchinterval(interval)


def test_a_chain_shows_its_settings():
    chain = T.Compose([T.Resize(4), T.Compose([T.HueTransform(0.1), T.hflip])])
    assert repr(chain).splitlines() == [
        "Compose([",
        "    Resize(size=4, interpolation='bilinear', keys=('image',)),",
        "    Compose([",
        "        HueTransform(value=0.1, keys=('image',)),",
        "        hflip,",
        "    ]),",
        "])",
    ]


def test_batch_compose_transforms_the_list_of_samples_and_stacks_it():
    images, labels = T.BatchCompose([lambda samples: samples[::-1]])([(IMAGE, 0), (IMAGE + 1, 1)])
    np.testing.assert_array_equal(images, [IMAGE + 1, IMAGE])
    assert labels.tolist() == [1, 0]


def test_compose_applies_transforms_and_functions_in_order():
    assert T.Compose([Shift(), lambda value: value * 2, str])(50) == "110"


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: T.Resize(4, keys=("image", "depth")), NotImplementedError, "_apply_depth"),
        (lambda: Shift(("image", "boxes"))((5, 6)), NotImplementedError, "_apply_boxes"),
        (lambda: T.Resize(4, keys="image"), TypeError, "keys such as"),
        (lambda: T.BaseTransform()(IMAGE), NotImplementedError, "_apply_image"),
        (lambda: T.Compose(T.ToTensor()), TypeError, "list of transforms"),
        (lambda: T.Compose([T.Resize(4), T.ToTensor]), TypeError, "item 1 is <class"),
    ],
)
def test_bad_input_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action()
