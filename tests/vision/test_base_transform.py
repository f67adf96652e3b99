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


def test_compose_applies_transforms_and_functions_in_order():
    assert T.Compose([Shift(), lambda value: value * 2, str])(50) == "110"


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: T.Resize(4, keys=("image", "boxes")), NotImplementedError, "_apply_boxes"),
        (lambda: T.Resize(4, keys="image"), TypeError, "keys such as"),
        (lambda: T.BaseTransform()(IMAGE), NotImplementedError, "_apply_image"),
        (lambda: T.Compose(T.ToTensor()), TypeError, "list of transforms"),
        (lambda: T.Compose([T.Resize(4), T.ToTensor]), TypeError, "item 1 is <class"),
    ],
)
def test_bad_input_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action()
