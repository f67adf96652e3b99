"""Ratios of each class's hits, predictions and labels."""

import abc
from typing import Any

import numpy as np

from sampan.framework.dtype import DType
from sampan.metric.decisions import DecisionMetric
from sampan.metric.whole_pass import Array
from sampan.tensor.creation import as_tensor
from sampan.tensor.manipulation import stack
from sampan.tensor.tensor import Tensor

_AVERAGES = ("binary", "macro", "micro", "weighted", None)


class _ClassRatio(DecisionMetric):
    direction = "max"

    def __init__(
        self,
        name: str,
        average: str | None,
        axis: int | None,
        ignore_index: int | None,
        threshold: float,
        from_logits: bool,
    ) -> None:
        if average not in _AVERAGES:
            raise ValueError(f"{name}: average must be one of {_AVERAGES}, not {average!r}")
        self.average = average
        super().__init__(name, axis, ignore_index, threshold, from_logits)

    def reset(self) -> None:
        super().reset()
        # Rows of hits, predictions and labels. The first batch broadcasts it to the classes.
        self._counts = as_tensor(np.zeros([3, 1], np.int64))

    def _count(self, predicted: Tensor, actual: Tensor) -> None:
        if self.average == "binary" and self._classes > 2:
            raise ValueError(
                f"{self._name}: there are {self._classes} classes, so pass average='macro', "
                "'micro', 'weighted' or None"
            )
        classes = as_tensor(np.arange(self._classes)).unsqueeze(1)
        is_predicted, is_actual = classes == predicted, classes == actual
        masks = is_predicted & is_actual, is_predicted, is_actual
        self._counts = self._counts + stack([mask.sum(1, DType.int64) for mask in masks])

    @abc.abstractmethod
    def _fraction(self, hits: Array, predicted: Array, actual: Array) -> tuple[Array, Array]:
        """Return each class's numerator and denominator."""

    def _averaged(self, average: str | None) -> Any:
        hits, predicted, actual = self._counts.numpy()
        above, below = self._fraction(hits, predicted, actual)
        ratios = above / np.maximum(below, 1)
        if self._has_nan():
            return np.full_like(ratios, np.nan) if average is None else np.nan
        if average is None:
            return ratios
        if average == "binary":
            return float(ratios[-1])
        weights = {"micro": below, "weighted": actual, "macro": predicted + actual > 0}[average]
        if self.ignore_index is not None and average == "macro":
            weights = weights & (np.arange(len(weights)) != self.ignore_index)
        return float(ratios @ weights / max(weights.sum(), 1))

    def accumulate(self) -> Any:
        return self._averaged(self.average)

    def per_class(self) -> Array:
        """Return each class's value, which is 0 where it is undefined."""
        return np.asarray(self._averaged(None))

    @property
    def tp(self) -> int:
        """The true positives of the last class, which of two is class 1."""
        return int(self._counts[0, -1])

    @property
    def fp(self) -> int:
        """Its false positives."""
        return int(self._counts[1, -1]) - self.tp

    @property
    def fn(self) -> int:
        """Its false negatives."""
        return int(self._counts[2, -1]) - self.tp


class Precision(_ClassRatio):
    """The share of a class's predictions that are right. The arguments are those of `F1`."""

    _includes_threshold = True

    def __init__(
        self,
        name: str = "precision",
        *,
        average: str | None = "binary",
        axis: int | None = None,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name, average, axis, ignore_index, threshold, from_logits)

    def _fraction(self, hits: Array, predicted: Array, actual: Array) -> tuple[Array, Array]:
        return hits, predicted


class Recall(_ClassRatio):
    """The share of a class's samples that are found. The arguments are those of `F1`."""

    def __init__(
        self,
        name: str = "recall",
        *,
        average: str | None = "binary",
        axis: int | None = None,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name, average, axis, ignore_index, threshold, from_logits)

    def _fraction(self, hits: Array, predicted: Array, actual: Array) -> tuple[Array, Array]:
        return hits, actual


class F1(_ClassRatio):
    """The harmonic mean of precision and recall.

    `average` is "binary" for class 1 of two, "macro" for the mean over the classes that occur,
    "weighted" for that mean by their samples, "micro" for all decisions pooled, or None for an
    array. The classes lie along `axis`: by default 1 for images and else the last. A single score
    is the probability of class 1, or its logit with `from_logits`, and must pass `threshold`.
    """

    def __init__(
        self,
        average: str | None = "binary",
        *,
        name: str = "f1",
        axis: int | None = None,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name, average, axis, ignore_index, threshold, from_logits)

    def _fraction(self, hits: Array, predicted: Array, actual: Array) -> tuple[Array, Array]:
        return 2 * hits, predicted + actual


class MeanIoU(_ClassRatio):
    """Intersection over union, averaged over the classes that occur. See `F1` for the arguments."""

    def __init__(
        self,
        *,
        name: str = "miou",
        axis: int | None = None,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name, "macro", axis, ignore_index, threshold, from_logits)

    def _fraction(self, hits: Array, predicted: Array, actual: Array) -> tuple[Array, Array]:
        return hits, predicted + actual - hits
