"""Names of Paddle 2.0-beta whose arguments are not their successors'. `aliases.py` places them."""

from collections.abc import Sequence
from typing import Any

from sampan import nn
from sampan.framework.checks import check_choice
from sampan.nn import functional as F
from sampan.nn.functional.window import Padding, Size
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


class MaxPool1d(nn.MaxPool1D):
    """`MaxPool1D`, with `return_indices` for `return_mask`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_indices: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, return_indices, ceil_mode)


class MaxPool2d(nn.MaxPool2D):
    """`MaxPool2D`, with `return_indices` for `return_mask`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, return_indices, ceil_mode, data_format)


class MaxPool3d(nn.MaxPool3D):
    """`MaxPool3D`, with `return_indices` for `return_mask`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, return_indices, ceil_mode, data_format)


class AvgPool1d(nn.AvgPool1D):
    """`AvgPool1D`, but by default the padding counts in the divisor."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        count_include_pad: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, not count_include_pad, ceil_mode)


class AvgPool2d(nn.AvgPool2D):
    """`AvgPool2D`, but by default the padding counts in the divisor."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size,
            stride,
            padding,
            ceil_mode,
            not count_include_pad,
            divisor_override,
            data_format,
        )


class AvgPool3d(nn.AvgPool3D):
    """`AvgPool3D`, but by default the padding counts in the divisor."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size,
            stride,
            padding,
            ceil_mode,
            not count_include_pad,
            divisor_override,
            data_format,
        )


def elementwise_sub(x: Tensor, y: Tensor, *, name: str | None = None) -> Tensor:
    """Return x - y, with NumPy's broadcasting. There is no `axis` or `act`."""
    return x - y


def conv_transpose2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    **settings: Any,
) -> Tensor:
    """Apply `conv2d_transpose`. Its later arguments have changed places, so they go by keyword."""
    return F.conv2d_transpose(x, weight, bias, stride, padding, output_padding, **settings)


def hsigmoid(
    input: Tensor,
    label: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    num_classes: int,
    **settings: Any,
) -> Tensor:
    """Apply `hsigmoid_loss`, which has `num_classes` before the weight."""
    return F.hsigmoid_loss(input, label, num_classes, weight, bias, **settings)


def pad2d(
    input: Tensor,
    paddings: Sequence[int] = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Pad the top, bottom, left and right of images, by "constant", "reflect" or "edge"."""
    check_choice("pad2d: mode", mode, "constant", "reflect", "edge")
    if len(paddings) != 4 or input.ndim != 4:
        raise op_error("pad2d", f"expected images and four paddings, not {paddings}", input=input)
    sides = [*paddings[2:], *paddings[:2]]
    return F.pad(input, sides, mode.replace("edge", "replicate"), pad_value, data_format)
