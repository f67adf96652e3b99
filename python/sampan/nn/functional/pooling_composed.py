"""The pools that are composed of other ops: norms, fractional maxima, and unpooling."""

import math
from typing import Any

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.nn.functional.axis_maps import Windows, map_axes
from sampan.nn.functional.planes import (
    FORMATS,
    channels_first,
    channels_last,
    from_channels_first,
    to_channels_first,
)
from sampan.nn.functional.pooling import OutputSize, max_pool, output_sizes, pooling_window
from sampan.nn.functional.window import Padding, Size, per_axis
from sampan.tensor.arguments import Integers, integers, op_error, widened
from sampan.tensor.creation import arange, full, zeros
from sampan.tensor.logic import where
from sampan.tensor.tensor import Tensor


def _lp_pool(
    op: str,
    rank: int,
    x: Tensor,
    power: float,
    window: tuple[Size, Size | None, Padding],
    ceil_mode: bool,
    data_format: str,
) -> Any:
    if power == math.inf:
        return max_pool(op, rank, x, *window, False, ceil_mode, data_format)
    x = to_channels_first(op, x, rank, data_format)
    if power == 0 or not math.isfinite(power):
        raise op_error(op, f"norm_type cannot be {power}", input=x)
    geometry, kernel = pooling_window(op, rank, *window, ceil_mode, data_format)
    sizes = x.shape[2:]
    maps = [
        Windows(sizes[i], windows, kernel[i], geometry.stride[i], 1, padding, summed=True)
        for i, (windows, padding, _) in enumerate(geometry.sweeps(op, x, sizes, kernel))
    ]
    norms = map_axes(op, widened(x) ** float(power) if x.is_floating_point() else x, *maps)
    if power > 1:
        # At zero the root's slope is infinite, and would make the gradient NaN.
        is_zero = norms == 0
        norms = where(is_zero, 0.0, where(is_zero, 1.0, norms) ** (1 / power))
    else:
        norms = norms ** (1 / power)
    return from_channels_first(norms.astype(x.dtype), data_format)


def _fractional_places(size: int, output: int, kernel: int | None, shift: Tensor) -> Tensor:
    """Return the places in each window [output, widest]. A narrower one repeats its last."""
    if kernel is None:
        step, narrowest = size / output, size // output
        # This keeps the first and the last window within one place of the narrowest.
        shift = shift * min((narrowest + 2) / step - 1, (size + 1 - narrowest) / step - output + 1)
    else:
        step = (size - kernel) / max(output - 1, 1)
    offset = shift * step
    edges = (arange(output + 1, dtype="float64") * step + (offset - offset.floor())).astype("int64")
    starts = edges[:-1, None]
    if kernel is not None:
        return starts.clip(max=size - kernel) + arange(kernel)
    ends = _engine.concat([edges[1:-1, None], full([1, 1], size, "int64")], 0)
    return _engine.minimum(starts + arange(math.ceil(step) + 1), ends - 1)


def _fractional_max_pool(
    op: str,
    rank: int,
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Size | None,
    random_u: float | None,
    return_mask: bool,
) -> Any:
    data_format = FORMATS[rank][0]
    x = to_channels_first(op, x, rank, data_format)
    sizes, outputs = x.shape[2:], output_sizes(op, x, output_size)
    kernel = None if kernel_size is None else per_axis(op, "kernel_size", kernel_size, rank)
    for size, output, span in zip(sizes, outputs, kernel or [1] * rank, strict=True):
        if min(output, span) < 1 or output + span - 1 > size:
            raise op_error(op, f"{output} windows of {span} do not fit in {size}", input=x)
    if random_u is not None and not 0 < random_u < 1:
        raise op_error(op, f"random_u must lie between 0 and 1, not {random_u}", input=x)
    with beside(x):
        if random_u is None:
            shift = _engine.uniform([], DType.float64)
        else:
            shift = full([], random_u, "float64")
        places = [
            _fractional_places(sizes[i], outputs[i], kernel[i] if kernel else None, shift)
            for i in range(rank)
        ]
    # Side by side, the windows are those of an ordinary pool.
    sources = places[0].flatten()
    for size, along in zip(sizes[1:], places[1:], strict=True):
        sources = sources.unsqueeze(-1) * size + along.flatten()
    spread = channels_first(_engine.take(channels_last(x).flatten(1, -2), sources, 1))
    widths = [along.shape[1] for along in places]
    pooled = max_pool(op, rank, spread, widths, return_mask=return_mask, data_format=data_format)
    if not return_mask:
        return pooled
    return pooled[0], _engine.take(sources.flatten().astype("int32"), pooled[1], 0)


