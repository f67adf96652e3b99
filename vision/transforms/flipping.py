"""Mirroring."""

from dataclasses import dataclass
from typing import ClassVar

from sampan._engine import Step
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import run_step
from sampan.vision.transforms.geometric import Geometric
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import Fill


def hflip(img: SameImage) -> SameImage:
    """Swap left and right."""
    return run_step("hflip", Step.flip(True, None), img)


def vflip(img: SameImage) -> SameImage:
    """Swap top and bottom."""
    return run_step("vflip", Step.flip(False, None), img)


def flip(image: SameImage, code: int) -> SameImage:
    """Swap left and right for the code 1, top and bottom for 0, and both for -1."""
    code = settings.checked_count("flip", "a code", code, -1, 1)
    if code != 0:
        image = hflip(image)
    return image if code == 1 else vflip(image)


@dataclass(eq=False)
class _RandomFlip(Geometric):
    prob: float = 0.5
    keys: Keys = None

    _is_horizontal: ClassVar[bool]
    _is_scale_free = True

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        prob = settings.checked_number(self._name, "a prob", self.prob, 0, 1)
        return Step.flip(self._is_horizontal, prob)


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right with probability `prob`."""

    _is_horizontal = True


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom with probability `prob`."""

    _is_horizontal = False
