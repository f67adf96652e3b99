"""What the built-in transforms share: a C++ step made from their settings, and run on each key."""

import functools
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sampan._engine import Step, Transform
from sampan.io.randomness import next_draws
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.kinds import SameImage, map_pixels

Draws = tuple[int, int, int]
NO_DRAWS = (0, 0, 0)


class Form(NamedTuple):
    """What an image is, between two transforms of a chain."""

    kind: str  # "pil", "array" or "tensor"
    layout: str  # "HW", "HWC" or "CHW"
    channels: int


class _Call(NamedTuple):
    """What the items of a tuple share."""

    transform: "Builtin"
    draws: Draws
    size: tuple[int, int] | None


# Not on the transform, which threads share.
_call: ContextVar[_Call | None] = ContextVar("transform_call", default=None)

_HOOKS = frozenset({"_apply_image", "_get_params", "_get_apply"})
_original_methods: dict[type, tuple[object, ...]] = {}


def _methods(cls: Any) -> tuple[object, ...]:
    return cls.__call__, cls._apply_image, cls._get_params, cls._get_apply


def is_plain(transform: Any) -> bool:
    """Whether this is a built-in transform of just an image, which runs no code of the user's."""
    original = _original_methods.get(type(transform))
    return (
        original is not None
        and original == _methods(type(transform))
        and transform.keys == ("image",)
        and _HOOKS.isdisjoint(transform.__dict__)
    )


def run_step(owner: str, step: Step, image: SameImage, draws: Draws = NO_DRAWS) -> SameImage:
    """Apply a step to an image of any kind."""
    return map_pixels(owner, image, lambda pixels: step.run(pixels, draws))


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray | Tensor):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class Builtin(BaseTransform):
    """The base of dataclasses, whose fields are settings. It leaves masks and boxes alone."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            _original_methods[cls] = _methods(cls)

    def __post_init__(self) -> None:
        BaseTransform.__init__(self, self.keys)
        # Making the step checks the settings.
        self._steps  # noqa: B018

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__:
            # Settings are immutable, so that each change comes through here.
            value = _frozen(value)
            self.__dict__.pop("_steps", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_steps"}

    def __call__(self, inputs: Any) -> Any:
        if len(self.keys) == 1 and self.keys[0] == "image":
            return super().__call__(inputs)
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        size = self._shared_size(items)
        token = _call.set(_Call(self, self._draws(), size))
        try:
            return super().__call__(inputs)
        finally:
            _call.reset(token)

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _make_steps(self) -> dict[str, Step]:
        """The step for an 'image', and any variants of it."""
        raise NotImplementedError

    @functools.cached_property
    def _steps(self) -> dict[str, Step]:
        return self._make_steps()

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        """Append the steps for an image of that form, and give its new form, if they can do it."""
        if (form.layout == "CHW") != (form.kind == "tensor"):
            return None
        steps.append(self._steps["image"])
        return form

    def _current_call(self) -> _Call | None:
        call = _call.get()
        return call if call is not None and call.transform is self else None

    def _draws(self) -> Draws:
        if call := self._current_call():
            return call.draws
        step = self._steps.get("image")
        return next_draws() if step is not None and step.is_random else NO_DRAWS

    def _shared_size(self, items: tuple[Any, ...]) -> tuple[int, int] | None:
        """The size of the image that boxes and points lie on."""
        return None

    def _apply_image(self, image: Any) -> Any:
        return run_step(self._name, self._steps["image"], image, self._draws())

    def _apply_mask(self, mask: Any) -> Any:
        return mask

    def _apply_boxes(self, boxes: Any) -> Any:
        return boxes

    def _apply_coords(self, coords: Any) -> Any:
        return coords
