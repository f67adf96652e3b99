"""Chains of transforms, and the C++ steps that do the same without Python."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from sampan._engine import Transform
from sampan.io import default_collate_fn
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.builtin import Form, is_plain
from sampan.vision.transforms.conversion import Conversion, Normalize, Transpose
from sampan.vision.transforms.kinds import picture_like
from sampan.vision.transforms.mixing import Mixing


def _check_order(transforms: list[Any]) -> None:
    """Refuse the two ways in which a geometric step would quietly do the wrong thing."""
    keys = {key for step in transforms if isinstance(step, BaseTransform) for key in step.keys}
    is_channels_first = False
    for position, step in enumerate(transforms):
        if getattr(step, "moves_pixels", False):
            name = type(step).__name__
            if left := keys.intersection(("mask", "boxes", "coords")).difference(step.keys):
                raise ValueError(
                    f"Compose: {name} would move the image without its {min(left)}; "
                    "give it the same keys"
                )
            if is_channels_first:
                raise ValueError(
                    f"Compose: {name} would take the channels for rows; put it before Transpose"
                )
        elif type(step) is Transpose:
            is_first_change = all(
                is_plain(earlier) and not isinstance(earlier, Conversion)
                for earlier in transforms[:position]
            )
            is_channels_first = is_first_change and tuple(step.order) == (2, 0, 1)
        elif type(step) is not Normalize:
            is_channels_first = False


class Compose:
    """Applies `transforms`, which may be any functions, one after another."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        name = type(self).__name__
        if not isinstance(transforms, Iterable):
            raise TypeError(
                f"{name}: expected a list of transforms, but got {type(transforms).__name__}"
            )
        self.transforms = transforms if isinstance(transforms, list) else list(transforms)
        for position, transform in enumerate(self.transforms):
            bare_class = isinstance(transform, type) and issubclass(transform, BaseTransform)
            if bare_class or not callable(transform):
                raise TypeError(
                    f"{name}: expected functions or transform objects, such as ToTensor(), "
                    f"but item {position} is {transform!r}"
                )
        _check_order(self.transforms)

    def __call__(self, data: Any) -> Any:
        # A PIL image is copied on each way in and out, so between built-ins it stays an array.
        picture: Image.Image | None = None
        for transform in self.transforms:
            if not is_plain(transform):
                if picture is not None:
                    data, picture = picture_like(picture, data), None
            elif isinstance(transform, Conversion):
                picture = None
            elif isinstance(data, Image.Image) and data.mode in ("L", "RGB"):
                data, picture = np.asarray(data), data
            data = transform(data)
            if picture is not None and data.shape[2:] == (1,):
                data = data[..., 0]
        return data if picture is None else picture_like(picture, data)

    def __repr__(self) -> str:
        parts = [getattr(step, "__name__", None) or repr(step) for step in self.transforms]
        lines = "".join(f"\n{part}," for part in parts).replace("\n", "\n    ")
        return f"{type(self).__name__}([{lines}\n])"


class BatchCompose(Compose):
    """A `collate_fn` that applies `transforms` to the list of samples, and then stacks it."""

    def __call__(self, data: Sequence[Any]) -> Any:
        batch = super().__call__(data)
        is_stacked = any(isinstance(transform, Mixing) for transform in self.transforms)
        return batch if is_stacked else default_collate_fn(batch)


_COMPOSE_CALL = Compose.__call__


def native_chain(transform: Any, kind: str, channels: int) -> tuple[list[Transform], bool] | None:
    """The steps that give the values of `transform(image)`, and whether channels then come first.

    The image is a uint8 'pil' image or a float32 'array', with 1 or 3 channels. The answer is None
    if the user's code would run, or if the result is not an array or tensor with three axes.
    """
    steps: list[Transform] = []
    form = _extend(transform, steps, Form(kind, "HW" if channels == 1 else "HWC", channels))
    if form is None or form.kind == "pil" or form.layout == "HW":
        return None
    return steps, form.layout == "CHW"


def _extend(transform: Any, steps: list[Transform], start: Form) -> Form | None:
    form: Form | None = start
    if type(transform) is Compose and Compose.__call__ is _COMPOSE_CALL:
        for part in transform.transforms:
            form = form and _extend(part, steps, form)
    elif transform is not None:
        form = transform._extend_chain(steps, start) if is_plain(transform) else None
    return form
