"""Resizing, with Pillow's antialiased filters for every kind of image."""

from dataclasses import dataclass

import numpy as np

from sampan._engine import Step
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.geometric import Geometric, filter_for, move_pixels
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import Fill, Size


def _resizing(owner: str, size: Size, interpolation: str) -> Step:
    sides = settings.checked_size(owner, size)
    kernel = settings.checked_filter(owner, interpolation)
    if np.ndim(size) == 0:
        return Step.resize_short_side(sides[0], kernel)
    return Step.resize(sides, kernel)


def resize(img: SameImage, size: Size, interpolation: str = "bilinear") -> SameImage:
    """Resize to (height, width), or, for one number, so that the short side has that length."""
    interpolation = filter_for(img, interpolation)
    return move_pixels("resize", _resizing("resize", size, interpolation), img, interpolation)


@dataclass(eq=False)
class Resize(Geometric):
    """Resizes to (height, width), or, for one number, so that the short side has that length."""

    size: Size
    interpolation: str = "bilinear"
    keys: Keys = None

    _is_scale_free = True

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return _resizing(self._name, self.size, interpolation)
