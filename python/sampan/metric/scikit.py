"""The arguments of scikit-learn's metrics, which take the labels first and differ in the rest."""

import inspect
from collections.abc import Callable
from typing import Any

from sampan.metric.scores import are_probabilities, probabilities, ranking
from sampan.metric.whole_pass import Array


def direction_of(name: str) -> str | None:
    """Return the direction that a metric's name gives by scikit-learn's convention."""
    if name.endswith(("_score", "_corrcoef")):
        return "max"
    return "min" if name.endswith(("_error", "_loss", "_deviance")) else None


def _needs(fn: Callable[..., Any]) -> str:
    second = list(inspect.signature(fn).parameters)[1]
    if "log_loss" in fn.__name__ or second.startswith("y_prob"):
        return "probabilities"
    if second in ("y_score", "pred_decision"):
        return "scores"
    return "values" if fn.__module__.endswith("regression") else "classes"


def arguments_for(fn: Callable[..., Any], output: Array, label: Array) -> tuple[Array, Array]:
    """Return the labels, and the values, classes, scores or probabilities that `fn` expects."""
    needs = _needs(fn)
    output, label = (x[:, 0] if x.shape[1:] == (1,) else x for x in (output, label))
    if needs == "values" or (needs == "classes" and output.ndim == 1 and output.dtype.kind != "f"):
        return label, output
    if output.ndim > 2 or label.ndim > 1:
        raise ValueError(
            f"{fn.__name__}: scores {list(output.shape)} and labels {list(label.shape)} are not "
            "[N] or [N, C] and [N]; call it from a function of your own that arranges them"
        )
    if output.ndim == 1 and needs != "scores" and not are_probabilities(output):
        raise ValueError(
            f"{fn.__name__}: a single score must be a probability, but some lie outside [0, 1]; "
            "call it from a function of your own that converts the logits"
        )
    if needs == "classes":
        return label, (output > 0.5).astype(int) if output.ndim == 1 else output.argmax(1)
    if output.ndim == 1:
        return label, output
    if fn.__name__ == "hinge_loss":
        raise ValueError("hinge_loss: call it from a function of your own that gives the margins")
    if output.shape[1] > 2:
        return label, probabilities(output)
    if needs == "scores" and fn.__name__ != "top_k_accuracy_score":
        return label, ranking(output)
    return label, probabilities(output)[:, 1]
