"""Which items of a batch are the network's inputs, and which are labels."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from sampan.hapi.batches import flatten
from sampan.nn import Layer

Split: TypeAlias = Callable[[Any], tuple[list[Any], list[Any]]]


def _count_arguments(function: Callable[..., Any]) -> tuple[int, int]:
    """Return the fewest and the most items that a function or a layer takes."""
    called = function.forward if isinstance(function, Layer) else function
    parameters = inspect.signature(called).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    takes_any = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in named), sys.maxsize if takes_any else len(named)


class Splitter:
    """Splits batches into the network's inputs and the labels."""

    def __init__(self, network: Layer, inputs: int | None, labels: int | None) -> None:
        """`inputs` and `labels` are the numbers of specs, if the user gave any."""
        self._network = network
        self._input_specs = inputs
        self._label_specs = labels

    def for_loss(self, loss: Callable[..., Any] | None) -> Split:
        """Optional arguments of `forward` get the items that the labels do not need."""
        labels = self._label_specs
        if labels is None:
            labels = 0 if loss is not None and _count_arguments(loss)[1] == 1 else 1
        fewest, most = self._range()

        def split(batch: Any) -> tuple[list[Any], list[Any]]:
            items = flatten(batch)
            count = max(fewest, 1, min(len(items) - labels, most))
            return items[:count], items[count:]

        return split

    def for_prediction(self) -> Split:
        """Items past the last argument of `forward` are labels, and are dropped."""
        fewest, most = self._range()

        def split(batch: Any) -> tuple[list[Any], list[Any]]:
            items = flatten(batch)
            if max(fewest, 1) < len(items) <= most and self._label_specs != 0:
                raise ValueError(
                    f"predict: the last of the batch's {len(items)} items could be a label or an "
                    "optional argument of forward; give Model an InputSpec for each input"
                )
            return items[:most], []

        return split

    def _range(self) -> tuple[int, int]:
        specs = self._input_specs
        return (specs, specs) if specs else _count_arguments(self._network)
