"""How a transform that moves pixels also moves masks, boxes and points."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import sampan
from sampan._engine import Step
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms.builtin import NO_DRAWS, Builtin, Draws, run_step
from sampan.vision.transforms.kinds import SameImage, size_of
from sampan.vision.transforms.settings import Fill

_PREMULTIPLIED = {"RGBA": "RGBa", "LA": "La"}


def filter_for(image: object, interpolation: str) -> str:
    """`interpolation`, unless the pixels are indices, which cannot be blended."""
    is_indexed = isinstance(image, Image.Image) and image.mode in ("1", "P", "PA")
    return "nearest" if is_indexed else interpolation


def move_pixels(
    owner: str, step: Step, image: SameImage, interpolation: str, draws: Draws = NO_DRAWS
) -> SameImage:
    """Apply a step that was made for `interpolation`."""
    if interpolation != "nearest":
        if isinstance(image, Image.Image):
            if image.mode in _PREMULTIPLIED:
                # As in Pillow, so that transparent pixels lend no colour.
                moved = run_step(owner, step, image.convert(_PREMULTIPLIED[image.mode]), draws)
                return moved.convert(image.mode)
        elif getattr(image, "dtype", None) in (np.dtype(bool), sampan.bool):
            raise TypeError(f"{owner}: only 'nearest' can interpolate bool pixels")
    return run_step(owner, step, image, draws)


def _with_channels(mask: Any) -> Any:
    return mask[None] if isinstance(mask, Tensor) and len(mask.shape) == 2 else mask


class Geometric(Builtin):
    """A transform whose step also says where points go."""

    moves_pixels: ClassVar[bool] = True
    # Whether an image and a mask of different sizes stay in register.
    _is_scale_free: ClassVar[bool] = False

    def _make_step(self, interpolation: str, fill: Fill) -> Step:
        raise NotImplementedError

    @property
    def _interpolation(self) -> str:
        return getattr(self, "interpolation", "nearest")

    def _make_steps(self) -> dict[str, Step]:
        fill = getattr(self, "fill", 0)
        return {
            "image": self._make_step(self._interpolation, fill),
            "indices": self._make_step("nearest", fill),
            "mask": self._make_step("nearest", getattr(self, "mask_fill", 0)),
        }

    def _shared_size(self, items: tuple[Any, ...]) -> tuple[int, int] | None:
        named = list(zip(self.keys, items, strict=False))
        sizes = [size_of(self._name, item) for key, item in named if key == "image"]
        sizes += [size_of(self._name, _with_channels(item)) for key, item in named if key == "mask"]
        if len(set(sizes)) > 1 and not self._is_scale_free:
            raise ValueError(
                f"{self._name}: expected images and masks of one height and width, but got {sizes}"
            )
        return sizes[0] if sizes else None

    def _apply_image(self, image: Any) -> Any:
        interpolation = filter_for(image, self._interpolation)
        step = self._steps["image" if interpolation == self._interpolation else "indices"]
        return move_pixels(self._name, step, image, interpolation, self._draws())

    def _apply_mask(self, mask: Any) -> Any:
        planes = _with_channels(mask)
        moved = run_step(self._name, self._steps["mask"], planes, self._draws())
        return moved if planes is mask else moved[0]

    def _apply_coords(self, coords: Any) -> Any:
        points, _ = self._moved(self._rows(coords, "coords", ("x", "y")))
        return _like(coords, points)

    def _apply_boxes(self, boxes: Any) -> Any:
        rows = self._rows(boxes, "boxes", ("left", "top", "right", "bottom"))
        if (rows[..., 2:] < rows[..., :2]).any():
            raise ValueError(
                f"{self._name}: expected boxes as (left, top, right, bottom), but one ends before "
                "it starts; convert (x, y, width, height) first"
            )
        corners, limits = self._moved(rows[..., [[0, 1], [2, 1], [2, 3], [0, 3]]])
        corners = corners.clip(0, limits)
        return _like(boxes, np.concatenate([corners.min(-2), corners.max(-2)], -1))

    def _rows(self, item: Any, key: str, columns: tuple[str, ...]) -> NDArray[np.float64]:
        rows = np.asarray(item, np.float64)
        if rows.shape == (0,):
            return rows.reshape(0, len(columns))
        if rows.shape[-1:] != (len(columns),):
            raise ValueError(
                f"{self._name}: expected {key} as rows of ({', '.join(columns)}), "
                f"but got the shape {list(rows.shape)}"
            )
        return rows

    def _moved(self, points: NDArray[np.float64]) -> tuple[NDArray[np.float64], tuple[int, int]]:
        """Where the points go, and the width and height of the image that they are then on."""
        call = self._current_call()
        if call is None or call.size is None:
            raise ValueError(f"{self._name}: boxes and coords need an image or a mask beside them")
        numbers, height, width = self._steps["mask"].place(*call.size, call.draws)
        matrix = np.reshape(numbers, (3, 3))
        moved = points @ matrix[:, :2].T + matrix[:, 2]
        return moved[..., :2] / moved[..., 2:], (width, height)


def _like(given: Any, values: NDArray[np.float64]) -> Any:
    is_double = getattr(given, "dtype", None) in (np.dtype(np.float64), sampan.float64)
    result = values if is_double else values.astype(np.float32)
    return as_tensor(result) if isinstance(given, Tensor) else result
