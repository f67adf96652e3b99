"""Checks of the transforms' arguments, which give them in the form that the engine takes."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageColor

from sampan._engine import Border, Filter

Size = int | Sequence[int]
Padding = int | Sequence[int]
Fill = float | Sequence[float] | str
Span = float | Sequence[float]

LONGEST_SIDE = 2**24
_FILTERS = dict(Filter.__members__)


def checked_size(owner: str, size: Size) -> tuple[int, int]:
    """The height and width that a `size` argument asks for; one number stands for both."""
    sides: Any = (size, size) if np.ndim(size) == 0 else size
    if len(sides) != 2 or not all(isinstance(side, numbers.Integral) for side in sides):
        raise TypeError(f"{owner}: expected an integer size or (height, width), but got {size!r}")
    if min(sides) < 1:
        raise ValueError(f"{owner}: expected a size of at least 1, but got {size!r}")
    if max(sides) > LONGEST_SIDE:
        raise ValueError(f"{owner}: the size {size!r} is past the limit of 2^24 for a side")
    return int(sides[0]), int(sides[1])


def checked_margins(owner: str, padding: Padding) -> list[int]:
    """Left, top, right and bottom."""
    margins = np.ravel(padding)
    if margins.dtype.kind not in "iu" or margins.size not in (1, 2, 4) or margins.min() < 0:
        raise ValueError(
            f"{owner}: expected a padding of 1, 2 or 4 integers, none negative, but got {padding!r}"
        )
    if margins.max() > LONGEST_SIDE:
        raise ValueError(f"{owner}: the padding {padding!r} is past the limit of 2^24 for a side")
    return [int(margin) for margin in margins] * (4 // margins.size)


def checked_name(owner: str, what: str, name: object, known: Sequence[object]) -> None:
    """Raise unless `name` is one of the `known`."""
    if name not in known:
        raise ValueError(f"{owner}: expected {what} in {list(known)}, but got {name!r}")


def checked_filter(owner: str, name: str, known: Sequence[str] = tuple(_FILTERS)) -> Filter:
    """The filter that an `interpolation` argument names."""
    checked_name(owner, "an interpolation", name, known)
    return _FILTERS[name]


def checked_border(owner: str, padding_mode: str) -> Border:
    """The border that a `padding_mode` argument names."""
    checked_name(owner, "a padding_mode", padding_mode, tuple(Border.__members__))
    return Border[padding_mode]


def checked_fill(owner: str, fill: Fill | None) -> list[float]:
    """One value, or one for each channel, which may be given as the name of a colour."""
    if isinstance(fill, str):
        colour = ImageColor.getrgb(fill)
        fill = colour[0] if len(set(colour)) == 1 else colour
    values = np.asarray(0 if fill is None else fill)
    if values.dtype.kind not in "biuf" or values.ndim > 1 or values.size == 0:
        raise TypeError(
            f"{owner}: expected a fill of one number, or one for each channel, but got {fill!r}"
        )
    return [float(value) for value in values.ravel()]


def checked_numbers(owner: str, what: str, values: Any, *shapes: tuple[int, ...]) -> Any:
    """Finite numbers, as floats or lists of them, in one of the `shapes`."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.shape not in shapes or not np.isfinite(array).all():
        counts = " or ".join(" x ".join(map(str, shape)) or "1" for shape in shapes)
        raise ValueError(f"{owner}: expected {counts} finite numbers as {what}, but got {values!r}")
    return array.astype(float).tolist()


def checked_number(
    owner: str, what: str, value: float, low: float = -math.inf, high: float = math.inf
) -> float:
    """A finite number from `low` to `high`."""
    number: float = checked_numbers(owner, what, value, ())
    if not low <= number <= high:
        raise ValueError(f"{owner}: expected {what} from {low:g} to {high:g}, but got {value!r}")
    return number


def checked_count(owner: str, what: str, value: int, low: int, high: int) -> int:
    """An integer from `low` to `high`."""
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{owner}: expected an integer as {what}, but got {value!r}")
    return int(checked_number(owner, what, value, low, high))


def checked_range(
    owner: str, what: str, bounds: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """A pair in rising order, from `low` to `high`."""
    first, last = checked_numbers(owner, what, bounds, (2,))
    if not low <= first <= last <= high:
        raise ValueError(
            f"{owner}: expected {what} as (low, high), from {low:g} to {high:g}, but got {bounds!r}"
        )
    return first, last


def checked_ratio(owner: str, what: str, bounds: Any) -> tuple[float, float]:
    """A pair of positive numbers in rising order."""
    return checked_range(owner, what, bounds, 1e-6, 1e6)


def checked_span(
    owner: str,
    what: str,
    span: Span,
    middle: float = 0,
    low: float = -1e6,
    high: float = 1e6,
) -> tuple[float, float]:
    """A range, for which one number is the reach to either side of `middle`."""
    if not isinstance(span, Sequence) and np.ndim(span) == 0:
        reach = checked_number(owner, what, span, 0, high - middle)
        return max(middle - reach, low), middle + reach
    return checked_range(owner, what, span, low, high)
