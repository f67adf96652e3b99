"""Sums of products over named axes, lowered to matrix products."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

from sampan import _engine
from sampan.tensor.arguments import integers, op_error, resolve_axis
from sampan.tensor.diagonals import diagonal
from sampan.tensor.manipulation import regroup

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

# A character for each axis.
Term: TypeAlias = str
Shapes: TypeAlias = tuple[tuple[int, ...], ...]

# Names for the axes of an ellipsis. No tensor has more.
_UNNAMED = "0123456789"
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


@dataclass(frozen=True)
class _Plan:
    """Calls on a list of tensors. Each is a function, its operands' places, and more arguments."""

    calls: list[tuple[Any, tuple[int, ...], tuple[Any, ...]]]

    def run(self, operands: Sequence[Tensor]) -> Tensor:
        values: list[Any] = list(operands)
        for function, places, arguments in self.calls:
            # The result takes the first operand's place, so that temporaries die early.
            first = values[places[0]]
            if len(places) == 1:
                values[places[0]] = function(first, *arguments)
            else:
                values[places[0]], values[places[1]] = function(first, values[places[1]]), None
        result: Tensor = values[0]
        return result


def summed(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Sum over axes, in the type of x."""
    return _engine.sum(x, axes, False).astype(x.dtype)


class _Planner:
    def __init__(self, terms: Sequence[Term], shapes: Shapes, output: Term) -> None:
        self.terms, self.output = dict(enumerate(terms)), output
        self.plan = _Plan([])
        self.sizes: dict[str, int] = {}
        for term, shape in zip(terms, shapes, strict=True):
            for label, size in zip(term, shape, strict=True):
                known = self.sizes.get(label, 1)
                if size != shape[term.index(label)] or (size != known and 1 not in (size, known)):
                    raise ValueError(f"axes that go together have the sizes {known} and {size}")
                self.sizes[label] = known if size == 1 else size
        for place, shape in enumerate(shapes):
            self._simplify(place, shape)
        for place in self.terms:
            self._sum_unless(place, self._needed_beside(place))
        while len(self.terms) > 1:
            self._contract(*min(itertools.combinations(self.terms, 2), key=self._cost))
        self._arrange(0, output)

    def _call(self, function: Any, place: int, *arguments: Any) -> None:
        self.plan.calls.append((function, (place,), arguments))

    def _count(self, labels: Any) -> int:
        return prod(self.sizes[label] for label in labels)

    def _needed_beside(self, *places: int) -> str:
        others = (term for place, term in self.terms.items() if place not in places)
        return self.output + "".join(others)

    def _simplify(self, place: int, shape: tuple[int, ...]) -> None:
        """Drop the axes that only broadcast, and take the diagonals of repeated labels."""
        term = self.terms[place]
        stretched = [axis for axis, label in enumerate(term) if shape[axis] != self.sizes[label]]
        if stretched:
            self._call(_engine.squeeze, place, stretched)
        term = "".join(label for axis, label in enumerate(term) if axis not in stretched)
        for label in list(Counter(term).elements()):
            if term.count(label) > 1:
                first = term.index(label)
                self._call(diagonal, place, 0, first, term.index(label, first + 1))
                term = term.replace(label, "", 2) + label
        self.terms[place] = term

    def _sum_unless(self, place: int, needed: str) -> None:
        term = self.terms[place]
        if axes := [axis for axis, label in enumerate(term) if label not in needed]:
            self._call(summed, place, axes)
            self.terms[place] = "".join(label for label in term if label in needed)

    def _arrange(self, place: int, *groups: str) -> None:
        """Order the axes as one group lists them, or make an axis of each of several groups."""
        term, wanted = self.terms[place], "".join(groups)
        if term != wanted:
            self._call(_engine.transpose, place, [term.index(label) for label in wanted])
        if len(groups) > 1 and any(len(group) != 1 for group in groups):
            self._call(regroup, place, [self._count(group) for group in groups])

    def _cost(self, pair: tuple[int, int]) -> tuple[bool, int, int]:
        """Outer products come last, and otherwise the pair that frees the most memory first."""
        left, right = (set(self.terms[place]) for place in pair)
        growth = self._count((left | right) & set(self._needed_beside(*pair)))
        growth -= self._count(left) + self._count(right)
        return bool(left and right and not left & right), growth, self._count(left | right)

    def _contract(self, first: int, second: int) -> None:
        left, right = self.terms[first], self.terms[second]
        needed = self._needed_beside(first, second)
        batch = "".join(label for label in left if label in right and label in needed)
        inner = "".join(label for label in left if label not in needed)
        rows = "".join(label for label in left if label not in right)
        columns = "".join(label for label in right if label not in left)
        if inner and (rows or columns):
            term = batch + rows + columns
            self._arrange(first, *batch, rows, inner)
            self._arrange(second, *batch, inner, columns)
            self.plan.calls.append((_engine.matmul, (first, second), ()))
            if len(rows) != 1 or len(columns) != 1:
                self._call(regroup, first, [self.sizes[label] for label in term])
        else:
            term = "".join(sorted({*left, *right}, key=(needed + left).index))
            for place, own in (first, left), (second, right):
                self._arrange(place, *(label if label in own else "" for label in term))
            self.plan.calls.append((_engine.multiply, (first, second), ()))
        del self.terms[second]
        self.terms[first] = term
        self._sum_unless(first, needed)


def _spelt_out(text: str, rank: int | None, unnamed: int = 0) -> Term:
    """Name the axes of a term's ellipsis: those that a rank leaves, or else so many."""
    match = _TERM.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} must be letters, with at most one '...'")
    before, dots, after = match.groups()
    if rank is not None:
        unnamed = rank - len(before + after)
        if unnamed < 0 or (unnamed and not dots):
            raise ValueError(f"{text!r} does not fit {rank} axes")
    return before + (_UNNAMED[:unnamed][::-1] if dots else "") + after


