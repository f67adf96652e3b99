"""A search along a line for the strong Wolfe conditions (Nocedal and Wright, section 3.5)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sampan.tensor.tensor import Tensor

# The shares of the first slope by which the loss must fall, and to which the slope must.
_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_VISITS = 26


class Point(NamedTuple):
    """A place on the line."""

    length: float
    loss: float
    slope: float
    gradient: Tensor


def _cubic_minimum(a: Point, b: Point, low: float, high: float) -> float:
    """Return where the cubic through two points is least in [low, high], or else the middle."""
    a, b = (a, b) if a.length < b.length else (b, a)
    width = b.length - a.length
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width if width else math.nan
    square = bend * bend - a.slope * b.slope
    if 0 <= square < math.inf and (divisor := b.slope - a.slope + 2 * math.sqrt(square)):
        best = b.length - width * (b.slope + math.sqrt(square) - bend) / divisor
        return min(max(best, low), high)
    return (low + high) / 2


def strong_wolfe(
    visit: Callable[[float], Point], start: Point, length: float, resolution: float
) -> Point:
    """Return a point that meets the conditions, or the best one found. `length` is tried first."""

    def falls(point: Point) -> bool:
        return point.loss <= start.loss + _DECREASE * point.length * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    # Go further until two points have an acceptable one between them.
    best, other, visits = start, visit(length), 1
    while falls(other) and (best is start or other.loss < best.loss):
        if is_flat(other) or visits == _MOST_VISITS:
            return other
        if other.slope >= 0:
            best, other = other, best
            break
        nearest = other.length + 0.01 * (other.length - best.length)
        length = _cubic_minimum(best, other, nearest, 10 * other.length)
        best, other, visits = other, visit(length), visits + 1

    was_at_edge = False
    for _ in range(visits, _MOST_VISITS):
        low, high = sorted([best.length, other.length])
        if high - low < resolution:
            break
        length = _cubic_minimum(best, other, low, high)
        # One trial near an end is allowed, but two in a row would hardly narrow the interval.
        inside = min(max(length, low + (high - low) / 10), high - (high - low) / 10)
        was_at_edge = inside != length and not was_at_edge and low < length < high
        point = visit(length if was_at_edge else inside)
        if not falls(point) or point.loss >= best.loss:
            other = point
        elif is_flat(point):
            return point
        else:
            other = best if point.slope * (other.length - best.length) >= 0 else other
            best = point
    return best
