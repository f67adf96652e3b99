"""The live plot of the loss: a small SVG, which is cheap enough to redraw during training."""

import base64
import math
from collections.abc import Sequence
from typing import TypeAlias

from sampan.display.output import BLUE, GREY, ORANGE

Points: TypeAlias = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 420, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 404, 26, 184
_MOST_MARKERS = 40


def spans_decades(values: Sequence[float]) -> bool:
    """Whether a logarithmic axis shows `values` better."""
    return bool(values) and 0 < 30 * min(values) < max(values)


def trend_of(curve: Points) -> Points:
    """The means of 20 to 40 stretches of a curve that is long enough to be noisy, or else none."""
    if (size := math.ceil(len(curve) / 40)) < 2:
        return []
    stretches = (zip(*curve[n : n + size], strict=True) for n in range(0, len(curve), size))
    return [(sum(xs) / len(xs), sum(ys) / len(ys)) for xs, ys in stretches]


def _round_ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """A few round numbers from `low` to `high`."""
    rough = max((high - low) / 7, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def loss_chart(training: Points, evaluation: Points) -> str:
    """An `img` of pairs of updates and loss, since an untrusted notebook drops inline SVG."""
    series = [
        (name, colour, finite)
        for name, colour, points in (("loss", BLUE, training), ("eval_loss", ORANGE, evaluation))
        if (finite := [point for point in points if math.isfinite(point[1])])
    ]
    losses = [loss for _, _, points in series for _, loss in points]
    if len(losses) < 2:
        return ""
    is_log = spans_decades(losses)
    scaled = math.log10 if is_log else float
    low, high = scaled(min(losses)), scaled(max(losses))
    margin = max(0.05 * (high - low), 1e-3 * abs(high)) or 1
    low, high = low - margin, high + margin
    end = max(1, *(points[-1][0] for _, _, points in series))

    def across(updates: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * updates / end, 1)

    def down(loss: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (scaled(loss) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = GREY) -> str:
        return f'<text x="{x}" y="{y:g}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    def line(points: Points, colour: str, is_faint: bool = False) -> str:
        spots = " ".join(f"{across(updates):g},{down(loss):g}" for updates, loss in points)
        weight = 'opacity=".35"' if is_faint else 'stroke-width="1.8" stroke-linejoin="round"'
        return f'<polyline points="{spots}" fill="none" stroke="{colour}" {weight}/>'

    ticks = _round_ticks(low, high, is_log)
    if is_log:
        steps = (1, 3) if len(ticks) < 4 else (1,)
        ticks = [step * 10**power for power in (ticks[0] - 1, *ticks) for step in steps]
        ticks = [tick for tick in ticks if low <= scaled(tick) <= high]
    parts = [text((_LEFT + _RIGHT) / 2, _HEIGHT - 4, "updates")]
    for tick in ticks:
        parts.append(f'<path d="M{_LEFT} {down(tick)}H{_RIGHT}" stroke="{GREY}" opacity=".25"/>')
        parts.append(text(_LEFT - 6, down(tick) + 4, f"{tick:.5g}", "end"))
    parts.append(f'<path d="M{_LEFT} {_BOTTOM}H{_RIGHT}" stroke="{GREY}"/>')
    for tick in _round_ticks(0, end, 1):
        label = f"{tick / 1000:,g}k" if tick and end >= 10_000 else f"{tick:g}"
        parts.append(text(across(tick), _BOTTOM + 15, label))
    for position, (name, colour, points) in enumerate(series):
        trend = trend_of(points) if name == "loss" else []
        parts.append(line(points, colour, is_faint=bool(trend)))
        parts += [line(trend, colour)] if trend else []
        if len(points) <= (1 if name == "loss" else _MOST_MARKERS):
            spots = [(across(updates), down(loss)) for updates, loss in points]
            parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in spots]
        left = _LEFT + 64 * position
        parts.append(f'<path d="M{left} 10h14" stroke="{colour}" stroke-width="2.5"/>')
        parts.append(text(left + 19, 14, name, "start", colour))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'font-family="system-ui,sans-serif" font-size="11">{"".join(parts)}</svg>'
    )
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<img alt="The loss by update" width="{_WIDTH}" height="{_HEIGHT}" src="{source}">'
