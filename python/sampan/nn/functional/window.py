"""The arguments that convolution and pooling share."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.tensor.arguments import integers, op_error
from sampan.tensor.tensor import Tensor

Size: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int] | Sequence[Sequence[int]]


def pair(op: str, name: str, value: Any) -> tuple[int, int]:
    """Return a height and a width, given as one integer or two."""
    if type(value) is int:
        return value, value
    values = integers(value)
    if len(values) not in (1, 2):
        raise op_error(op, f"{name} must be one integer or two, not {value}")
    return values[0], values[-1]


def _sides(op: str, padding: Any, data_format: str) -> list[int]:
    """Return the padding at the top, bottom, left and right."""
    if isinstance(padding, Sequence) and len(padding) == 4:
        if not isinstance(padding[0], Sequence):
            return integers(padding)
        by_axis = dict(zip(data_format, map(integers, padding), strict=True))
        if any(by_axis["N"] + by_axis["C"]) or {len(ends) for ends in by_axis.values()} != {2}:
            raise op_error(op, f"only the height and width can be padded, not {padding}")
        return by_axis["H"] + by_axis["W"]
    height, width = pair(op, "padding", padding)
    return [height, height, width, width]


@functools.lru_cache(maxsize=256)
def _square_window(stride: int, padding: int, dilation: int, ceil_mode: bool) -> _engine.Window:
    sides = [padding] * 2
    return _engine.Window([stride] * 2, [dilation] * 2, sides, sides, False, ceil_mode)


def window(
    op: str, stride: Size, padding: Padding, dilation: Size, ceil_mode: bool, data_format: str
) -> _engine.Window:
    """Return the engine's form of a window's geometry."""
    if type(stride) is int and type(padding) is int and type(dilation) is int:
        return _square_window(stride, padding, dilation, ceil_mode)
    same = False
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise op_error(op, f"padding must be numbers, 'SAME' or 'VALID', not {padding!r}")
        same, padding = padding.upper() == "SAME", 0
    sides = [padding] * 4 if isinstance(padding, int) else _sides(op, padding, data_format)
    steps = pair(op, "stride", stride), pair(op, "dilation", dilation)
    return _engine.Window(*steps, sides[::2], sides[1::2], same, ceil_mode)


def to_channels_first(op: str, x: Tensor, data_format: str) -> Tensor:
    """Return an image batch as [N, C, H, W]. Memory is channels-last in either format."""
    if data_format not in ("NCHW", "NHWC"):
        raise op_error(op, f"data_format must be 'NCHW' or 'NHWC', not {data_format!r}")
    return x if data_format == "NCHW" or x.ndim != 4 else x.transpose([0, 3, 1, 2])


def from_channels_first(x: Tensor, data_format: str) -> Tensor:
    """Undo `to_channels_first`."""
    return x if data_format == "NCHW" else x.transpose([0, 2, 3, 1])
