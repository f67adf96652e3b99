"""Convolution."""

from sampan import _engine
from sampan.nn.functional.window import (
    Padding,
    Size,
    from_channels_first,
    to_channels_first,
    window,
)
from sampan.tensor.tensor import Tensor


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Convolve images with a weight [out, in / groups, height, width].

    `padding` is one number, [height, width], [top, bottom, left, right], "SAME" or "VALID".
    """
    x = to_channels_first("conv2d", x, data_format)
    geometry = window("conv2d", stride, padding, dilation, False, data_format)
    return from_channels_first(_engine.conv2d(x, weight, bias, geometry, groups), data_format)
