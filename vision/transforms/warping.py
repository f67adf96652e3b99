"""Rotations, and affine and perspective warps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sampan._engine import Filter, Step
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.geometric import Geometric, filter_for, move_pixels
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import Fill, Span

Point = Sequence[float]


def checked_sampling(owner: str, interpolation: str, fill: Fill) -> tuple[Filter, list[float]]:
    """The last two arguments of a step that warps."""
    kernel = settings.checked_filter(owner, interpolation, ("nearest", "bilinear", "bicubic"))
    return kernel, settings.checked_fill(owner, fill)


def _checked_center(owner: str, center: Point | None) -> Point | None:
    return None if center is None else settings.checked_numbers(owner, "the center", center, (2,))


def rotate(
    img: SameImage,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Point | None = None,
    fill: Fill = 0,
) -> SameImage:
    """Turn `angle` degrees anticlockwise about `center` (x, y), by default the middle.

    `expand` enlarges the result to hold the whole of an image that is turned about its middle.
    """
    angle = settings.checked_number("rotate", "the angle", angle)
    interpolation = filter_for(img, interpolation)
    step = Step.random_rotation(
        (angle, angle),
        bool(expand),
        _checked_center("rotate", center),
        *checked_sampling("rotate", interpolation, fill),
    )
    return move_pixels("rotate", step, img, interpolation)


def affine(
    img: SameImage,
    angle: float,
    translate: Point,
    scale: float,
    shear: Span,
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Point | None = None,
) -> SameImage:
    """Scale, shear and turn clockwise about `center`, and then move by `translate` (x, y) pixels.

    `shear` is in degrees, along x or along (x, y).
    """
    shears = settings.checked_numbers("affine", "the shear", shear, (), (1,), (2,))
    interpolation = filter_for(img, interpolation)
    step = Step.affine(
        settings.checked_number("affine", "the angle", angle),
        settings.checked_numbers("affine", "translate", translate, (2,)),
        settings.checked_number("affine", "a scale", scale, 1e-6, 1e6),
        (shears[0], shears[-1]) if isinstance(shears, list) else (shears, 0),
        _checked_center("affine", center),
        *checked_sampling("affine", interpolation, fill),
    )
    return move_pixels("affine", step, img, interpolation)


def perspective(
    img: SameImage,
    startpoints: Sequence[Point],
    endpoints: Sequence[Point],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> SameImage:
    """Warp so that the four `startpoints` (x, y) land on the four `endpoints`."""
    interpolation = filter_for(img, interpolation)
    step = Step.perspective(
        settings.checked_numbers("perspective", "startpoints", startpoints, (4, 2)),
        settings.checked_numbers("perspective", "endpoints", endpoints, (4, 2)),
        *checked_sampling("perspective", interpolation, fill),
    )
    return move_pixels("perspective", step, img, interpolation)


@dataclass(eq=False)
class RandomRotation(Geometric):
    """`rotate` by a random angle within `degrees` of 0, or in (low, high)."""

    degrees: Span
    interpolation: str = "nearest"
    expand: bool = False
    center: Point | None = None
    fill: Fill = 0
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.random_rotation(
            settings.checked_span(self._name, "degrees", self.degrees),
            bool(self.expand),
            _checked_center(self._name, self.center),
            *checked_sampling(self._name, interpolation, fill),
        )


@dataclass(eq=False)
class RandomAffine(Geometric):
    """`affine` with random arguments.

    `degrees` and `shear` are a reach to either side of 0, or (low, high); four numbers in `shear`
    are the ranges for x and y. `translate` is the longest move, as shares of the width and the
    height, and `scale` is (low, high).
    """

    degrees: Span
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Span | None = None
    interpolation: str = "nearest"
    fill: Fill = 0
    center: Point | None = None
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        name = self._name
        reach = (0, 0) if self.translate is None else self.translate
        shares = settings.checked_numbers(name, "translate", reach, (2,))
        shear: Any = 0 if self.shear is None else self.shear
        shears = (shear[:2], shear[2:]) if np.size(shear) == 4 else (shear, 0)
        return Step.random_affine(
            settings.checked_span(name, "degrees", self.degrees),
            [settings.checked_number(name, "translate", share, 0, 1) for share in shares],
            settings.checked_ratio(name, "a scale", (1, 1) if self.scale is None else self.scale),
            [settings.checked_span(name, "shear", span) for span in shears],
            _checked_center(name, self.center),
            *checked_sampling(name, interpolation, fill),
        )


@dataclass(eq=False)
class RandomPerspective(Geometric):
    """With probability `prob`, moves each corner up to `distortion_scale` of the way inwards."""

    prob: float = 0.5
    distortion_scale: float = 0.5
    interpolation: str = "nearest"
    fill: Fill = 0
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.random_perspective(
            settings.checked_number(self._name, "a prob", self.prob, 0, 1),
            settings.checked_number(self._name, "a distortion_scale", self.distortion_scale, 0, 1),
            *checked_sampling(self._name, interpolation, fill),
        )
