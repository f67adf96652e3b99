"""The area under the ROC curve."""

import math

import numpy as np

from sampan.metric.pair import PairMetric
from sampan.metric.scores import are_probabilities, probabilities, ranking
from sampan.metric.whole_pass import Array, WholePassMetric
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


def _area(scores: Array, is_positive: Array) -> float:
    """Return the chance that a positive outranks a negative, with half for a tie."""
    levels, level_of = np.unique(scores, return_inverse=True)
    positives, negatives = (
        np.bincount(level_of[mask], minlength=len(levels)) for mask in (is_positive, ~is_positive)
    )
    pairs = int(positives.sum()) * int(negatives.sum())
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else math.nan


class Auc(PairMetric, WholePassMetric):
    """The exact area under the ROC curve, from logits or probabilities [N], [N, 1] or [N, C].

    More than two classes give the mean of each against the rest, over those that occur. It is NaN
    if all labels are alike. `num_thresholds` first rounds probabilities down into that many steps.
    """

    direction = "max"
    _settings = ("num_thresholds",)

    def __init__(
        self, curve: str = "ROC", num_thresholds: int | None = None, name: str = "auc"
    ) -> None:
        if curve != "ROC":
            raise ValueError(f"{name}: the only curve is 'ROC', not {curve!r}")
        if num_thresholds is not None and num_thresholds < 1:
            raise ValueError(f"{name}: num_thresholds must be at least 1, not {num_thresholds}")
        self.num_thresholds = num_thresholds
        self._name = name
        self.reset()

    def _add(self, preds: Tensor, labels: Tensor) -> None:
        if preds.ndim not in (1, 2) or labels.shape not in (preds.shape[:1], [len(preds), 1]):
            problem = "it needs scores [N] or [N, C], and one label for each row"
            raise op_error(self._name, problem, scores=preds, label=labels)
        is_column = preds.shape[1:] == [1]
        self._keep(preds.reshape([-1]) if is_column else preds, labels.reshape([-1]))

    def _rounded(self, scores: Array) -> Array:
        if self.num_thresholds is None:
            return scores
        if not are_probabilities(scores):
            raise ValueError(
                f"{self._name}: num_thresholds needs probabilities, but some scores lie outside "
                "[0, 1]; leave it out for the exact area, which takes logits too"
            )
        return (scores * self.num_thresholds).astype(np.int64)

    def accumulate(self) -> float:
        if not self._samples:
            return 0.0
        scores, labels = self._joined()
        classes = 2 if scores.ndim == 1 else scores.shape[1]
        if not np.isin(labels, np.arange(classes)).all():
            raise ValueError(f"{self._name}: some labels are not classes from 0 to {classes - 1}")
        if np.isnan(scores).any():
            return math.nan
        if scores.ndim == 1 or (classes == 2 and self.num_thresholds is None):
            return _area(self._rounded(ranking(scores)), labels == 1)
        scores = probabilities(scores)
        wanted = [1] if classes == 2 else np.unique(labels).astype(int).tolist()
        return float(np.mean([_area(self._rounded(scores[:, c]), labels == c) for c in wanted]))