def _max_unpool(
    op: str,
    rank: int,
    x: Tensor,
    indices: Tensor,
    window: tuple[Size, Size | None, Padding],
    data_format: str,
    output_size: Integers | None,
) -> Tensor:
    if indices.shape != x.shape:
        raise op_error(op, "the indices must have the input's shape", input=x, indices=indices)
    x, indices = (to_channels_first(op, each, rank, data_format) for each in (x, indices))
    geometry, kernel = pooling_window(op, rank, *window, False, data_format)
    (batch, channels, *pooled), stride = x.shape, geometry.stride
    sides = geometry.sides_for(op, x, kernel)
    usual = [
        (pooled[i] - 1) * stride[i] + kernel[i] - sum(sides[2 * i : 2 * i + 2]) for i in range(rank)
    ]
    sizes = usual if output_size is None else integers(output_size)
    if len(sizes) == rank + 2:
        sizes = sizes[2:] if data_format[1] == "C" else sizes[1:-1]
    if len(sizes) != rank or not all(
        sizes[i] > 0 and abs(sizes[i] - usual[i]) < stride[i] for i in range(rank)
    ):
        problem = f"the output size must be positive and within a stride of {usual}, not {sizes}"
        raise op_error(op, problem, input=x)
    with beside(x):
        blank = zeros([batch, math.prod(sizes), channels], x.dtype)
    places, values = (channels_last(each).flatten(1, -2) for each in (indices, x))
    filled = _engine.scatter(blank, places, values, 1, "assign").reshape([batch, *sizes, channels])
    return from_channels_first(channels_first(filled), data_format)


def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """Return `sum(x ** p) ** (1 / p)` for each window, or its maximum if `norm_type` is inf."""
    window = kernel_size, stride, padding
    return _lp_pool("lp_pool1d", 1, x, norm_type, window, ceil_mode, data_format)


def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Return `sum(x ** p) ** (1 / p)` for each window, or its maximum if `norm_type` is inf."""
    window = kernel_size, stride, padding
    return _lp_pool("lp_pool2d", 2, x, norm_type, window, ceil_mode, data_format)


def fractional_max_pool2d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Take maxima down to `output_size`, over windows at uneven steps (Graham, 2014).

    `random_u` in (0, 1) places the windows, and is drawn at each call if None. Without a
    `kernel_size`, each window ends where the next starts.
    """
    op = "fractional_max_pool2d"
    return _fractional_max_pool(op, 2, x, output_size, kernel_size, random_u, return_mask)


def fractional_max_pool3d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Do as `fractional_max_pool2d` does, for volumes."""
    op = "fractional_max_pool3d"
    return _fractional_max_pool(op, 3, x, output_size, kernel_size, random_u, return_mask)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCL",
    output_size: Integers | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back among zeros, at the places in the mask of `max_pool1d`.

    >>> values, mask = F.max_pool1d(sampan.to_tensor([[[1.0, 4, 3, 2]]]), 2, return_mask=True)
    >>> F.max_unpool1d(values, mask, 2).tolist()
    [[[0.0, 4.0, 3.0, 0.0]]]
    """
    window = kernel_size, stride, padding
    return _max_unpool("max_unpool1d", 1, x, indices, window, data_format, output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCHW",
    output_size: Integers | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back among zeros, at the places in the mask of `max_pool2d`."""
    window = kernel_size, stride, padding
    return _max_unpool("max_unpool2d", 2, x, indices, window, data_format, output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCDHW",
    output_size: Integers | None = None,
    name: str | None = None,
) -> Tensor:
    """Put values back among zeros, at the places in the mask of `max_pool3d`."""
    window = kernel_size, stride, padding
    return _max_unpool("max_unpool3d", 3, x, indices, window, data_format, output_size)
