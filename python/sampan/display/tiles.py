"""A grid of images with captions, masks and boxes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sampan.display.output import GREY, RED
from sampan.display.plots import shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHANNELS = (1, 3, 4)
_MOST_IN_LEGEND = 24


@dataclasses.dataclass
class Tile:
    """`pixels` is uint8 [H, W, 3] and `mask` holds classes. Each box is a label and its corners."""

    pixels: NDArray[np.uint8]
    caption: str = ""
    is_wrong: bool = False
    mask: NDArray[Any] | None = None
    boxes: Sequence[tuple[int, Sequence[float]]] = ()
    # Small print below the image.
    note: str = ""


def class_name(classes: Sequence[Any] | None, label: int) -> str:
    """The name of `label`, or its number if it has none."""
    return str(classes[label] if classes is not None and 0 <= label < len(classes) else label)


def is_image(shape: Sequence[int]) -> bool:
    """Whether one sample's field has the shape [H, W], [C, H, W] or [H, W, C]."""
    if len(shape) == 3:
        return shape[0] in _CHANNELS or shape[2] in _CHANNELS
    return len(shape) == 2 and min(shape) > 1


def as_pixels(image: NDArray[Any], transform: Any) -> NDArray[np.uint8]:
    """`image` without what `transform` normalised. Values of no usual range are stretched."""
    from sampan.datasets.annotated import transform_steps
    from sampan.vision.transforms import Normalize

    values = np.atleast_3d(image).astype(np.float64)
    if image.ndim == 3 and image.shape[0] in _CHANNELS:
        values = np.moveaxis(values, 0, -1)
    steps = [step for step in transform_steps(transform) if isinstance(step, Normalize)]
    for step in reversed(steps):
        values = values * np.asarray(step.std) + np.asarray(step.mean)
    values = np.nan_to_num(values[..., :3], posinf=0, neginf=0)
    # Noise or erasing that follows the normalisation leaves some values outside the range.
    low, high = np.quantile(values, [0.2, 0.8] if steps else [0, 1])
    is_of_bytes = image.dtype == np.uint8 or any(np.max(step.std) > 2 for step in steps)
    if low > -0.01 and high < 1.01 and not is_of_bytes:
        values = values * 255
    elif not (low > -0.5 and high < 255.5):
        values = (values - values.min()) * 255 / (np.ptp(values) or 1)
    pixels = np.clip(values.round(), 0, 255).astype(np.uint8)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def _colours(labels: NDArray[Any]) -> NDArray[Any]:
    """RGBA for classes. Class 0 is clear, and labels that are usually ignored are white."""
    from matplotlib import colormaps

    palette = colormaps["tab20"]([*range(2, 20, 2), 0, *range(3, 20, 2), 1])
    colours: NDArray[Any] = palette[(labels - 1) % len(palette)]
    colours[(labels == 255) | (labels < 0)] = 1
    colours[..., 3] = np.where(labels == 0, 0, 0.55)
    return colours


def _fitted(text: str, width: int) -> str:
    return "\n".join(shortened(line, width) for line in text.splitlines())


def draw_tiles(tiles: Sequence[Tile], classes: Sequence[Any] | None, columns: int) -> Figure:
    """Draw `tiles` in rows of `columns`."""
    from matplotlib.patches import Patch, Rectangle

    from sampan.display.picture import Picture

    masked = sorted({int(n) for t in tiles if t.mask is not None for n in np.unique(t.mask) if n})
    masked = masked[:_MOST_IN_LEGEND]
    columns = min(columns, len(tiles))
    rows = math.ceil(len(tiles) / columns)
    side = min(max(9.6 / columns, 1.2), 2.4)
    aspect = np.clip(max(tile.pixels.shape[0] / tile.pixels.shape[1] for tile in tiles), 0.3, 1.3)
    caption = 0.2 * max(len(f"{tile.caption}\n{tile.note}".strip().split("\n")) for tile in tiles)
    height = rows * (side * aspect + caption) + 0.25 * math.ceil(len(masked) / columns)
    picture = Picture(side * columns, height)
    for position, tile in enumerate(tiles, 1):
        axes = picture.add_subplot(rows, columns, position)
        axes.set_axis_off()
        axes.imshow(tile.pixels)
        title = _fitted(tile.caption, round(13 * side))
        axes.set_title(title, size=9, pad=3, color=RED if tile.is_wrong else GREY)
        if tile.note:
            note = _fitted(tile.note, round(13 * side))
            axes.text(0.5, -0.03, note, size=8, ha="center", va="top", transform=axes.transAxes)
        if tile.mask is not None:
            axes.imshow(_colours(tile.mask), interpolation="nearest")
        for label, (left, top, right, bottom) in tile.boxes:
            colour = tuple(_colours(np.array([label + 1]))[0, :3])
            size = right - left, bottom - top
            axes.add_artist(Rectangle((left - 0.5, top - 0.5), *size, fill=False, color=colour))
            name, box = shortened(class_name(classes, label), 14), {"color": colour, "pad": 0}
            axes.text(left, top, name, size=7, va="top", color="#111", bbox=box, clip_on=True)
    if masked:
        picture.legend(
            [Patch(facecolor=colour[:3], edgecolor=GREY) for colour in _colours(np.array(masked))],
            [shortened(class_name(classes, label), 16) for label in masked],
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=9,
        )
    return picture.finish()
