"""Convolution and its transpose, over one to three spatial axes.

`padding` is one number, one for each axis, two for each axis (before, then after), a pair for every
axis of the input, "SAME" or "VALID".
"""

from sampan import _engine
from sampan.nn.functional.axis_maps import Windows, map_depth
from sampan.nn.functional.planes import (
    as_planes,
    channels_first,
    channels_last,
    from_channels_first,
    from_planes,
    rearranged,
    to_channels_first,
)
from sampan.nn.functional.window import Geometry, Padding, Size, geometry_of, per_axis, plane_of
from sampan.tensor.arguments import Integers, op_error
from sampan.tensor.tensor import Tensor


def _check(
    op: str, x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> None:
    operands = {"input": x, "weight": weight} | ({} if bias is None else {"bias": bias})
    if weight.ndim != x.ndim or weight.size == 0:
        raise op_error(op, f"the weight must have {x.ndim} axes and not be empty", **operands)
    whole, share = weight.shape[:2]
    if groups < 1 or whole % groups:
        raise op_error(op, f"{whole} channels do not make {groups} groups", **operands)
    inputs, outputs = (whole, share * groups) if transposed else (share * groups, whole)
    if x.shape[1] != inputs:
        problem = f"the input has {x.shape[1]} channels but the weight expects {inputs}"
        raise op_error(op, problem, **operands)
    if bias is not None and bias.shape != [outputs]:
        raise op_error(op, f"the bias must have the shape [{outputs}]", **operands)


def _planar(weight: Tensor) -> Tensor:
    """Return a weight with four axes. A depth joins the second, outside its channels."""
    return (
        weight.transpose([0, 2, 1, 3, 4]).flatten(1, 2) if weight.ndim == 5 else as_planes(weight)
    )


def _swap_depth_and_groups(pixels: Tensor, split: list[int], shape: list[int]) -> Tensor:
    """Exchange the third axis of `split` with the fourth, and return `shape` channels first."""
    return channels_first(rearranged(pixels, split, [0, 1, 3, 2, 4], shape))


def convolve(
    op: str,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    geometry: Geometry,
    groups: int,
    data_format: str,
) -> Tensor:
    """Convolve over as many axes as the geometry has."""
    rank = len(geometry.stride)
    x = to_channels_first(op, x, rank, data_format)
    if rank == 2:
        result = _engine.conv2d(x, weight, bias, geometry.plane, groups)
        return from_channels_first(result, data_format)
    _check(op, x, weight, bias, groups, False)
    (windows, padding, _), *_ = geometry.sweeps(op, x, x.shape[2:], weight.shape[2:])
    batch, channels, *sizes = x.shape
    if rank == 1:
        planes = as_planes(x)
    else:
        # The planes that a window covers become more channels of each group.
        depth = weight.shape[2]
        steps = geometry.stride[0], geometry.dilation[0]
        stacks = channels_last(map_depth(op, x, Windows(sizes[0], windows, depth, *steps, padding)))
        split = [batch, windows, depth, sizes[1] * sizes[2] * groups, channels // groups]
        shape = [batch * windows, *sizes[1:], depth * channels]
        planes = _swap_depth_and_groups(stacks, split, shape)
    result = _engine.conv2d(planes, _planar(weight), bias, geometry.plane, groups)
    return from_channels_first(from_planes(result, [batch, 0, windows, *sizes[1:]]), data_format)


def _extents(
    op: str,
    x: Tensor,
    least: list[int],
    stride: list[int],
    output_padding: Size,
    output_size: Integers | None,
) -> list[int]:
    """Return a transposed convolution's sizes, which may pass the least by less than a stride."""
    extra = list(per_axis(op, "output_padding", output_padding, len(least)))
    if output_size is not None and any(extra):
        raise op_error(op, "give output_padding or output_size, not both", input=x)
    sizes = [size + more for size, more in zip(least, extra, strict=True)]
    if output_size is not None:
        sizes = list(per_axis(op, "output_size", output_size, len(least)))
    most = [size + step - 1 for size, step in zip(least, stride, strict=True)]
    if not all(
        max(low, 1) <= size <= high for low, size, high in zip(least, sizes, most, strict=True)
    ):
        problem = f"the output size must be positive and from {least} to {most}, not {sizes}"
        raise op_error(op, problem, input=x)
    return sizes


def convolve_transposed(
    op: str,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    geometry: Geometry,
    groups: int,
    data_format: str,
    output_padding: Size,
    output_size: Integers | None,
) -> Tensor:
    """Apply the transpose of `convolve`."""
    rank = len(geometry.stride)
    x = to_channels_first(op, x, rank, data_format)
    _check(op, x, weight, bias, groups, True)
    (batch, _, *sizes), (_, share, *kernel) = x.shape, weight.shape
    stride, dilation = list(geometry.stride), geometry.dilation
    sides = geometry.sides_for(op, x, kernel)
    least = [
        (sizes[i] - 1) * stride[i]
        + (kernel[i] - 1) * dilation[i]
        + 1
        - sum(sides[2 * i : 2 * i + 2])
        for i in range(rank)
    ]
    extents = _extents(op, x, least, stride, output_padding, output_size)
    window = Geometry(stride, dilation, sides).plane
    result = _engine.conv2d_transpose(
        as_planes(x), _planar(weight), window, groups, plane_of(extents)
    )
    if rank == 3:
        # Each plane has given as many as the kernel is deep, which now add up where they overlap.
        split = [batch, sizes[0], extents[1] * extents[2] * groups, kernel[0], share]
        shape = [batch, sizes[0] * kernel[0], *extents[1:], groups * share]
        stacks = _swap_depth_and_groups(channels_last(result), split, shape)
        windows = Windows(extents[0], sizes[0], kernel[0], stride[0], dilation[0], sides[0])
        result = map_depth(op, stacks, windows, transposed=True)
    else:
        result = from_planes(result, x.shape)
    if bias is not None:
        result = result + bias.astype(result.dtype).reshape([-1] + [1] * rank)
    return from_channels_first(result, data_format)


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Convolve lines with a weight [out, in / groups, length]. See `conv2d`."""
    geometry = geometry_of("conv1d", 1, stride, padding, dilation, data_format)
    return convolve("conv1d", x, weight, bias, geometry, groups, data_format)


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
    geometry = geometry_of("conv2d", 2, stride, padding, dilation, data_format)
    return convolve("conv2d", x, weight, bias, geometry, groups, data_format)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Convolve volumes with a weight [out, in / groups, depth, height, width]. See `conv2d`."""
    geometry = geometry_of("conv3d", 3, stride, padding, dilation, data_format)
    return convolve("conv3d", x, weight, bias, geometry, groups, data_format)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    output_size: Integers | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv1d`, with a weight [in, out / groups, length]."""
    op = "conv1d_transpose"
    geometry = geometry_of(op, 1, stride, padding, dilation, data_format)
    return convolve_transposed(
        op, x, weight, bias, geometry, groups, data_format, output_padding, output_size
    )


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    output_size: Integers | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv2d`, with a weight [in, out / groups, height, width].

    A strided convolution takes several sizes to one. The result has the least of them, plus
    `output_padding`, or else `output_size`.

    >>> F.conv2d_transpose(sampan.ones([1, 8, 5, 5]), sampan.ones([8, 4, 2, 2]), stride=2).shape
    [1, 4, 10, 10]
    """
    op = "conv2d_transpose"
    geometry = geometry_of(op, 2, stride, padding, dilation, data_format)
    return convolve_transposed(
        op, x, weight, bias, geometry, groups, data_format, output_padding, output_size
    )


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    output_size: Integers | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv3d`, with a weight [in, out / groups, depth, height, width]."""
    op = "conv3d_transpose"
    geometry = geometry_of(op, 3, stride, padding, dilation, data_format)
    return convolve_transposed(
        op, x, weight, bias, geometry, groups, data_format, output_padding, output_size
    )
