"""Plots of a run, of a search for the learning rate, and of a confusion matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sampan.display.history import Rows, changing_rates, series, value_names
from sampan.display.loss_chart import Points, spans_decades, trend_of
from sampan.display.output import BLUE, GREY, ORANGE, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_MARKERS = 40
_MOST_CLASSES_NAMED, _MOST_CLASSES_COUNTED = 60, 25


def shortened(name: object, most: int = 24) -> str:
    """`name`, without its middle if it is longer than `most`."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _style(axes: Axes, **labels: str) -> None:
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GREY, alpha=0.2)


def _make_logarithmic(axes: Axes, axis: str) -> None:
    """Matplotlib's own labels are formulas, and a picture's text is literal."""
    from matplotlib.ticker import NullFormatter

    axes.set(**{f"{axis}scale": "log"})
    getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
    getattr(axes, f"{axis}axis").set_minor_formatter(NullFormatter())


def plot_history(rows: Rows, curve: Points, names: str | Sequence[str] | None = None) -> Figure:
    """A panel for each of `names`, with its evaluation. The default is every value that changes."""
    from matplotlib.ticker import MaxNLocator

    from sampan.display.picture import Picture

    known = list(dict.fromkeys([*["loss"] * bool(curve), *value_names(rows)]))
    if not known:
        raise ValueError("plot: the history is empty")
    if names is None:
        names = [name for name in known if name[:5] != "eval_" or name[5:] not in known]
        names += changing_rates(rows)
    names = [names] if isinstance(names, str) else list(names)
    known += [name for row in rows[-1:] for name in row if name not in known and series(rows, name)]
    if not names or not set(names) <= set(known):
        raise ValueError(f"plot: expected some of the names {known}, but got {names}")
    columns = 2 if len(names) == 4 else min(len(names), 3)
    lines = math.ceil(len(names) / columns)
    picture = Picture(1.6 + 2.9 * columns, 2.9 * lines)
    for position, name in enumerate(names, 1):
        axes = picture.add_subplot(lines, columns, position)
        own = curve if name == "loss" and curve else series(rows, name)
        evaluated = series(rows, f"eval_{name}")
        if trend := trend_of(curve) if name == "loss" else []:
            axes.plot(*zip(*curve, strict=True), c=BLUE, alpha=0.35, linewidth=1)
        for label, points in (("train", trend or own), ("eval", evaluated)):
            if points:
                colour = ORANGE if label == "eval" or name.startswith("eval_") else BLUE
                marker = "o" if len(points) <= _MOST_MARKERS and points is not trend else ""
                axes.plot(*zip(*points, strict=True), c=colour, label=label, marker=marker, ms=4)
        if evaluated:
            axes.legend(frameon=False)
        if "loss" in name and spans_decades([value for _, value in (*own, *evaluated)]):
            _make_logarithmic(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        _style(axes, title=name, xlabel="updates")
    return picture.finish()


def plot_lr_search(rates: ArrayLike, losses: ArrayLike, suggestion: float | None) -> Figure:
    """The loss against the learning rate, with the `suggestion` marked."""
    from sampan.display.picture import Picture

    picture = Picture(5.6, 3.3)
    axes = picture.add_subplot()
    axes.plot(rates, losses, color=BLUE)
    _make_logarithmic(axes, "x")
    values = np.asarray(losses, float)
    values = values[np.isfinite(values)]
    if values.size and 0 < (fall := values[0] - values.min()) < values.max() - values[0]:
        # The divergence at the end would flatten the part that matters.
        axes.set_ylim(values.min() - 0.1 * fall, values[0] + fall)
    if suggestion is not None:
        axes.axvline(suggestion, color=ORANGE, linestyle="--", label=f"suggested: {suggestion:.2g}")
        axes.legend(frameon=False, loc="lower left")
    _style(axes, xlabel="learning rate", ylabel="loss")
    return picture.finish()


def plot_confusion_matrix(
    matrix: ArrayLike, classes: Sequence[Any] | None = None, normalize: bool = False
) -> Figure:
    """Counts with a row for each true class, or with `normalize` each row's shares.

    The shade is always the share. Up to 25 classes get numbers in the cells, and up to 60 names.
    """
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import PercentFormatter

    from sampan.display.picture import Picture

    counts = np.asarray(matrix)
    size = len(counts) if counts.ndim else 0
    names = list(map(shortened, range(size) if classes is None else classes))
    if not size or counts.shape != (len(names), len(names)):
        raise ValueError(
            f"plot_confusion_matrix: expected a square matrix for {len(names)} classes, "
            f"but got the shape {list(counts.shape)}"
        )
    totals = counts.sum(1, keepdims=True)
    shares = counts / np.where(totals, totals, 1)
    is_named, is_counted = size <= _MOST_CLASSES_NAMED, size <= _MOST_CLASSES_COUNTED
    longest = max(map(len, names)) if is_named else 3
    side = min(2.2 + 0.3 * size, 9) + 0.06 * longest
    picture = Picture(side + 0.8 * (not is_counted), side)
    axes = picture.add_subplot(xlabel="predicted", ylabel="true")
    # The root keeps rare mistakes visible beside a full diagonal.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    if is_named:
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if not is_counted:
            slant = {"rotation": 90}
        axes.set_xticks(range(size), names, **(slant if longest > 2 else {}))
        axes.set_yticks(range(size), names)
    if is_counted:
        for row, column in np.argwhere(counts):
            share = shares[row, column]
            text = f"{share:.0%}" if normalize else f"{counts[row, column]:.0f}"
            colour, points = "white" if share > 0.35 else "#123", min(9, 36 / len(text))
            axes.text(column, row, text, ha="center", va="center", color=colour, size=points)
    else:
        picture.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="of the true class")
    return picture.finish()
