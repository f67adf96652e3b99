"""Top-k accuracy."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.framework.dtype import DType
from sampan.metric.metric import Metric
from sampan.tensor.arguments import integers, op_error
from sampan.tensor.creation import as_tensor
from sampan.tensor.logic import where
from sampan.tensor.tensor import Tensor


def _label_column(scores: Tensor, label: Tensor) -> Tensor:
    shape, labels = scores.shape, label.shape
    if not shape or shape[-1] < 2:
        problem = "it needs a score for each of at least two classes"
    elif labels == [*shape[:-1], 1]:
        return label
    elif labels == shape[:-1]:
        return label.unsqueeze(-1)
    elif labels == shape:
        return label.argmax(-1, keepdim=True)
    else:
        problem = "it needs one label, or one one-hot row, for each row of scores; see `axis`"
    raise op_error("accuracy", problem, scores=scores, label=label)


def _hits(scores: Tensor, label: Tensor, places: int) -> Tensor:
    """Return 1.0 where the label has that place among the scores. Ties go to the lower class."""
    if places < 1:
        raise ValueError(f"accuracy: k must be at least 1, not {places}")
    scores = as_tensor(scores).detach()
    label = _label_column(scores, as_tensor(label))
    if places == 1:
        # With both reductions first, the rest fuses into one node.
        highest, best = scores.max(-1, keepdim=True), scores.argmax(-1, keepdim=True)
        return ((best == label) & ~highest.isnan()).astype(DType.float32)
    classes = as_tensor(np.arange(scores.shape[-1]))
    is_label = classes == label
    own = where(is_label, scores, 0).sum(-1, keepdim=True)
    behind = (scores < own) | ((scores == own) & (classes >= label))
    place = (~behind).sum(-1, keepdim=True)
    counts = is_label.any(-1, keepdim=True) & ~own.isnan()
    return ((place == as_tensor(np.arange(places))) & counts).astype(DType.float32)


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the share of rows whose label is among the k highest scores.

    `correct` and `total`, if given, are overwritten with the number of those rows and of all.
    """
    hits = _hits(input, label, k).sum(-1)
    if correct is not None:
        correct[...] = hits.count_nonzero()
    if total is not None:
        total[...] = hits.size
    return hits.mean()


class Accuracy(Metric):
    """The share of samples whose label is among the k highest scores, for each k in `topk`.

    The classes lie along `axis`, which is 1 for segmentation. Labels equal to `ignore_index` are
    left out, and any other label that is no class counts as a miss.
    """

    direction = "max"
    _settings = ("topk", "maxk", "axis", "ignore_index")

    def __init__(
        self,
        topk: int | Sequence[int] = (1,),
        name: str | None = None,
        *,
        axis: int = -1,
        ignore_index: int | None = None,
    ) -> None:
        self.axis = axis
        self.ignore_index = ignore_index
        self.topk = tuple(integers(topk))
        if min(self.topk, default=0) < 1:
            raise ValueError(f"topk must hold positive numbers, not {topk}")
        self.maxk = max(self.topk)
        name = name or "acc"
        self._names = [f"{name}_top{k}" for k in self.topk] if self.maxk > 1 else [name]
        self.reset()

    def name(self) -> list[str]:
        return self._names

    def reset(self) -> None:
        self._hits_by_place = as_tensor(np.zeros([self.maxk], np.int64))
        self._count: Tensor | int = 0

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Return a mask [..., max k] of the place that each label has among its scores.

        The row of an ignored label holds -1.
        """
        if args and as_tensor(label).is_floating_point():
            raise ValueError(
                f"Accuracy takes scores and labels, but got {2 + len(args)} values, of which the "
                "second looks like another output; subclass it and choose them in `compute`"
            )
        pred, label = as_tensor(pred), as_tensor(label)
        if self.axis != -1:
            if not -pred.ndim <= self.axis < pred.ndim:
                raise op_error("accuracy", f"the scores have no axis {self.axis}", scores=pred)
            order = list(range(pred.ndim))
            order.append(order.pop(self.axis))
            label = label.transpose(order) if label.ndim == pred.ndim else label
            pred = pred.transpose(order)
        hits = _hits(pred, label, self.maxk)
        if self.ignore_index is None:
            return hits
        return where(_label_column(pred, label).astype(DType.int64) == self.ignore_index, -1, hits)

    @property
    def total(self) -> list[int]:
        """For each k, the samples that were right."""
        return self._within(self._hits_by_place)

    @property
    def count(self) -> list[int]:
        """For each k, the samples seen."""
        return [int(self._count)] * len(self.topk)

    def _within(self, hits: Tensor) -> list[int]:
        within = list(itertools.accumulate(hits.tolist()))
        return [within[k - 1] for k in self.topk]

    def _add(self, correct: Any) -> tuple[Tensor, Tensor | int]:
        rows = as_tensor(correct).reshape([-1, self.maxk])
        count: Tensor | int = rows.shape[0]
        if self.ignore_index is not None:
            rows, count = rows > 0, (rows[:, 0] >= 0).sum()
        hits = rows.sum(0, DType.int64)
        self._hits_by_place = self._hits_by_place + hits
        self._count = self._count + count
        return hits, count

    def _shares(self, hits: Tensor, count: Tensor | int) -> float | list[float]:
        shares = [right / max(int(count), 1) for right in self._within(hits)]
        return shares[0] if len(shares) == 1 else shares

    def update(self, correct: Any, *args: Any) -> float | list[float]:
        """Take in a mask from `compute`, and return that batch's accuracy."""
        return self._shares(*self._add(correct))

    def record(self, *values: Any) -> None:
        if type(self).update is Accuracy.update:
            self._add(values[0])
        else:
            super().record(*values)

    def accumulate(self) -> float | list[float]:
        return self._shares(self._hits_by_place, self._count)
