"""Erasing and noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from sampan._engine import Step
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import Builtin
from sampan.vision.transforms.colour import Colouring
from sampan.vision.transforms.kinds import SameImage, picture_like, pixels_of
from sampan.vision.transforms.settings import LONGEST_SIDE, Fill


def _overwritten(image: Any, result: Any) -> Any:
    """`image`, now holding `result`; or `result`, for an image that cannot be written to."""
    if isinstance(image, Tensor):
        image.set_value(result)
    elif isinstance(image, np.ndarray) and image.flags.writeable:
        image[...] = result
    else:
        return result
    return image


def erase(
    img: SameImage, i: int, j: int, h: int, w: int, v: ArrayLike | Tensor, inplace: bool = False
) -> SameImage:
    """Set `h` rows from `i` and `w` columns from `j` to `v`, which is in the image's layout.

    `inplace` changes an array or a tensor itself, but never a PIL image.
    """
    for name, value in zip("ijhw", (i, j, h, w), strict=True):
        settings.checked_count("erase", name, value, 0, LONGEST_SIDE)
    pixels = pixels_of("erase", img).copy()
    rows, columns = slice(i, i + h), slice(j, j + w)
    region = pixels[..., rows, columns] if isinstance(img, Tensor) else pixels[rows, columns]
    try:
        region[...] = v
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"erase: v does not fit a {region.dtype} region of shape {list(region.shape)}: {error}"
        ) from None
    if isinstance(img, Image.Image):
        return picture_like(img, pixels)
    result: Any = as_tensor(pixels) if isinstance(img, Tensor) else pixels
    erased: SameImage = _overwritten(img, result) if inplace else result
    return erased


@dataclass(eq=False)
class RandomErasing(Builtin):
    """With probability `prob`, sets a random region to `value`, or to noise for 'random'.

    The region's share of the area is uniform in `scale`, and its height over its width is
    log-uniform in `ratio`. Noise is standard normal for floats, and uniform for integers.
    """

    prob: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Fill = 0
    inplace: bool = False
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        if isinstance(self.value, str):
            settings.checked_name(self._name, "numbers or a value", self.value, ("random",))
        step = Step.random_erasing(
            settings.checked_number(self._name, "a prob", self.prob, 0, 1),
            settings.checked_range(self._name, "a scale", self.scale, 0, 1),
            settings.checked_ratio(self._name, "a ratio", self.ratio),
            None if self.value == "random" else settings.checked_fill(self._name, self.value),
        )
        return {"image": step}

    def _apply_image(self, image: Any) -> Any:
        result = super()._apply_image(image)
        return _overwritten(image, result) if self.inplace else result


@dataclass(eq=False)
class GaussianNoise(Colouring):
    """Adds normal noise to each value, and clips. `mean` and `std` are shares of white."""

    mean: float = 0.0
    std: float = 1.0
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        step = Step.gaussian_noise(
            settings.checked_number(self._name, "a mean", self.mean, -1e6, 1e6),
            settings.checked_number(self._name, "a std", self.std, 0, 1e6),
        )
        return {"image": step}
