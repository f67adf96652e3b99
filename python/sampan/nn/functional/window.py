"""The arguments that convolution and pooling share, for one to three spatial axes."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.tensor.arguments import integers, op_error
from sampan.tensor.tensor import Tensor

Size: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int] | Sequence[Sequence[int]]


def per_axis(op: str, name: str, value: Any, rank: int) -> tuple[int, ...]:
    """Return a number for each spatial axis, given one integer or one for each."""
    if type(value) is int:
        return (value,) * rank
    values = tuple(integers(value))
    if len(values) not in (1, rank):
        problem = f"{name} must be one integer or one for each of {rank} axes, not {value}"
        raise op_error(op, problem)
    return values if len(values) == rank else values * rank


def plane_of(values: Sequence[int], filler: int = 1) -> tuple[int, ...]:
    """Return the height's and the width's among values for each axis. A line is one row."""
    return (filler, *values)[-2:]


class Geometry:
    """How a window moves. `plane` and `depth` are the engine's forms of that, for two kernels.

    `sides` has the padding before and after the first axis, then the second, and so on.
    """

    def __init__(
        self,
        stride: Sequence[int],
        dilation: Sequence[int],
        sides: Sequence[int],
        same: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self.stride, self.dilation, self._sides, self._same = stride, dilation, sides, same
        settings = (stride, 1), (dilation, 1), (sides[::2], 0), (sides[1::2], 0)
        across: list[Any] = [plane_of(*setting) for setting in settings]
        self.plane = _engine.Window(across[0], across[1], across[2], across[3], same, ceil_mode)
        down: list[Any] = [(values[0], filler) for values, filler in settings]
        self.depth = _engine.Window(down[0], down[1], down[2], down[3], same, ceil_mode)

    def sweeps(
        self, op: str, x: Tensor, sizes: Sequence[int], kernel: Sequence[int]
    ) -> list[tuple[int, int, int]]:
        """Return for each axis the number of windows, and the padding before and after."""
        windows = ((self.depth, 0), (self.plane, 0), (self.plane, 1))[-len(sizes) :]
        return [
            _engine.sweep(op, x, window, axis, size, span)
            for (window, axis), size, span in zip(windows, sizes, kernel, strict=True)
        ]

    def sides_for(self, op: str, x: Tensor, kernel: Sequence[int]) -> Sequence[int]:
        """Return the sides, which for "SAME" follow from the sizes of x [N, C, ...]."""
        if not self._same:
            return self._sides
        return [side for _, *ends in self.sweeps(op, x, x.shape[2:], kernel) for side in ends]


def _sides(op: str, padding: Any, rank: int, data_format: str) -> list[int]:
    if isinstance(padding, Sequence) and padding and isinstance(padding[0], Sequence):
        pairs = [integers(ends) for ends in padding]
        if data_format.endswith("C"):
            pairs.insert(1, pairs.pop())
        if [len(ends) for ends in pairs] != [2] * (rank + 2) or any(pairs[0] + pairs[1]):
            problem = f"padding needs a pair for each axis, with zeros for N and C, not {padding}"
            raise op_error(op, problem)
        return [side for ends in pairs[2:] for side in ends]
    if len(sides := integers(padding)) == 2 * rank:
        return sides
    return [side for side in per_axis(op, "padding", padding, rank) for _ in range(2)]


def _frozen(value: Any) -> Any:
    """Return a setting as a key: an integer, a string, or tuples of integers."""
    if type(value) is int or type(value) is str:
        return value
    if type(value) is not list and type(value) is not tuple:
        return tuple(integers(value))
    is_nested = value and type(value[0]) in (list, tuple)
    return tuple(map(_frozen if is_nested else operator.index, value))


@functools.lru_cache(maxsize=512)
def _geometry(
    op: str, rank: int, stride: Size, padding: Padding, dilation: Size, form: str, ceil_mode: bool
) -> Geometry:
    same = False
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise op_error(op, f"padding must be numbers, 'SAME' or 'VALID', not {padding!r}")
        same, padding = padding.upper() == "SAME", 0
    steps = per_axis(op, "stride", stride, rank), per_axis(op, "dilation", dilation, rank)
    return Geometry(*steps, _sides(op, padding, rank, form), same, ceil_mode)


def geometry_of(
    op: str,
    rank: int,
    stride: Size,
    padding: Padding,
    dilation: Size = 1,
    data_format: str = "NCHW",
    ceil_mode: bool = False,
) -> Geometry:
    """Return the geometry that an op's arguments describe."""
    if not (type(stride) is int and type(padding) is int and type(dilation) is int):
        stride, padding, dilation = _frozen(stride), _frozen(padding), _frozen(dilation)
    return _geometry(op, rank, stride, padding, dilation, data_format, ceil_mode)
