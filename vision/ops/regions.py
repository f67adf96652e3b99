"""Features of a fixed size from boxes of any size.

x is [N, C, H, W] and `boxes` is [R, 4], image after image; `boxes_num` [N] counts each image's.
`spatial_scale` turns a box into pixels of x. Only x gets a gradient.
"""

from collections.abc import Sequence

import sampan
from sampan import _engine, nn
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.manipulation import regroup
from sampan.tensor.tensor import Tensor
from sampan.vision.ops.boxes import counted

Size = int | Sequence[int]


class _Regions:
    """The checked arguments. Weights are [R, bins, pixels], for the rows and for the columns."""

    def __init__(self, op: str, x: Tensor, boxes: Tensor, boxes_num: Tensor, size: Size) -> None:
        operands = {"x": x, "boxes": boxes, "boxes_num": boxes_num}
        self.bins = list(size) if isinstance(size, Sequence) else [size, size]
        if x.ndim != 4 or boxes.shape[1:] != [4] or boxes_num.shape != x.shape[:1]:
            raise op_error(
                op, "expected x [N, C, H, W], boxes [R, 4] and boxes_num [N]", **operands
            )
        if len(self.bins) != 2 or min(self.bins) < 1:
            raise op_error(op, f"expected one or two positive sizes but got {size}", **operands)
        if not x.is_floating_point() or boxes_num.is_floating_point():
            raise op_error(
                op, "expected floats in x and integers in boxes_num", TypeError, **operands
            )
        self.x = widened(x)
        self.boxes = boxes.detach().to(self.x)
        counts = boxes_num.to(x.place, "int64")
        owners = (counted(len(boxes), counts).unsqueeze(1) >= counts.cumsum(0)).sum(1)
        # The kernel refuses -1.
        owners = _engine.where((counts.sum() == len(boxes)) & (counts >= 0).all(), owners, -1)
        self.owners = owners.unsqueeze([1, 2]).expand([-1, *self.bins])

    def axes(self, boxes: Tensor) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Return, down and across, the two edges [R, 1, 1], the bins [bins, 1] and the pixels."""
        edges = boxes.unsqueeze([1, 2]).unbind(-1)
        return [
            (
                edges[1 - axis],
                edges[3 - axis],
                counted(bins, boxes).unsqueeze(1),
                counted(size, boxes),
            )
            for axis, (bins, size) in enumerate(zip(self.bins, self.x.shape[2:], strict=True))
        ]


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    return (x.abs() + 0.5).floor() * x.sign()


def _covered(start: Tensor, stop: Tensor, pixels: Tensor) -> Tensor:
    return ((pixels >= start) & (pixels < stop)).astype(pixels.dtype)


def _interpolating(start: Tensor, size: Tensor, pixels: Tensor, ratio: int) -> Tensor:
    """Return each pixel's weight in the mean of evenly spaced samples of each bin."""
    count = sampan.full_like(size, ratio) if ratio > 0 else size.ceil()
    spacing = size / count.clip(1)
    first: Tensor | int = 0
    if ratio <= 0:
        # Several samples are more than half a pixel apart, so four at most are near each pixel.
        first = ((pixels - 1 - start) / spacing.clip(0.5) - 0.5).floor().clip(0) * (count > 1)
    weights: Tensor | int = 0
    for step in range(ratio if ratio > 0 else 5):
        place = start + (first + step + 0.5) * spacing
        is_read = (count > first + step) & (place >= -1) & (place <= len(pixels))
        nearness = 1 - (place.clip(0, max(len(pixels) - 1, 0)) - pixels).abs()
        weights = weights + _engine.relu(nearness) * is_read
    return weights / count.clip(1)


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Average bilinear samples in each bin of each box, into [R, C, *output_size].

    `boxes` [R, 4] go image after image, and `boxes_num` [N] counts each image's. A bin has
    `sampling_ratio` samples each way, or by default about one for each pixel. With `aligned`, a
    pixel's centre is at a half; without, at a whole number, and a box is at least a pixel wide.
    """
    regions = _Regions("roi_align", x, boxes, boxes_num, output_size)
    if sampling_ratio > 256:
        raise op_error("roi_align", f"sampling_ratio is at most 256, not {sampling_ratio}", x=x)
    weights = []
    for low, high, bins, pixels in regions.axes(regions.boxes * spatial_scale - 0.5 * aligned):
        size = (high - low if aligned else (high - low).clip(1)) / len(bins)
        weights.append(_interpolating(low + bins * size, size, pixels, sampling_ratio))
    return _engine.region_sum(regions.x, regions.owners, *weights).astype(x.dtype)


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Size,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Take the maximum in each bin of each box, rounded to pixels, or 0 outside the image.

    The arguments and the result are those of `roi_align`.
    """
    regions = _Regions("roi_pool", x, boxes, boxes_num, output_size)
    masks = []
    for low, high, bins, pixels in regions.axes(_rounded(regions.boxes * spatial_scale)):
        size = (high - low + 1).clip(1) / len(bins)
        masks.append(
            _covered(low + (bins * size).floor(), low + ((bins + 1) * size).ceil(), pixels)
        )
    places = _engine.region_argmax(regions.x, regions.owners, *masks).transpose([0, 2, 3, 1])
    found = x.transpose([0, 2, 3, 1]).flatten(0, 2).unsqueeze([1, 1]).take_along_axis(places, 0)
    return _engine.where(places >= 0, found, 0).transpose([0, 3, 1, 2])


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Size,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Average each bin of each box over channels of its own, as R-FCN does.

    The arguments are those of `roi_align`. x has a channel for each bin of each result channel.
    """
    regions = _Regions("psroi_pool", x, boxes, boxes_num, output_size)
    (down, across), (images, channels, height, width) = regions.bins, x.shape
    count = down * across
    if channels % count:
        raise op_error("psroi_pool", f"the channels must be a multiple of the {count} bins", x=x)
    weights = []
    for low, high, bins, pixels in regions.axes(_rounded(regions.boxes)):
        low = low * spatial_scale
        size = ((high + 1) * spatial_scale - low).clip(0.1) / len(bins)
        mask = _covered((bins * size + low).floor(), ((bins + 1) * size + low).ceil(), pixels)
        weights.append(mask / mask.sum(-1, keepdim=True).clip(1))
    # Each bin's channels become an image of their own.
    planes = regroup(regions.x, [images, channels // count, count, height, width])
    owners = regions.owners * count + counted(count, regions.owners).reshape(regions.bins)
    planes = planes.transpose([0, 2, 1, 3, 4]).flatten(0, 1)
    return _engine.region_sum(planes, owners, *weights).astype(x.dtype)


class _RegionLayer(nn.Layer):
    def __init__(self, output_size: Size, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIAlign(_RegionLayer):
    """Applies `roi_align`."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, -1, aligned)


class RoIPool(_RegionLayer):
    """Applies `roi_pool`."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionLayer):
    """Applies `psroi_pool`."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)
