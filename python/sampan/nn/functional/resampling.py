"""Resizing, and sampling at given points."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import FLOATS
from sampan.nn.functional.axis_maps import Interpolation, check_lengths, map_axes
from sampan.nn.functional.planes import (
    FORMATS,
    channels_first,
    channels_last,
    from_channels_first,
    to_channels_first,
)
from sampan.nn.functional.pooling import adaptive_avg_pool
from sampan.nn.functional.window import per_axis
from sampan.tensor.arguments import Integers, integers, op_error, widened
from sampan.tensor.creation import arange, to_tensor
from sampan.tensor.logic import where
from sampan.tensor.tensor import Tensor

Scale: TypeAlias = float | Sequence[float] | Tensor

# The taps along each axis, and the numbers of axes.
_MODES = {
    "nearest": (1, (1, 2, 3)),
    "area": (1, (1, 2, 3)),
    "linear": (2, (1,)),
    "bilinear": (2, (2,)),
    "trilinear": (2, (3,)),
    "bicubic": (4, (2,)),
}
_LINE_FORMATS = {"NCW": "NCL", "NWC": "NLC"}


@functools.lru_cache(maxsize=256)
def _maps(
    sizes: tuple[int, ...],
    outputs: tuple[int, ...] | None,
    scales: tuple[float, ...],
    width: int,
    align_corners: bool,
    align_mode: int,
    recomputes: bool | None,
    antialias: bool,
) -> list[Interpolation]:
    """Return a map for each axis, or none if the scales, which stand in for outputs, are wrong."""
    if outputs is None:
        scales *= len(sizes) if len(scales) == 1 else 1
        if len(scales) != len(sizes) or not all(0 < each < 2**24 for each in scales):
            return []
        outputs = tuple(int(own * scale) for own, scale in zip(sizes, scales, strict=True))
    is_centred = antialias or not (align_corners or (width == 2 and align_mode == 1))
    maps = []
    for axis, (own, output) in enumerate(zip(sizes, outputs, strict=True)):
        if align_corners:
            step = (own - 1) / (output - 1) if output > 1 else 0
        elif not scales or recomputes or outputs == sizes:
            step = own / max(output, 1)
        else:
            step = 1 / scales[axis]
        start = (step - 1) / 2 if is_centred else 0
        maps.append(Interpolation(own, output, step, start, width, antialias))
    return maps


def _scales(scale: Any) -> tuple[float, ...]:
    if isinstance(scale, (int, float)):
        return (scale,)
    return tuple(map(float, scale if isinstance(scale, Sequence) else scale.reshape([-1]).tolist()))


def interpolate(
    x: Tensor,
    size: Integers | None = None,
    scale_factor: Scale | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize lines, images or volumes to `size`, or by `scale_factor`.

    `mode` is "nearest", "area", "linear", "bilinear", "trilinear" or "bicubic". The outer edges of
    the pixels line up, or with `align_corners` the centres of the outermost. In the linear modes,
    `align_mode=1` lines up only the first centres. `recompute_scale_factor` samples as if the
    resulting size had been given. `antialias` widens the filter when shrinking, as Pillow does.

    >>> F.interpolate(sampan.to_tensor([[[0.0, 4]]]), scale_factor=2, mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    op, rank, mode = "interpolate", len(_engine.shape(x)) - 2, mode.lower()
    if mode not in _MODES:
        raise op_error(op, f"mode must be one of {', '.join(_MODES)}, not {mode!r}", input=x)
    width, ranks = _MODES[mode]
    if rank not in ranks:
        axes = " or ".join(str(each + 2) for each in ranks)
        raise op_error(op, f"the {mode} mode needs an input with {axes} axes", input=x)
    if width == 1 and (align_corners or antialias):
        raise op_error(op, f"the {mode} mode has no align_corners or antialias", input=x)
    if align_mode not in (0, 1):
        raise op_error(op, f"align_mode must be 0 or 1, not {align_mode}", input=x)
    if (size is None) == (scale_factor is None):
        raise op_error(op, "give either size or scale_factor", input=x)
    data_format = (data_format or FORMATS[rank][0]).upper()
    data_format = _LINE_FORMATS.get(data_format, data_format)
    x = to_channels_first(op, x, rank, data_format)

    outputs = None if size is None else per_axis(op, "size", size, rank)
    scales = () if scale_factor is None else _scales(scale_factor)
    settings = width, align_corners, align_mode, recompute_scale_factor, antialias
    maps = _maps(tuple(x.shape[2:]), outputs, scales, *settings)
    if not maps:
        problem = f"scale_factor must be one positive number or {rank}, not {scale_factor}"
        raise op_error(op, problem, input=x)
    if mode != "area" and (width > 1 or x.dtype in FLOATS):
        return from_channels_first(map_axes(op, x, *maps), data_format)
    outputs = tuple(each.output for each in maps)
    check_lengths(op, x, *x.shape[2:], *outputs)
    if mode == "area":
        x = adaptive_avg_pool(op, rank, x, outputs, FORMATS[rank][0])
    else:
        with beside(x):
            for axis, each in enumerate(maps, 2):
                x = _engine.take(x, to_tensor(each.taps()[0][:, 0]), axis)
    return from_channels_first(x, data_format)


def upsample(
    x: Tensor,
    size: Integers | None = None,
    scale_factor: Scale | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Resize as `interpolate` does."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def affine_grid(
    theta: Tensor, out_shape: Integers, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """Return the grid with which `grid_sample` applies affine maps [N, 2, 3] or [N, 3, 4].

    `out_shape` is [N, C, H, W] or [N, C, D, H, W]. A map takes the result's points to the input's.
    """
    shape = integers(out_shape)
    rank = len(shape) - 2
    if rank not in (2, 3) or theta.shape != [shape[0], rank, rank + 1] or min(shape[2:]) < 1:
        problem = f"theta must be [N, 2, 3] for images or [N, 3, 4] for volumes, to give {shape}"
        raise op_error("affine_grid", problem, theta=theta)
    if not theta.is_floating_point():
        raise op_error("affine_grid", "theta must hold floats", TypeError, theta=theta)
    # Not a matrix product, which mixed precision would round to a fraction of a large image.
    maps = widened(theta).unsqueeze(list(range(1, rank + 1)))
    grid = maps[..., rank]
    for axis, size in enumerate(reversed(shape[2:])):
        with beside(theta):
            offsets = arange(1 - size, size, 2, dtype=maps.dtype)
        points = offsets / (max(size - 1, 1) if align_corners else size)
        grid = grid + maps[..., axis] * points.reshape([size] + [1] * (axis + 1))
    return grid.astype(theta.dtype)


def _in_pixels(points: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """Turn coordinates from [-1, 1] into places, with those outside as the padding has them."""
    span = size - 1 if align_corners else size
    if padding_mode == "reflection":
        points = 1 - ((points + 1) % 4 - 2).abs()
    places = points * (span / 2) + (size - 1) / 2
    return places.clip(-2, size + 1) if padding_mode == "zeros" else places.clip(0, size - 1)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Sample images at points [N, H, W, 2], or volumes at points [N, D, H, W, 3].

    A point is (x, y) or (x, y, z), each from -1 to 1 across the input: between the centres of the
    outermost pixels with `align_corners`, and otherwise between their outer edges. `mode` is
    "bilinear" or "nearest", and `padding_mode` is "zeros", "border" or "reflection".
    """
    op, rank = "grid_sample", x.ndim - 2
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        problem = f"there is no mode {mode!r} with the padding_mode {padding_mode!r}"
        raise op_error(op, problem, input=x, grid=grid)
    is_fit = rank in (2, 3) and grid.ndim == x.ndim and grid.shape[0] == x.shape[0]
    if not is_fit or grid.shape[-1] != rank or math.prod(x.shape[1:] + grid.shape[1:]) == 0:
        problem = "expected images with points [N, H, W, 2] or volumes with [N, D, H, W, 3]"
        raise op_error(op, problem, input=x, grid=grid)
    if not (x.is_floating_point() and grid.is_floating_point()):
        raise op_error(op, "the operands must hold floats", TypeError, input=x, grid=grid)

    # The axes are the batch, one for each coordinate's neighbours, the points and the channels.
    points = widened(grid).flatten(1, -2).unsqueeze(list(range(1, rank + 1)))
    source: Any = 0
    weight: Any = 1
    inside: Any = True
    for axis, size in enumerate(x.shape[2:]):
        places = _in_pixels(points[..., rank - 1 - axis, None], size, padding_mode, align_corners)
        if mode == "nearest":
            pixels = places.detach().round()
        else:
            low = places.detach().floor()
            pixels = _engine.concat([low, low + 1], axis + 1)
            weight = _engine.concat([low + 1 - places, places - low], axis + 1) * weight
        inside = (pixels >= 0) & (pixels < size) & inside
        source = pixels.astype("int64").clip(0, size - 1) + source * size
    table = channels_last(x).flatten(1, -2)
    values = _engine.take_along_axis(table, source.flatten(1, -2), 1)
    values = where(inside, values.reshape([*source.shape[:-1], x.shape[1]]), 0.0)
    if mode == "bilinear":
        values = (values * weight).sum(list(range(1, rank + 1)))
    return channels_first(values.astype(x.dtype).reshape([*grid.shape[:-1], x.shape[1]]))
