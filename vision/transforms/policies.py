"""Augmentation policies that need no search."""

from dataclasses import dataclass, field

from sampan._engine import Step
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import run_step
from sampan.vision.transforms.colour import as_colours
from sampan.vision.transforms.geometric import Geometric
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import Fill
from sampan.vision.transforms.warping import checked_sampling

_MOST_OPERATIONS = 100
_MOST_BINS = 10_000


class _Policy(Geometric):
    num_magnitude_bins: int
    fill: Fill
    mask_fill: Fill

    def _strength(self, bins: int) -> tuple[int, int | None]:
        """How many operations to draw, and their magnitude unless it is random."""
        return 1, None

    def _make_steps(self) -> dict[str, Step]:
        name = self._name
        bins = settings.checked_count(
            name, "num_magnitude_bins", self.num_magnitude_bins, 2, _MOST_BINS
        )
        count, magnitude = self._strength(bins)
        for_image = checked_sampling(name, self._interpolation, self.fill)
        for_mask = checked_sampling(name, "nearest", self.mask_fill)
        return {
            "image": Step.augment(count, magnitude, bins, False, *for_image),
            "mask": Step.augment(count, magnitude, bins, True, *for_mask),
        }

    def _apply_image(self, image: SameImage) -> SameImage:
        return run_step(self._name, self._steps["image"], as_colours(image), self._draws())


@dataclass(eq=False)
class RandAugment(_Policy):
    """Applies `num_ops` random operations, each at `magnitude` on a scale of `num_magnitude_bins`.

    The operations are nothing, shearing or moving along x or y, rotating, brightness, saturation,
    contrast, sharpness, posterizing, solarizing, stretching the contrast, and equalizing.
    """

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: str = "nearest"
    fill: Fill = 0
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)

    def _strength(self, bins: int) -> tuple[int, int | None]:
        return (
            settings.checked_count(self._name, "num_ops", self.num_ops, 0, _MOST_OPERATIONS),
            settings.checked_count(self._name, "a magnitude", self.magnitude, 0, bins - 1),
        )


@dataclass(eq=False)
class TrivialAugment(_Policy):
    """Applies one of `RandAugment`'s operations at a random magnitude, from the 'wide' ranges."""

    num_magnitude_bins: int = 31
    interpolation: str = "nearest"
    fill: Fill = 0
    keys: Keys = None
    mask_fill: Fill = field(default=0, kw_only=True)
