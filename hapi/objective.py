"""Applying the losses and metrics of `Model.prepare` to a network's outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from sampan.hapi.batches import as_list, flatten
from sampan.hapi.splitting import Batch
from sampan.metric import Metric, as_metric
from sampan.nn.functional.loss.terms import Reduction
from sampan.tensor.tensor import Tensor

Function: TypeAlias = Callable[..., Any]
Losses: TypeAlias = Function | Mapping[Any, Function] | None
Metrics: TypeAlias = Metric | Function | Sequence[Metric | Function] | Mapping[Any, Any] | None

RESERVED = ("loss", "epoch", "step", "updates", "batch_size", "lr", "seconds", "skipped_steps")
_TOTALS = ("loss", "total", "total_loss")


class Loss(NamedTuple):
    """One loss of a batch. Those of a list are named by position."""

    name: str | int
    value: Tensor
    reduction: Reduction
    # False for a part that is only reported, since the total was given beside it.
    counts: bool = True


class Measure(NamedTuple):
    """A metric, and the output that it is for if not all of them."""

    metric: Metric
    output: str | int | None = None

    def names(self) -> list[str]:
        names = as_list(self.metric.name())
        if isinstance(self.output, int):
            return [f"{name}_{self.output}" for name in names]
        return names if self.output is None else [f"{self.output}_{name}" for name in names]


def names_of(measures: list[Measure]) -> list[str]:
    """Return the key that each value of the metrics has in logs."""
    return [name for measure in measures for name in measure.names()]


def check_losses(loss: Losses) -> None:
    """Raise unless this is a loss function, a dict of them, or None."""
    for function in loss.values() if isinstance(loss, Mapping) else [] if loss is None else [loss]:
        if not callable(function) or isinstance(function, type):
            raise TypeError(
                "the loss must be a function, an instance of a layer or a dict of those, "
                f"not {function!r}"
            )


def as_measures(metrics: Metrics) -> list[Measure]:
    """Return what `prepare` was given as metrics, checked."""
    groups = metrics.items() if isinstance(metrics, Mapping) else [(None, metrics)]
    measures = [Measure(as_metric(one), key) for key, group in groups for one in as_list(group)]
    names = [*RESERVED, *names_of(measures)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"each metric needs a name of its own, but {sorted(repeated)} is taken")
    if len({id(measure.metric) for measure in measures}) < len(measures):
        raise ValueError("one metric is given for two outputs; make one for each")
    return measures


def as_losses(given: Any, samples: int) -> list[Loss]:
    """Return what a loss function returned: a tensor, or a list or dict of them."""
    if isinstance(given, Tensor):
        return [Loss(0, given, Reduction.of(given, samples))]
    items: Any = given.items() if isinstance(given, Mapping) else enumerate(flatten(given))
    parts = dict(items)
    if not parts or not all(isinstance(value, Tensor) for value in parts.values()):
        raise TypeError(f"the loss must be a tensor, or a list or dict of them, not {given!r}")
    total = next((name for name in _TOTALS if name in parts), None)
    return [
        Loss(name, value, Reduction.of(value, samples), total is None or name == total)
        for name, value in parts.items()
    ]


def arguments_for(function: Any, output: str | int | None, outputs: Any, batch: Batch) -> list[Any]:
    """Return all outputs and then all labels, or the output with that key and its label."""
    if output is None:
        arguments = [*flatten(outputs), *batch.labels]
        if isinstance(outputs, Mapping) and type(function).__module__.startswith("sampan."):
            raise TypeError(
                f"{type(function).__name__} takes one output, but the network gave a dict; say "
                f"which in prepare, as in {{{next(iter(outputs))!r}: {type(function).__name__}()}}"
            )
        return arguments
    by_key = _by_key(outputs)
    if output not in by_key:
        raise ValueError(f"there is no output {output!r}; the network gave {list(by_key)}")
    return [by_key[output], *_labels_for(output, list(by_key), batch)]


def _by_key(outputs: Any) -> Mapping[Any, Any]:
    return outputs if isinstance(outputs, Mapping) else dict(enumerate(flatten(outputs)))


def _labels_for(output: str | int, outputs: list[Any], batch: Batch) -> Sequence[Any]:
    labels = batch.labels
    named = dict(zip(batch.label_keys, labels, strict=False))
    if len(labels) == 1 and isinstance(labels[0], Mapping):
        named, labels = dict(labels[0]), list(labels[0].values())
    if output in named:
        return [named[output]]
    if len(labels) <= 1:
        return labels
    if len(labels) == len(outputs) and (not named or isinstance(output, int)):
        return [labels[outputs.index(output)]]
    raise ValueError(
        f"which of the labels {list(named) or list(range(len(labels)))} is for the output "
        f"{output!r} of {outputs}? Give one for each output, in their order or under their keys"
    )


def apply_losses(loss: Losses, outputs: Any, batch: Batch) -> Any:
    """Call the loss. In a dict, one that is named after an output gets that output alone."""
    if not isinstance(loss, Mapping):
        return None if loss is None else loss(*arguments_for(loss, None, outputs, batch))
    is_keyed = isinstance(outputs, Mapping)
    results = {}
    for key, function in loss.items():
        is_output = isinstance(key, int) or (is_keyed and key in outputs)
        value = function(*arguments_for(function, key if is_output else None, outputs, batch))
        results[key] = value
    return results
