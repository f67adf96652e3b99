"""Plain functions as metrics."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.metric import scikit
from sampan.metric.metric import Metric
from sampan.metric.whole_pass import Array, WholePassMetric, as_array
from sampan.tensor.creation import to_tensor

_LABEL_NAMES = {"y_true", "labels_true", "label", "labels", "target", "targets", "truth"}


class _Paired(np.ndarray[Any, Any]):
    """An array that refuses to broadcast [N, 1] against [N], which is nearly always a slip."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        shapes = [x.shape for x in inputs if isinstance(x, _Paired) and x.size > 1]
        if method == "__call__" and not ufunc.signature and any((*s, 1) in shapes for s in shapes):
            raise ValueError(
                f"arrays {' and '.join(str(list(shape)) for shape in shapes)} would compare every "
                "sample with every other; reshape one, or if that is meant use np.asarray on them"
            )
        if "out" in kwargs:
            kwargs["out"] = tuple(map(_plain, kwargs["out"]))
        if "where" in kwargs:
            kwargs["where"] = _plain(kwargs["where"])
        result = getattr(ufunc, method)(*map(_plain, inputs), **kwargs)
        return result.view(_Paired) if type(result) is np.ndarray else result


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Paired) else value


def _unwrapped(fn: Callable[..., Any]) -> Any:
    return fn.func if isinstance(fn, functools.partial) else fn


class FunctionMetric(WholePassMetric):
    """Calls `fn(*outputs, *labels)` on the whole pass, as NumPy arrays or else as `tensors`.

    If its first parameter is named as a label is (`y_true`, `label`, `target`), it gets the label
    first. One of scikit-learn's also gets classes, probabilities or scores, as it expects.

        FunctionMetric(lambda output, label: abs(output - label).max(), "worst", "min")
    """

    _settings = ("_is_scikit", "_tensors", "_label_first")

    def __init__(
        self,
        fn: Callable[..., Any],
        name: str | None = None,
        direction: str | None = None,
        *,
        tensors: bool = False,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"a metric must be a sampan.metric.Metric or a function, not {fn!r}")
        if direction not in ("min", "max", None):
            raise ValueError(f"direction must be 'min', 'max' or None, not {direction!r}")
        inner = _unwrapped(fn)
        own_name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        module = getattr(inner, "__module__", None) or ""
        self.fn = fn
        self._name = name or own_name
        self._is_scikit = module.startswith("sklearn.metrics")
        if self._is_scikit and tensors:
            raise ValueError(f"{own_name} takes arrays, not tensors")
        self._tensors = tensors or module.startswith("sampan.")
        self._label_first = self._is_scikit or (
            not inspect.isbuiltin(inner)
            and next(iter(inspect.signature(fn).parameters), None) in _LABEL_NAMES
        )
        self.direction = direction or (scikit.direction_of(own_name) if self._is_scikit else None)
        self.reset()

    def name(self) -> str:
        return self._name

    def update(self, *args: Any) -> None:
        """Take in a batch's outputs and labels."""
        if self._label_first and len(args) != 2:
            raise ValueError(
                f"{self._name} takes the label first, which needs one output and one label, not "
                f"{len(args)} values; write a function of all outputs and then all labels"
            )
        self._keep(*args)

    def update_from_tensors(self, *values: Any) -> Any:
        if type(self).update is FunctionMetric.update:
            return self.update(*values)
        return super().update_from_tensors(*values)

    def _arguments(self, arrays: list[Array]) -> list[Any]:
        if self._is_scikit:
            return list(scikit.arguments_for(_unwrapped(self.fn), *arrays))
        columns = [(*array.shape, 1) for array in arrays]
        arrays = [array[..., 0] if array.shape in columns else array for array in arrays]
        values = [to_tensor(array) if self._tensors else array.view(_Paired) for array in arrays]
        return values[::-1] if self._label_first else values

    def accumulate(self) -> Any:
        if not self._samples:
            return math.nan
        try:
            # Copies, since the function may write to them.
            result = self.fn(*self._arguments([array.copy() for array in self._joined()]))
        except Exception as error:
            kind = "tensors" if self._tensors else "NumPy arrays"
            note = f"The metric {self._name} got the whole pass as {kind}."
            if isinstance(error, AttributeError | TypeError) and not self._is_scikit:
                note += " FunctionMetric(fn, tensors=...) chooses between the two."
            error.add_note(note)
            raise
        value = as_array(result)
        if value.dtype.kind not in "biuf":
            raise TypeError(f"{self._name} must return a number or an array, not {result!r}")
        return float(value.item()) if value.size == 1 else value


def as_metric(metric: Metric | Callable[..., Any]) -> Metric:
    """Return a metric as it is, and a function as a `FunctionMetric`."""
    if isinstance(metric, Metric):
        return metric
    if inspect.isclass(metric):
        raise TypeError(f"a metric must be an instance: write {metric.__name__}()")
    return FunctionMetric(metric)
