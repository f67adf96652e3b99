"""Borders around tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.checks import check_choice
from sampan.tensor.arguments import Integers, integers, op_error

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

_FORMATS = ("NCL", "NLC", "NCHW", "NHWC", "NCDHW", "NDHWC")
MODES = ("constant", "reflect", "replicate", "circular")


def pad(
    x: Tensor,
    pad: Integers,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Add elements before and after axes, by "constant", "reflect", "replicate" or "circular".

    `pad` has a pair for each padded axis, from the last backwards: left, right, top, bottom. With
    a pair for each spatial axis, `data_format` says which those are. With a pair for every axis, it
    starts at the first, unless `pad_from_left_axis` is False. A negative amount crops.

    >>> F.pad(sampan.to_tensor([[[1, 2, 3]]]), [2, 1], "reflect").tolist()
    [[[3, 2, 1, 2, 3, 2]]]
    """
    check_choice("pad: mode", mode, *MODES)
    if data_format is not None:
        check_choice("pad: data_format", data_format := data_format.upper(), *_FORMATS)
    amounts, rank = integers(pad), x.ndim
    pairs, odd = divmod(len(amounts), 2)
    if odd or pairs > rank:
        raise op_error("pad", f"expected a pair for at most each axis, not {amounts}", x=x)
    before, after = amounts[::2], amounts[1::2]
    if pairs < rank or not pad_from_left_axis:
        behind = int(pairs == rank - 2 and data_format is not None and data_format[-1] == "C")
        before, after = (
            [0] * (rank - pairs - behind) + side[::-1] + [0] * behind for side in (before, after)
        )
    if min(amounts, default=0) >= 0:
        return _engine.pad(x, before, after, mode, value)
    grown = _engine.pad(x, [max(n, 0) for n in before], [max(n, 0) for n in after], mode, value)
    box = [
        slice(max(-first, 0), size + min(last, 0))
        for first, last, size in zip(before, after, grown.shape, strict=True)
    ]
    if any(side.start > side.stop for side in box):
        raise op_error("pad", f"{amounts} crops more than there is", x=x)
    return grown[tuple(box)]


def zeropad2d(
    x: Tensor, padding: Integers, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Add zeros to the left, right, top and bottom of images."""
    return pad(x, padding, data_format=data_format)
