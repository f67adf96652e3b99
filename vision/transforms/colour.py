"""Brightness, contrast, saturation, hue and grey."""

from dataclasses import dataclass
from typing import Any, ClassVar

from PIL import Image

from sampan._engine import Step, Transform
from sampan.vision.transforms import settings
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import Builtin, Form, run_step
from sampan.vision.transforms.kinds import SameImage
from sampan.vision.transforms.settings import Span

# In the engine's order: the amount that changes nothing, the lowest and the highest.
_ADJUSTMENTS = {
    "brightness": (1, 0, float("inf")),
    "contrast": (1, 0, float("inf")),
    "saturation": (1, 0, float("inf")),
    "hue": (0, -0.5, 0.5),
}


def as_colours(image: SameImage) -> SameImage:
    """The image, converted if it is a PIL image whose values are neither grey levels nor RGB."""
    if not isinstance(image, Image.Image):
        return image
    if image.mode in ("L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I"):
        return image
    if image.mode == "1":
        return image.convert("L")
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _jittering(owner: str, spans: dict[str, Span | None]) -> Step:
    ranges: list[tuple[float, float] | None] = []
    for name, (neutral, low, high) in _ADJUSTMENTS.items():
        span = spans.get(name)
        bounds = settings.checked_span(owner, name, 0 if span is None else span, neutral, low, high)
        ranges.append(None if bounds == (neutral, neutral) else bounds)
    return Step.color_jitter(ranges)


def _adjust(image: SameImage, name: str, amount: float) -> SameImage:
    owner = f"adjust_{name}"
    amount = settings.checked_number(owner, f"{name}_factor", amount, *_ADJUSTMENTS[name][1:])
    ranges = [(amount, amount) if other == name else None for other in _ADJUSTMENTS]
    return run_step(owner, Step.color_jitter(ranges), as_colours(image))


def adjust_brightness(img: SameImage, brightness_factor: float) -> SameImage:
    """0 gives black, 1 the image, and 2 one twice as bright."""
    return _adjust(img, "brightness", brightness_factor)


def adjust_contrast(img: SameImage, contrast_factor: float) -> SameImage:
    """0 gives the image's mean grey, 1 the image, and 2 twice the contrast."""
    return _adjust(img, "contrast", contrast_factor)


def adjust_saturation(img: SameImage, saturation_factor: float) -> SameImage:
    """0 gives the image in grey, 1 the image, and 2 twice the colour."""
    return _adjust(img, "saturation", saturation_factor)


def adjust_hue(img: SameImage, hue_factor: float) -> SameImage:
    """Turn each hue by that share of the colour circle, from -0.5 to 0.5."""
    return _adjust(img, "hue", hue_factor)


def _greying(owner: str, channels: int) -> Step:
    settings.checked_name(owner, "num_output_channels", channels, (1, 3))
    return Step.grayscale(int(channels))


def to_grayscale(img: SameImage, num_output_channels: int = 1) -> SameImage:
    """The luminance, `0.299 R + 0.587 G + 0.114 B`, in 1 channel or 3 equal ones."""
    return run_step("to_grayscale", _greying("to_grayscale", num_output_channels), as_colours(img))


class Colouring(Builtin):
    """A transform that reads values as colours."""

    def _apply_image(self, image: Any) -> Any:
        return super()._apply_image(as_colours(image))


@dataclass(eq=False)
class _OneAdjustment(Colouring):
    value: Span
    keys: Keys = None

    _adjustment: ClassVar[str]

    def _make_steps(self) -> dict[str, Step]:
        return {"image": _jittering(self._name, {self._adjustment: self.value})}


class BrightnessTransform(_OneAdjustment):
    """`adjust_brightness` by a random factor within `value` of 1, or in (low, high)."""

    _adjustment = "brightness"


class ContrastTransform(_OneAdjustment):
    """`adjust_contrast` by a random factor within `value` of 1, or in (low, high)."""

    _adjustment = "contrast"


class SaturationTransform(_OneAdjustment):
    """`adjust_saturation` by a random factor within `value` of 1, or in (low, high)."""

    _adjustment = "saturation"


class HueTransform(_OneAdjustment):
    """`adjust_hue` by a random share within `value` of 0, or in (low, high)."""

    _adjustment = "hue"


@dataclass(eq=False)
class ColorJitter(Colouring):
    """`BrightnessTransform` and the other three, in a random order."""

    brightness: Span | None = 0
    contrast: Span | None = 0
    saturation: Span | None = 0
    hue: Span | None = 0
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        spans = {name: getattr(self, name) for name in _ADJUSTMENTS}
        return {"image": _jittering(self._name, spans)}


@dataclass(eq=False)
class Grayscale(Colouring):
    """Keeps only the luminance; see `to_grayscale`."""

    num_output_channels: int = 1
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        return {"image": _greying(self._name, self.num_output_channels)}

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        if super()._extend_chain(steps, form) is None:
            return None
        channels, layout = self.num_output_channels, form.layout
        if form.kind == "pil" or layout == "HW":
            layout = "HW" if channels == 1 else "HWC"
        return Form(form.kind, layout, channels)
