"""Cropping and padding."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sampan._engine import Step
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import run_step
from sampan.vision.transforms.geometric import Geometric
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import LONGEST_SIDE, Fill, Padding, Size


def crop(img: SameImage, top: int, left: int, height: int, width: int) -> SameImage:
    """The region with that corner and size. Any part of it outside the image is 0."""
    step = Step.crop(
        settings.checked_count("crop", "top", top, -LONGEST_SIDE, LONGEST_SIDE),
        settings.checked_count("crop", "left", left, -LONGEST_SIDE, LONGEST_SIDE),
        settings.checked_size("crop", (height, width)),
    )
    return run_step("crop", step, img)


def center_crop(img: SameImage, output_size: Size) -> SameImage:
    """The middle of the image, bordered with 0 if the image is too small."""
    step = Step.center_crop(settings.checked_size("center_crop", output_size), [0])
    return run_step("center_crop", step, img)


def _padding(owner: str, padding: Padding, fill: Fill, padding_mode: str) -> Step:
    return Step.pad(
        settings.checked_margins(owner, padding),
        settings.checked_fill(owner, fill),
        settings.checked_border(owner, padding_mode),
    )


def pad(
    img: SameImage, padding: Padding, fill: Fill = 0, padding_mode: str = "constant"
) -> SameImage:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom).

    `padding_mode` is 'constant', 'edge', 'reflect' or 'symmetric', as in `np.pad`. The constant is
    `fill`: a number, one for each channel, or the name of a colour.
    """
    return run_step("pad", _padding("pad", padding, fill, padding_mode), img)


@dataclass(eq=False)
class Pad(Geometric):
    """Adds a border; see `pad`. That of a mask is `mask_fill`."""

    padding: Padding
    fill: Fill = 0
    padding_mode: str = "constant"
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return _padding(self._name, self.padding, fill, self.padding_mode)


@dataclass(eq=False)
class _Crop(Geometric):
    size: Size

    def __post_init__(self) -> None:
        self.size = self._sides
        super().__post_init__()

    @property
    def _sides(self) -> tuple[int, int]:
        return settings.checked_size(self._name, self.size)


@dataclass(eq=False)
class CenterCrop(_Crop):
    """Takes the middle of the image, bordered with 0 if the image is too small."""

    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.center_crop(self._sides, settings.checked_fill(self._name, fill))


@dataclass(eq=False)
class CenterCropResize(_Crop):
    """Resizes the central square, `size / (size + crop_padding)` of the short side, to `size`."""

    crop_padding: int = 32
    interpolation: str = "bilinear"
    keys: Keys = None

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.center_crop_resize(
            self._sides,
            settings.checked_count(self._name, "crop_padding", self.crop_padding, 0, LONGEST_SIDE),
            settings.checked_filter(self._name, interpolation),
        )


@dataclass(eq=False)
class RandomCrop(_Crop):
    """Takes a region of `size` at a random place, after any `padding` (see `pad`).

    An image that is too small is an error, unless `pad_if_needed` pads it further.
    """

    padding: Padding | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.random_crop(
            self._sides,
            settings.checked_margins(self._name, 0 if self.padding is None else self.padding),
            bool(self.pad_if_needed),
            settings.checked_fill(self._name, fill),
            settings.checked_border(self._name, self.padding_mode),
        )


@dataclass(eq=False)
class RandomResizedCrop(_Crop):
    """Takes a random region and resizes it to `size`.

    The region's share of the area is uniform in `scale`, and its width over its height is
    log-uniform in `ratio`. If ten draws do not fit, it is the largest central one that does.
    """

    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: str = "bilinear"
    keys: Keys = None

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        return Step.random_resized_crop(
            self._sides,
            settings.checked_range(self._name, "a scale", self.scale, 0),
            settings.checked_ratio(self._name, "a ratio", self.ratio),
            settings.checked_filter(self._name, interpolation),
        )