@functools.lru_cache(maxsize=1024)
def _plan(equation: str, shapes: Shapes) -> _Plan:
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(shapes):
        raise ValueError(f"{equation!r} has {len(texts)} terms for {len(shapes)} operands")
    terms = [_spelt_out(text, len(shape)) for text, shape in zip(texts, shapes, strict=True)]
    uses = Counter("".join(terms))
    if not arrow:
        result = "..." + "".join(sorted(k for k in uses if k.isalpha() and uses[k] == 1))
    output = _spelt_out(result, None, sum(label in uses for label in _UNNAMED))
    if len(set(output) & set(uses)) != len(output):
        raise ValueError(f"the result of {equation!r} repeats a letter, or has a new one")
    return _Planner(terms, shapes, output).plan


def contract(op: str, equation: str, *operands: Tensor) -> Tensor:
    """Do `einsum`, with errors that name `op`."""
    try:
        plan = _plan(equation, tuple([tuple(_engine.shape(each)) for each in operands]))
    except ValueError as error:
        named = {f"operand {place}": each for place, each in enumerate(operands)}
        raise op_error(op, str(error), **named) from None
    return plan.run(operands) if plan.calls else _engine.clone(operands[0])


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply the operands, whose axes the equation names, and sum the axes that the result lacks.

    `...` stands for any number of axes, and axes of size one broadcast. Without `->`, the result
    has the letters that appear once, in alphabetical order. Operands are multiplied two at a
    time, in an order that keeps the partial results small.

    >>> sampan.einsum("bij,bjk->bik", sampan.ones([5, 2, 3]), sampan.ones([5, 3, 4])).shape
    [5, 2, 4]
    """
    if not isinstance(equation, str):
        raise op_error("einsum", f"expected a string but got {type(equation).__name__}", TypeError)
    return contract("einsum", equation, *operands)


def _paired_axes(x: Tensor, y: Tensor, axes: Any) -> tuple[list[int], list[int]]:
    if isinstance(axes, _engine.TensorBase):
        axes = _engine.to_numpy(axes, True).tolist()
    if not isinstance(axes, Sequence):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise op_error("tensordot", f"there are not {axes} axes to sum", x=x, y=y)
        return list(range(x.ndim - axes, x.ndim)), list(range(axes))
    if not axes or not isinstance(axes[0], Sequence | _engine.TensorBase):
        axes = [axes]
    if len(axes) > 2:
        raise op_error("tensordot", f"expected two lists of axes but got {len(axes)}", x=x, y=y)
    left, right = integers(axes[0]), integers(axes[-1])
    return left + right[len(left) :], right + left[len(right) :]


def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum products over pairs of axes. The result has the other axes of x, and then those of y.

    `axes` is a count of last axes of x and first of y, a list of axes of both, or a list for each,
    of which the shorter is completed from the longer.
    """
    left, right = list("abcdefghij"[: x.ndim]), list("ABCDEFGHIJ"[: y.ndim])
    for shared, (own, other) in zip(
        "pqrstuvwxy", zip(*_paired_axes(x, y, axes), strict=True), strict=False
    ):
        own, other = resolve_axis("tensordot", x, own), resolve_axis("tensordot", y, other)
        if max(left[own], right[other]) >= "p":
            raise op_error("tensordot", f"the axes {axes} repeat", x=x, y=y)
        left[own] = right[other] = shared
    kept = "".join(label for label in left + right if label < "p")
    return contract("tensordot", f"{''.join(left)},{''.join(right)}->{kept}", x, y)
