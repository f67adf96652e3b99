"""Ops that move an image's elements between its pixels, channels, frames and windows."""

from collections.abc import Sequence

from sampan.device.places import beside
from sampan.nn.functional.axis_maps import Windows, map_axes
from sampan.nn.functional.planes import (
    channels_first,
    channels_last,
    from_channels_first,
    rearranged,
    to_channels_first,
)
from sampan.nn.functional.window import Size, geometry_of, per_axis
from sampan.tensor.arguments import integers, op_error
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor


def _pixels(op: str, x: Tensor, data_format: str) -> Tensor:
    return channels_last(to_channels_first(op, x, 2, data_format))


def _in_format(pixels: Tensor, data_format: str) -> Tensor:
    return from_channels_first(channels_first(pixels), data_format)


def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Spread each run of r * r channels over r by r pixels, where r is `upscale_factor`.

    >>> F.pixel_shuffle(sampan.arange(4).reshape([1, 4, 1, 1]), 2).tolist()
    [[[[0, 1], [2, 3]]]]
    """
    pixels, side = _pixels("pixel_shuffle", x, data_format), upscale_factor
    batch, height, width, channels = pixels.shape
    if side < 1 or channels % side**2:
        problem = f"{channels} channels do not fill squares with a side of {side}"
        raise op_error("pixel_shuffle", problem, input=x)
    split = [batch, height, width, channels // side**2, side, side]
    shape = [batch, height * side, width * side, channels // side**2]
    return _in_format(rearranged(pixels, split, [0, 1, 4, 2, 5, 3], shape), data_format)


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Undo `pixel_shuffle`."""
    pixels, side = _pixels("pixel_unshuffle", x, data_format), downscale_factor
    batch, height, width, channels = pixels.shape
    if side < 1 or height % side or width % side:
        problem = f"{height} by {width} pixels do not make squares with a side of {side}"
        raise op_error("pixel_unshuffle", problem, input=x)
    split = [batch, height // side, side, width // side, side, channels]
    shape = [batch, height // side, width // side, channels * side**2]
    return _in_format(rearranged(pixels, split, [0, 1, 3, 5, 2, 4], shape), data_format)


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave the groups of channels: the first of each, then the second of each, and so on."""
    pixels = _pixels("channel_shuffle", x, data_format)
    *others, channels = pixels.shape
    if groups < 1 or channels % groups:
        raise op_error(
            "channel_shuffle", f"{channels} channels do not make {groups} groups", input=x
        )
    split = [*others, groups, channels // groups]
    return _in_format(rearranged(pixels, split, [0, 1, 2, 4, 3], pixels.shape), data_format)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Mix neighbouring frames, where the batch is clips of `seg_num` frames (Lin et al., 2019).

    The first `shift_ratio` of the channels come from the frame before, and as many more from the
    frame after. Beyond a clip's ends are zeros.
    """
    pixels = _pixels("temporal_shift", x, data_format)
    frames, height, width, channels = pixels.shape
    if seg_num < 1 or frames % seg_num:
        raise op_error("temporal_shift", f"{frames} frames do not make clips of {seg_num}", input=x)
    if not 0 <= shift_ratio <= 0.5:
        problem = f"shift_ratio must be from 0 to 0.5, not {shift_ratio}"
        raise op_error("temporal_shift", problem, input=x)
    first, second = int(channels * shift_ratio), int(channels * 2 * shift_ratio)
    clips = pixels.reshape([frames // seg_num, seg_num, height, width, channels])
    with beside(x):
        shifted = zeros(clips.shape, x.dtype)
    shifted[:, 1:, ..., :first] = clips[:, :-1, ..., :first]
    shifted[:, :-1, ..., first:second] = clips[:, 1:, ..., first:second]
    shifted[..., second:] = clips[..., second:]
    return _in_format(shifted.flatten(0, 1), data_format)


def _windows(
    op: str,
    x: Tensor,
    sizes: Sequence[int],
    kernel_sizes: Size,
    strides: Size,
    paddings: Size,
    dilations: Size,
) -> list[Windows]:
    sides = integers(paddings)
    if len(sides) == 4:
        top, left, bottom, right = sides
        sides = [top, bottom, left, right]
    geometry = geometry_of(op, 2, strides, sides, dilations)
    kernel = per_axis(op, "kernel_sizes", kernel_sizes, 2)
    return [
        Windows(sizes[i], windows, kernel[i], geometry.stride[i], geometry.dilation[i], padding)
        for i, (windows, padding, _) in enumerate(geometry.sweeps(op, x, sizes, kernel))
    ]


def unfold(
    x: Tensor,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Size = 0,
    dilations: Size = 1,
    name: str | None = None,
) -> Tensor:
    """Return each window of images as a column, in [N, C * kernel height * kernel width, windows].

    Four `paddings` are the top, left, bottom and right.

    >>> F.unfold(sampan.to_tensor([[[[1.0, 2, 3]]]]), [1, 2]).tolist()
    [[[1.0, 2.0], [2.0, 3.0]]]
    """
    batch, channels, *sizes = to_channels_first("unfold", x, 2, "NCHW").shape
    down, across = _windows("unfold", x, sizes, kernel_sizes, strides, paddings, dilations)
    spread = channels_last(map_axes("unfold", x, down, across))
    split = [batch, down.windows, down.kernel, across.windows, across.kernel, channels]
    shape = [batch, down.windows * across.windows, channels * down.kernel * across.kernel]
    return channels_first(rearranged(spread, split, [0, 1, 3, 5, 2, 4], shape))


def fold(
    x: Tensor,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Size = 0,
    dilations: Size = 1,
    name: str | None = None,
) -> Tensor:
    """Add columns like those of `unfold` into their windows, in images of `output_sizes`."""
    batch, elements, windows = to_channels_first("fold", x, 1, "NCL").shape
    sizes = per_axis("fold", "output_sizes", output_sizes, 2)
    down, across = _windows("fold", x, sizes, kernel_sizes, strides, paddings, dilations)
    area, count = down.kernel * across.kernel, down.windows * across.windows
    if elements % area or windows != count:
        raise op_error("fold", f"expected {count} columns of a multiple of {area} values", input=x)
    split = [batch, elements // area, down.kernel, across.kernel, down.windows, across.windows]
    shape = [batch, down.output, across.output, elements // area]
    spread = channels_first(rearranged(x, split, [0, 4, 2, 5, 3, 1], shape))
    return map_axes("fold", spread, down, across, transposed=True)
