"""What a network's scores and the labels say about each sample of a pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.metric.scores import are_probabilities

Array = NDArray[Any]


def _softmax_peak(scores: Array, axis: int) -> Array:
    shifted = scores.astype(np.float64) - scores.max(axis, keepdims=True)
    peak: Array = 1 / np.exp(shifted).sum(axis)
    return peak


def _count(labels: Array, predictions: Array, classes: int) -> Array:
    """Labels that are no class are the ones that the loss ignores."""
    valid = (labels >= 0) & (labels < classes)
    cells = labels[valid].astype(np.int64) * classes + predictions[valid]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def dense_classes(scores: Array, labels: Array) -> tuple[Array, Array, int] | None:
    """The labels, predictions and number of classes, if there are several for each sample."""
    axis = 1 if scores.ndim > 3 else scores.ndim - 1
    if scores.ndim < 3 or labels.size * scores.shape[axis] != scores.size:
        return None
    if scores.shape[axis] == 1:
        decisions = scores.squeeze(axis) > (0.5 if are_probabilities(scores.ravel()) else 0)
        is_binary = np.isin(labels, (0, 1, 255)).all()
        return (
            (labels.reshape(decisions.shape).astype(int), decisions * 1, 2) if is_binary else None
        )
    if labels.dtype.kind == "f":
        return None
    predictions = scores.argmax(axis)
    return labels.reshape(predictions.shape), predictions, scores.shape[axis]


class Verdicts:
    """Whether scores are logits, and labels classes, is only known at the end of the pass."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, ...]] = []
        self._width = 0
        self._are_probabilities = self._are_classes = True
        self._dense: Array | None = None

    def add(self, scores: Array, labels: Array) -> None:
        """Take in a batch."""
        if (dense := dense_classes(scores, labels)) is not None:
            self._dense = _count(*dense) + (0 if self._dense is None else self._dense)
        if scores.ndim > 2:
            self._are_classes &= dense is not None
            return
        scores, labels = scores.reshape(len(scores), -1), labels.reshape(len(scores), -1)
        self._width = scores.shape[1]
        if self._width == 1 == labels.shape[1]:
            self._are_probabilities &= are_probabilities(scores[:, 0])
            self._are_classes &= bool(np.isin(labels, (0, 1)).all())
            self._parts.append((labels[:, 0], scores[:, 0]))
            return
        if labels.shape[1] == 1:
            self._are_classes &= bool((labels == labels // 1).all())
        else:
            self._are_classes &= labels.shape == scores.shape and are_probabilities(labels)
            labels = labels.argmax(1)[:, None]
        self._are_probabilities &= are_probabilities(scores)
        self._parts.append(
            (labels[:, 0], scores.argmax(1), scores.max(1), _softmax_peak(scores, 1))
        )

    def columns(self) -> dict[str, Array]:
        """Each sample's `label`, `prediction` and `confidence`, as far as the task has them."""
        if not self._parts or (self._width > 1 and not self._are_classes):
            return {}
        labels, predictions, *peaks = map(np.concatenate, zip(*self._parts, strict=True))
        if not self._are_classes:
            return {"label": labels, "prediction": predictions}
        if peaks:
            confidence = peaks[0 if self._are_probabilities else 1]
        else:
            chance = predictions if self._are_probabilities else (1 + np.tanh(predictions / 2)) / 2
            predictions, confidence = (chance > 0.5).astype(int), np.maximum(chance, 1 - chance)
        return {"label": labels.astype(int), "prediction": predictions, "confidence": confidence}

    def matrix(self) -> Array | None:
        """The confusion matrix, if the task has classes."""
        if "confidence" not in (columns := self.columns()):
            return self._dense if self._are_classes else None
        return _count(columns["label"], columns["prediction"], max(self._width, 2))
