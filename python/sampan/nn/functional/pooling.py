"""Maxima and averages of windows, over one to three spatial axes.

The stride defaults to the kernel size. A mask has each maximum's place among its channel's
elements in row-major order, as int32. In an `output_size`, None keeps the input's size.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.nn.functional.planes import (
    as_column,
    as_planes,
    from_channels_first,
    from_column,
    from_planes,
    to_channels_first,
)
from sampan.nn.functional.window import Geometry, Padding, Size, geometry_of, per_axis, plane_of
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor

OutputSize: TypeAlias = int | Sequence[int | None]


@functools.lru_cache(maxsize=256)
def _options(
    geometry: Geometry, size: tuple[int, ...], adaptive: bool = False, exclusive: bool = True
) -> list[_engine.PoolingOptions]:
    """Return the options for the planes and, if there is one, for the depth."""
    options = [_engine.PoolingOptions(geometry.plane, plane_of(size), adaptive, exclusive)]
    if len(size) == 3:
        options.append(_engine.PoolingOptions(geometry.depth, (size[0], 1), adaptive, exclusive))
    return options


def pooling_window(
    op: str,
    rank: int,
    size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
) -> tuple[Geometry, tuple[int, ...]]:
    """Return the geometry and the kernel's sizes."""
    kernel = per_axis(op, "kernel_size", size, rank)
    steps = size if stride is None else stride
    return geometry_of(op, rank, steps, padding, 1, data_format, ceil_mode), kernel


def output_sizes(op: str, x: Tensor, size: OutputSize) -> tuple[int, ...]:
    """Return an `output_size` for x [N, C, ...] as a number for each axis."""
    own = x.shape[2:]
    if type(size) is not int and isinstance(size, Sequence) and len(size) == len(own):
        size = [kept if asked is None else asked for asked, kept in zip(size, own, strict=True)]
    return per_axis(op, "output_size", size, len(own))


def _adaptive(op: str, x: Tensor, size: OutputSize) -> list[_engine.PoolingOptions]:
    sizes = output_sizes(op, x, size)
    return _options(geometry_of(op, len(sizes), 1, 0), sizes, adaptive=True)


def _means(op: str, x: Tensor, options: list[_engine.PoolingOptions]) -> Tensor:
    if x.ndim == 4:
        return _engine.avg_pool2d(op, x, x, options[0])
    means = from_planes(_engine.avg_pool2d(op, x, as_planes(x), options[0]), x.shape)
    if x.ndim == 3:
        return means
    return from_column(_engine.avg_pool2d(op, x, as_column(means), options[1]), means.shape)


def _maxima(
    op: str,
    x: Tensor,
    options: list[_engine.PoolingOptions],
    return_mask: bool,
    data_format: str = "NCHW",
) -> Any:
    rank = x.ndim - 2
    values, places = _engine.max_pool2d(op, x, x if rank == 2 else as_planes(x), options[0])
    if rank != 2:
        values, places = from_planes(values, x.shape), from_planes(places, x.shape)
    if rank == 3:
        column, depths = _engine.max_pool2d(op, x, as_column(values), options[1])
        if return_mask:
            if math.prod(x.shape[2:]) >= 2**31:
                raise op_error(op, "a volume is too large for a mask in int32", input=x)
            in_plane = _engine.take_along_axis(as_column(places), depths, 2)
            places = from_column(depths * (x.shape[3] * x.shape[4]) + in_plane, values.shape)
        values = from_column(column, values.shape)
    values = from_channels_first(values, data_format)
    return (values, from_channels_first(places, data_format)) if return_mask else values


def max_pool(
    op: str,
    rank: int,
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCL",
) -> Any:
    """Take maxima over `rank` axes."""
    x = to_channels_first(op, x, rank, data_format)
    window = pooling_window(op, rank, kernel_size, stride, padding, ceil_mode, data_format)
    return _maxima(op, x, _options(*window), return_mask, data_format)


def _avg_pool(
    op: str,
    rank: int,
    x: Tensor,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    exclusive: bool,
    divisor: float | None = None,
    data_format: str = "NCL",
) -> Tensor:
    x = to_channels_first(op, x, rank, data_format)
    geometry, kernel = pooling_window(
        op, rank, kernel_size, stride, padding, ceil_mode, data_format
    )
    means = _means(op, x, _options(geometry, kernel, False, exclusive))
    if divisor is not None:
        if not divisor > 0:
            raise op_error(op, f"divisor_override must be positive, not {divisor}", input=x)
        means = means * (math.prod(kernel) / divisor)
    return from_channels_first(means, data_format)


def adaptive_avg_pool(op: str, rank: int, x: Tensor, size: OutputSize, data_format: str) -> Tensor:
    """Average down to a size over `rank` axes."""
    x = to_channels_first(op, x, rank, data_format)
    return from_channels_first(_means(op, x, _adaptive(op, x, size)), data_format)


def _adaptive_max_pool(op: str, x: Tensor, size: OutputSize, mask: bool, data_format: str) -> Any:
    x = to_channels_first(op, x, len(data_format) - 2, data_format)
    return _maxima(op, x, _adaptive(op, x, size), mask)


def max_pool1d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Return each window's maximum and, with `return_mask`, its place in the line."""
    return max_pool("max_pool1d", 1, x, kernel_size, stride, padding, return_mask, ceil_mode)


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
    return max_pool(
        "max_pool2d", 2, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format
    )


def max_pool3d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Return each window's maximum and, with `return_mask`, its place in the flattened volume."""
    return max_pool(
        "max_pool3d", 3, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format
    )


def avg_pool1d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return each window's mean. With `exclusive`, padding does not count in the divisor."""
    return _avg_pool("avg_pool1d", 1, x, kernel_size, stride, padding, ceil_mode, exclusive)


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
    window = kernel_size, stride, padding, ceil_mode
    return _avg_pool("avg_pool2d", 2, x, *window, exclusive, divisor_override, data_format)


def avg_pool3d(
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Return each window's mean. With `exclusive`, padding does not count in the divisor.

    `divisor_override` scales that mean by the kernel's volume over the override.
    """
    window = kernel_size, stride, padding, ceil_mode
    return _avg_pool("avg_pool3d", 3, x, *window, exclusive, divisor_override, data_format)


def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """Average lines down to `output_size`, where None keeps the input's size."""
    return adaptive_avg_pool("adaptive_avg_pool1d", 1, x, output_size, "NCL")


def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Average images down to `output_size`, where None keeps the input's size."""
    return adaptive_avg_pool("adaptive_avg_pool2d", 2, x, output_size, data_format)


def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Average volumes down to `output_size`, where None keeps the input's size."""
    return adaptive_avg_pool("adaptive_avg_pool3d", 3, x, output_size, data_format)


def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Take the maxima of lines down to `output_size`, where None keeps the input's size."""
    return _adaptive_max_pool("adaptive_max_pool1d", x, output_size, return_mask, "NCL")


def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Take the maxima of images down to `output_size`, where None keeps the input's size."""
    return _adaptive_max_pool("adaptive_max_pool2d", x, output_size, return_mask, "NCHW")


def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Take the maxima of volumes down to `output_size`, where None keeps the input's size."""
    return _adaptive_max_pool("adaptive_max_pool3d", x, output_size, return_mask, "NCDHW")
