"""Pooling over the height and width. The stride defaults to the kernel size."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.nn.functional.window import (
    Padding,
    Size,
    from_channels_first,
    pair,
    to_channels_first,
    window,
)
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor

OutputSize: TypeAlias = int | Sequence[int | None]


def _fixed(
    op: str,
    size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
) -> _engine.PoolingOptions:
    geometry = window(op, size if stride is None else stride, padding, 1, ceil_mode, data_format)
    return _engine.PoolingOptions(geometry, pair(op, "kernel_size", size), False, exclusive)


def _adaptive(op: str, x: Tensor, size: OutputSize) -> _engine.PoolingOptions:
    if isinstance(size, Sequence) and len(size) == 2 and x.ndim == 4:
        size = [
            own if asked is None else asked for asked, own in zip(size, x.shape[2:], strict=True)
        ]
    geometry = window(op, 1, 0, 1, False, "NCHW")
    return _engine.PoolingOptions(geometry, pair(op, "output_size", size), True, True)


def _maxima(x: Tensor, options: _engine.PoolingOptions, return_mask: bool, data_format: str) -> Any:
    values, positions = _engine.max_pool2d(x, options)
    values = from_channels_first(values, data_format)
    return (values, from_channels_first(positions, data_format)) if return_mask else values


def max_pool2d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Return each window's maximum and, with `return_mask`, its place as row * width + column."""
    x = to_channels_first("max_pool2d", x, data_format)
    options = _fixed("max_pool2d", kernel_size, stride, padding, ceil_mode, True, data_format)
    return _maxima(x, options, return_mask, data_format)


def avg_pool2d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return each window's mean. With `exclusive`, padding does not count in the divisor.

    `divisor_override` scales that mean by the kernel's area over the override.
    """
    x = to_channels_first("avg_pool2d", x, data_format)
    options = _fixed("avg_pool2d", kernel_size, stride, padding, ceil_mode, exclusive, data_format)
    means = _engine.avg_pool2d(x, options)
    if divisor_override is not None:
        if not divisor_override > 0:
            problem = f"divisor_override must be positive, not {divisor_override}"
            raise op_error("avg_pool2d", problem, input=x)
        height, width = pair("avg_pool2d", "kernel_size", kernel_size)
        means = means * (height * width / divisor_override)
    return from_channels_first(means, data_format)


def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Average down to `output_size`, where None keeps the input's size."""
    x = to_channels_first("adaptive_avg_pool2d", x, data_format)
    options = _adaptive("adaptive_avg_pool2d", x, output_size)
    return from_channels_first(_engine.avg_pool2d(x, options), data_format)


def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Take maxima down to `output_size`, where None keeps the input's size."""
    return _maxima(x, _adaptive("adaptive_max_pool2d", x, output_size), return_mask, "NCHW")
