"""Deformable convolution (Dai et al., 2017; Zhu et al., 2019)."""

import itertools
from collections.abc import Sequence
from typing import Any

import sampan
from sampan import _engine, nn
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.creation import count_to
from sampan.tensor.manipulation import regroup
from sampan.tensor.tensor import Tensor
from sampan.vision.ops.boxes import counted

Size = int | Sequence[int]


def _pair(name: str, value: Size, least: int) -> list[int]:
    sides = list(value) if isinstance(value, Sequence) else [value, value]
    if len(sides) != 2 or min(sides) < least:
        raise op_error(
            "deform_conv2d", f"{name} must be one or two numbers of at least {least}, not {value}"
        )
    return sides


def _sampled(x: Tensor, rows: Tensor, columns: Tensor, mask: Tensor | float) -> Tensor:
    """Interpolate groups of channels at places [N, ..., groups], with zeros around the image."""
    (images, channels, height, width), groups = x.shape, rows.shape[-1]
    table = regroup(
        x.transpose([0, 2, 3, 1]), [images * height * width * groups, channels // groups]
    )
    table = sampan.concat([table, table.new_zeros([1, channels // groups])])
    image = count_to(images, x).unsqueeze([1] * (rows.ndim - 1))
    group = counted(groups, image)
    top, left = rows.detach().floor(), columns.detach().floor()
    vertical = (top, top + 1 - rows), (top + 1, rows - top)
    horizontal = (left, left + 1 - columns), (left + 1, columns - left)
    parts = []
    for (row, row_share), (column, column_share) in itertools.product(vertical, horizontal):
        is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        y, at = (_engine.where(is_inside, each, 0).astype("int64") for each in (row, column))
        place = _engine.where(is_inside, ((image * height + y) * width + at) * groups + group, -1)
        share = (row_share * column_share * mask).astype(x.dtype).unsqueeze(-1)
        parts.append(_engine.take(table, place, 0) * share)
    return sum(parts[1:], parts[0])


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    dilation: Size = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve x [N, C, H, W] with each tap moved by its own offset, and scaled by its `mask`.

    `offset` has the result's height and width, and channels for each of `deformable_groups` groups
    of x's, each tap, and down and across, in that order. `mask` has one for each group and tap.
    """
    op, operands = "deform_conv2d", {"x": x, "offset": offset, "weight": weight}
    if x.ndim != 4 or weight.ndim != 4 or min(groups, deformable_groups, *weight.shape) < 1:
        raise op_error(
            op, "expected 4 axes, a weight that is not empty, and positive groups", **operands
        )
    (images, channels, *sides), (filters, depth, *window) = x.shape, weight.shape
    if channels != depth * groups or filters % groups or channels % deformable_groups:
        raise op_error(
            op, f"the channels do not fit {groups} and {deformable_groups} groups", **operands
        )
    settings = (
        _pair("stride", stride, 1),
        _pair("padding", padding, 0),
        _pair("dilation", dilation, 1),
    )
    axes = list(zip(sides, window, *settings, strict=True))
    size = [
        (side + 2 * pad - gap * (taps - 1) - 1) // step + 1 for side, taps, step, pad, gap in axes
    ]
    count = deformable_groups * window[0] * window[1]
    for label, given, wanted in (
        ("offset", offset, [images, 2 * count, *size]),
        ("mask", mask, [images, count, *size]),
        ("bias", bias, [filters]),
    ):
        if given is not None and given.shape != wanted:
            raise op_error(op, f"the {label} must be {wanted}, not {given.shape}", **operands)

    def by_tap(values: Tensor) -> Tensor:
        """Return [N, height, width, taps down, taps across, groups]."""
        values = regroup(widened(values), [images, deformable_groups, *window, *size])
        return values.transpose([0, 4, 5, 2, 3, 1])

    places = []
    for axis, (_, taps, step, pad, gap) in enumerate(axes):
        moves = by_tap(offset[:, axis::2])
        starts = (counted(size[axis], moves) * step - pad).unsqueeze([1] * (4 - axis))
        places.append(moves + (starts + (counted(taps, moves) * gap).unsqueeze([1] * (2 - axis))))
    patches = _sampled(x, places[0], places[1], 1 if mask is None else by_tap(mask))
    patches = regroup(patches, [images, *size, *window, groups, depth])
    grouped = weight.reshape([groups, filters // groups, depth, *window])
    result = sampan.einsum("nhwijgc,gocij->nhwgo", patches, grouped).flatten(3)
    return (result if bias is None else result + bias.astype(result.dtype)).transpose([0, 3, 1, 2])


class DeformConv2D(nn.Layer):
    """Applies `deform_conv2d`. Its weight and bias start as those of `Conv2D` do."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        plain = nn.Conv2D(
            in_channels,
            out_channels,
            kernel_size,
            groups=groups,
            weight_attr=weight_attr,
            bias_attr=bias_attr,
        )
        self.weight, self.bias = plain.weight, plain.bias
        self._settings = stride, padding, dilation, deformable_groups, groups

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(x, offset, self.weight, self.bias, *self._settings, mask)
