"""Mirroring."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from sampan.io.randomness import transform_generator
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.kinds import SameImage, check_image, map_rows_first


def hflip(img: SameImage) -> SameImage:
    """Swap left and right."""
    check_image("hflip", img)
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return map_rows_first(img, lambda pixels: pixels[:, ::-1].copy())


def vflip(img: SameImage) -> SameImage:
    """Swap top and bottom."""
    check_image("vflip", img)
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return map_rows_first(img, lambda pixels: pixels[::-1].copy())


class _RandomFlip(BaseTransform):
    def __init__(self, prob: float = 0.5, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        if not 0 <= prob <= 1:
            raise ValueError(
                f"{type(self).__name__}: expected a prob from 0 to 1, but got {prob!r}"
            )
        self.prob = prob

    def _get_params(self, inputs: tuple[Any, ...]) -> bool:
        return transform_generator().random() < self.prob


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right with probability `prob`."""

    def _apply_image(self, image: Any) -> Any:
        return hflip(image) if self.params else image


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom with probability `prob`."""

    def _apply_image(self, image: Any) -> Any:
        return vflip(image) if self.params else image
