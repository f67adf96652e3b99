"""Views that present lines and volumes to the kernels, which know only images.

Memory is channels-last in every data format. So a line is an image of one row, and a volume is
both a batch of its planes and a column of pixels that each hold a whole plane as their channels.
"""

from collections.abc import Sequence

from sampan import _engine
from sampan.tensor.arguments import op_error
from sampan.tensor.manipulation import regroup
from sampan.tensor.tensor import Tensor

FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def channels_first(x: Tensor) -> Tensor:
    """View [N, ..., C] as [N, C, ...]."""
    return _engine.transpose(x, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def channels_last(x: Tensor) -> Tensor:
    """View [N, C, ...] as [N, ..., C]."""
    return _engine.transpose(x, [0, *range(2, x.ndim), 1])


def to_channels_first(op: str, x: Tensor, rank: int, data_format: str) -> Tensor:
    """Check a batch that should have `rank` spatial axes, and return it as [N, C, ...]."""
    first, last = FORMATS[rank]
    if data_format != first and data_format != last:
        raise op_error(op, f"data_format must be {first!r} or {last!r}, not {data_format!r}")
    if (axes := len(_engine.shape(x))) != rank + 2:
        raise op_error(op, f"the input must have {rank + 2} axes, not {axes}", input=x)
    return x if data_format == first else channels_first(x)


def from_channels_first(x: Tensor, data_format: str) -> Tensor:
    """Undo `to_channels_first`."""
    return x if data_format[1] == "C" else channels_last(x)


def as_planes(x: Tensor) -> Tensor:
    """Return lines as [N, C, 1, L], and volumes as [N * D, C, H, W]."""
    if x.ndim == 5:
        return channels_first(channels_last(x).flatten(0, 1))
    return x if x.ndim == 4 else _engine.unsqueeze(x, 2)


def from_planes(planes: Tensor, like: Sequence[int]) -> Tensor:
    """Undo `as_planes` for a result. `like` has the rank, the batch size and the depth."""
    if len(like) == 5:
        pixels = channels_last(planes)
        return channels_first(pixels.reshape([like[0], like[2], *pixels.shape[1:]]))
    return planes if len(like) == 4 else _engine.squeeze(planes, [2])


def as_column(x: Tensor) -> Tensor:
    """Return volumes as [N, H * W * C, D, 1]."""
    return channels_first(_engine.unsqueeze(channels_last(x).flatten(2), 2))


def from_column(column: Tensor, like: Sequence[int]) -> Tensor:
    """Undo `as_column` for a result. `like` has the channels, the height and the width."""
    shape = [like[0], column.shape[2], like[3], like[4], like[1]]
    return channels_first(channels_last(column).reshape(shape))


def rearranged(x: Tensor, split: list[int], order: list[int], shape: list[int]) -> Tensor:
    """Return a contiguous copy of x, with its axes split, reordered and then joined to `shape`."""
    moved = regroup(x, split).transpose(order)
    return regroup(moved.clone() if moved.is_contiguous() else moved.contiguous(), shape)
