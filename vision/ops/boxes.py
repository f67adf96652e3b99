"""Anchors, and boxes as changes to them."""

import math
from collections.abc import Sequence
from typing import Any

import sampan
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import count_to
from sampan.tensor.tensor import Tensor


def constant(values: Any, x: Tensor) -> Tensor:
    """Return numbers with the type and device of x."""
    return sampan.to_tensor(values, x.dtype, x.place)


def counted(count: int, x: Tensor) -> Tensor:
    """Return 0, 1, ... with the type and device of x."""
    return count_to(count, x).astype(x.dtype)


def grid(height: int, width: int, x: Tensor) -> Tensor:
    """Return each cell's column and row, as [height, width, 1, 2]."""
    places = counted(width, x), counted(height, x).unsqueeze(1)
    return sampan.stack([each.expand([height, width]) for each in places], -1).unsqueeze(2)


def corners(centres: Tensor, sides: Tensor, margin: float = 0) -> Tensor:
    """Return boxes. A `margin` of 1 is for those that include their last pixel."""
    return sampan.concat([centres - sides / 2, centres + sides / 2 - margin], -1)


def sides_of(boxes: Tensor, margin: float = 0) -> Tensor:
    """Return the widths and heights."""
    return boxes[..., 2:] - boxes[..., :2] + margin


def area_of(sides: Tensor) -> Tensor:
    """Return the areas, with a negative side as zero."""
    return sides[..., 0].clip(0) * sides[..., 1].clip(0)


def overlaps(first: Tensor, second: Tensor, margin: float = 0) -> Tensor:
    """Return the intersection over the union, [..., m, n], of boxes [..., m, 4] and [..., n, 4]."""
    # With an edge in a row of its own, the long axis is innermost.
    a = first.unsqueeze(-2).unbind(-1)
    b = [edge.contiguous() for edge in second.unsqueeze(-3).unbind(-1)]
    wide, high = (a[i + 2].minimum(b[i + 2]) - a[i].maximum(b[i]) for i in (0, 1))
    shared = ((wide + margin) * (high + margin)) * (wide.minimum(high) >= 0)
    both = area_of(sides_of(first, margin)).unsqueeze(-1) + area_of(
        sides_of(second, margin)
    ).unsqueeze(-2)
    return shared / (both - shared).clip(1e-30)


def decoded(
    anchors: Tensor, changes: Tensor, margin: float, most_growth: float = math.inf
) -> Tensor:
    """Move anchors by shares of their sides, and scale them by exponentials."""
    sides = sides_of(anchors, margin)
    centres = anchors[..., :2] + sides * (changes[..., :2] + 0.5)
    return corners(centres, sides * changes[..., 2:].clip(max=most_growth).exp(), margin)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Write boxes [N, 4] as changes [N, M, 4] to each of the priors [M, 4], or the reverse.

    A change is the centre's shift over the prior's sides, and the logarithm of the sides' growth,
    divided by `prior_box_var`: four numbers, or four for each prior. 'decode_center_size' repeats
    the priors along `axis` of the changes. Boxes that are not normalised include their last pixel.
    """
    operands = {"prior_box": prior_box, "target_box": target_box}
    encodes = code_type == "encode_center_size"
    if not (encodes or code_type == "decode_center_size") or axis not in (0, 1):
        raise op_error(
            "box_coder", f"there is no code type {code_type!r} on axis {axis}", **operands
        )
    fits = (
        target_box.shape[1:] == [4]
        if encodes
        else (target_box.shape[2:] == [4] and prior_box.shape[:1] == [target_box.shape[1 - axis]])
    )
    scales = prior_box_var
    if not isinstance(scales, Tensor):
        scales = constant([1] * 4 if scales is None else scales, prior_box)
    if not fits or prior_box.shape[1:] != [4] or scales.shape not in ([4], prior_box.shape):
        raise op_error("box_coder", "the shapes do not fit", **operands, prior_box_var=scales)
    margin = 0 if box_normalized else 1
    if not encodes:
        scales = scales.unsqueeze(axis) if scales.ndim == 2 else scales
        return decoded(prior_box.unsqueeze(axis), target_box * scales, margin)
    sides, targets = sides_of(prior_box, margin), target_box.unsqueeze(1)
    shifts = ((targets[..., :2] + targets[..., 2:]) / 2 - prior_box[:, :2]) / sides - 0.5
    return sampan.concat([shifts, (sides_of(targets, margin) / sides).abs().log()], -1) / scales


def _listed(values: float | Sequence[float]) -> list[float]:
    return list(values) if isinstance(values, Sequence) else [values]


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: float | Sequence[float],
    max_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return SSD's anchors for each cell of `input`, as shares of `image`, and their variances.

    Both are [H, W, anchors, 4]. Each minimum size gives a square, a box for each other ratio of
    width to height (with `flip` also its inverse), and a square between it and its maximum size.
    `min_max_aspect_ratios_order` puts that second. `steps` is a cell's width and height.
    """
    least, most = _listed(min_sizes), _listed(max_sizes or [])
    operands = {"input": input, "image": image}
    if input.ndim != 4 or image.ndim != 4 or 0 in input.shape[2:] + image.shape[2:]:
        raise op_error("prior_box", "expected images [N, C, H, W]", **operands)
    if len(variance) != 4 or len(steps) != 2 or len(most) not in (0, len(least)):
        problem = "expected four variances, two steps, and no maximum sizes or one for each minimum"
        raise op_error("prior_box", problem, **operands)
    if not least or not all(0 < each < math.inf for each in least + most + _listed(aspect_ratios)):
        raise op_error("prior_box", "sizes and ratios must be positive and finite", **operands)
    ratios = [1.0]
    for ratio in _listed(aspect_ratios):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sides = []
    for at, size in enumerate(least):
        group = [(size * ratio**0.5, size / ratio**0.5) for ratio in ratios]
        if most:
            side = math.sqrt(size * most[at])
            group.insert(1 if min_max_aspect_ratios_order else len(group), (side, side))
        sides += group
    (height, width), extent = input.shape[2:], image.shape[:1:-1]
    cell = (extent[0] / width, extent[1] / height) if 0 in steps else steps
    centres = (grid(height, width, input) + offset) * constant(cell, input)
    boxes = corners(centres, constant(sides, input)) / constant(extent * 2, input)
    return boxes.clip(0, 1) if clip else boxes, constant(variance, input).expand(
        boxes.shape
    ).clone()
