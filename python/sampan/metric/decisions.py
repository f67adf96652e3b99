"""From scores to predicted classes, for the metrics that count them."""

import abc
import math

import numpy as np

from sampan.framework.dtype import DType
from sampan.metric.pair import PairMetric, holds_one_each
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import as_tensor
from sampan.tensor.logic import where
from sampan.tensor.tensor import Tensor

_FAULTS = {
    "probability": "a single score must be a probability, but some lie outside [0, 1]; for "
    "logits pass from_logits=True",
    "label": "some labels are not classes from 0 to {last}; to skip a label pass ignore_index",
    "one-hot": "labels with the shape of the scores must be one-hot, but some rows do not sum to 1",
}


class DecisionMetric(PairMetric):
    """Predicts the class with the highest score, or class 1 if a single score passes `threshold`.

    Faults in the values are noted on the device, and raised when the result is read.
    """

    _settings = ("average", "axis", "ignore_index", "threshold", "from_logits")
    # Whether a single score that equals the threshold means class 1.
    _includes_threshold = False

    def __init__(
        self,
        name: str,
        axis: int | None,
        ignore_index: int | None,
        threshold: float,
        from_logits: bool,
    ) -> None:
        if not 0 < threshold < 1:
            raise ValueError(f"{name}: threshold must be a probability, not {threshold}")
        self._name = name
        self.axis = axis
        self.ignore_index = ignore_index
        self.threshold = threshold
        self.from_logits = from_logits
        self.reset()

    def reset(self) -> None:
        self._classes = 0
        self._found = {kind: as_tensor(np.zeros([], bool)) for kind in (*_FAULTS, "nan")}

    @abc.abstractmethod
    def _count(self, predicted: Tensor, actual: Tensor) -> None:
        """Take in two vectors of classes, which are both -1 where a sample is left out."""

    def _note(self, kind: str, mask: Tensor) -> None:
        self._found[kind] = self._found[kind] | mask.any()

    def _has_nan(self) -> bool:
        """Raise for a fault in the batches so far, and return whether a score was NaN."""
        for kind, problem in _FAULTS.items():
            if self._found[kind]:
                raise ValueError(f"{self._name}: {problem.format(last=self._classes - 1)}")
        return bool(self._found["nan"])

    def _by_threshold(self, scores: Tensor) -> Tensor:
        limit = self.threshold
        if self.from_logits:
            limit = math.log(limit / (1 - limit))
        else:
            self._note("probability", (scores < 0) | (scores > 1))
        return (scores >= limit if self._includes_threshold else scores > limit).astype(DType.int64)

    def _labels_for(self, scores: Tensor, labels: Tensor, axis: int) -> Tensor:
        shape = scores.shape
        before, after = shape[:axis], shape[axis + 1 :]
        if labels.shape in ([*before, *after], [*before, 1, *after]):
            return labels
        if labels.shape != shape:
            problem = f"it needs one label for each row of scores along axis {axis}; see `axis`"
            raise op_error(self._name, problem, scores=scores, label=labels)
        self._note("one-hot", (labels.sum(axis) - 1).abs() > 0.01)
        return labels.argmax(axis)

    def _add(self, preds: Tensor, labels: Tensor) -> None:
        axis = (1 if preds.ndim > 3 else -1) if self.axis is None else self.axis
        if not -preds.ndim <= axis < preds.ndim:
            raise op_error(self._name, f"the scores have no axis {axis}", scores=preds)
        axis %= preds.ndim
        if (preds.ndim == 1 or preds.shape[axis] == 1) and holds_one_each(preds, labels):
            classes, predicted, best = 2, self._by_threshold(preds), preds
        elif preds.ndim == 1 or preds.shape[axis] == 1:
            problem = "it needs one label for each score"
            raise op_error(self._name, problem, scores=preds, label=labels)
        elif self.threshold != 0.5:
            problem = "`threshold` is for a single score; among several the highest wins"
            raise op_error(self._name, problem, scores=preds)
        else:
            labels = self._labels_for(preds, labels, axis)
            classes, predicted, best = preds.shape[axis], preds.argmax(axis), preds.max(axis)
        if self._classes not in (0, classes):
            problem = f"earlier batches had {self._classes} classes, not {classes}"
            raise op_error(self._name, problem, scores=preds)
        self._classes = classes
        given = labels.reshape([-1])
        actual = given.astype(DType.int64)
        counts = (actual >= 0) & (actual < classes) & (actual == given)
        if self.ignore_index is None:
            self._note("label", ~counts)
        else:
            wanted = actual != self.ignore_index
            self._note("label", wanted & ~counts)
            counts = counts & wanted
        self._note("nan", best.reshape([-1]).isnan() & counts)
        self._count(where(counts, predicted.reshape([-1]), -1), where(counts, actual, -1))
