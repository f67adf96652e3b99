"""How a tensor is printed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.framework.checks import checked_count

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


@dataclass
class _Options:
    precision: int = 8
    threshold: int = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool = False


_options = _Options()
_INDENT = len("Tensor(")


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Change how tensors print. None leaves a setting as it is.

    Floats have `precision` (8) decimals, and with `sci_mode` an exponent. Above `threshold` (1000)
    elements, each axis shows `edgeitems` (3) at either end. Rows wrap at `linewidth` (80).
    """
    given = dict(precision=precision, threshold=threshold, edgeitems=edgeitems, linewidth=linewidth)  # noqa: C408
    counts = {name: checked_count(name, n, 0) for name, n in given.items() if n is not None}
    vars(_options).update(counts, **({} if sci_mode is None else {"sci_mode": bool(sci_mode)}))


def _edges(x: Tensor, axes: list[int]) -> Tensor:
    """The two ends of each of the axes. Slices are views, so only what is shown is copied."""
    if not axes:
        return x
    before, size, edge = (slice(None),) * axes[0], x.shape[axes[0]], _options.edgeitems
    ends = [x[*before, :edge], x[*before, size - edge :]]
    return _engine.concat([_edges(end, axes[1:]) for end in ends], axes[0])


def _word(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if _options.sci_mode:
        return f"{value:.{_options.precision}e}"
    is_whole = value.is_integer() or abs(value) == float("inf")
    return f"{value:.0f}." if is_whole else f"{value:.{_options.precision}f}"


def describe(x: Tensor) -> str:
    """Return the tensor's properties and values."""
    is_large = math.prod(size or 1 for size in x.shape) > _options.threshold
    cut = [axis for axis, size in enumerate(x.shape) if is_large and size > 2 * _options.edgeitems]
    values = _edges(x.detach(), cut).numpy()
    words = [_word(value) for value in values.ravel().tolist()]
    width = max(map(len, words), default=0)
    sign = " " * any(word[0] == "-" for word in words)
    cells = (
        (word if word[0] == "-" or len(word) == width else sign + word).ljust(width)
        for word in words
    )

    def block(axis: int) -> str:
        if axis == values.ndim:
            return next(cells)
        items = [block(axis + 1) for _ in range(values.shape[axis])]
        if axis in cut:
            items.insert(_options.edgeitems, "...")
        if axis == values.ndim - 1:
            count = max((_options.linewidth - _INDENT - axis) // (width + 2), 1)
            items = [", ".join(items[i : i + count]) for i in range(0, len(items), count)]
        gap = "\n" * max(values.ndim - 1 - axis, 1) + " " * (_INDENT + axis + 1)
        return f"[{f',{gap}'.join(items)}]"

    return (
        f"Tensor(shape={x.shape}, dtype={x.dtype.name}, place={x.place}, "
        f"stop_gradient={x.stop_gradient},\n{' ' * _INDENT}{block(0)})"
    )
