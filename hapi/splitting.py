"""Which parts of a batch are the network's inputs, and which are labels."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeAlias

from sampan.hapi.batches import flatten, flatten_onto_device
from sampan.nn import Layer
from sampan.static import InputSpec
from sampan.tensor.tensor import Tensor

_INPUT_KEYS = ("x", "input", "inputs", "image", "images", "img", "pixel_values", "features")
_LABEL_KEYS = ("y", "label", "labels", "target", "targets")
_WHOLE_BATCH = (["batch"], ["sample"])


class Batch(NamedTuple):
    """The arguments of `forward`, and the labels with their keys if they came from a dict."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    labels: Sequence[Any]
    label_keys: Sequence[str] = ()


class SplitItems(list[Any]):
    """A batch that the user gave as inputs and labels."""

    def __init__(self, inputs: Any, labels: Any) -> None:
        super().__init__(flatten(inputs))
        self.inputs = len(self)
        self.extend(flatten(labels))


Split: TypeAlias = Callable[[Any], Batch]


@dataclass
class Signature:
    """The arguments that a function or a layer takes."""

    positional: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    takes_any_items: bool = False
    takes_any_keys: bool = False

    @staticmethod
    def of(function: Callable[..., Any]) -> "Signature":
        called = function.forward if isinstance(function, Layer) else function
        every = inspect.signature(called).parameters.values()
        named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return Signature(
            [p.name for p in named if p.kind is not p.KEYWORD_ONLY],
            [p.name for p in named],
            [p.name for p in named if p.default is p.empty],
            any(p.kind is p.VAR_POSITIONAL for p in every),
            any(p.kind is p.VAR_KEYWORD for p in every),
        )

    def takes(self, count: int) -> bool:
        return self.takes_any_items or count <= len(self.positional)


class _Keys(NamedTuple):
    """Where the entries of a dict go. No `args` or `kwargs` means that the dict goes whole."""

    args: list[str]
    kwargs: list[str]
    labels: list[str]


class Splitter:
    """Splits batches into the network's inputs and the labels."""

    def __init__(
        self, network: Layer, inputs: list[InputSpec], labels: list[InputSpec] | None
    ) -> None:
        self._network = network
        self._inputs = inputs
        self._labels = labels

    def for_loss(self, loss: Any, label_keys: Sequence[Any] = ()) -> Split:
        """Optional arguments of `forward` get what the labels do not need.

        `label_keys` are the keys of losses and metrics that were given in a dict.
        """
        keys = [*(loss if isinstance(loss, Mapping) else ()), *label_keys]
        return _Split(self, Signature.of(loss) if callable(loss) else None, keys, False)

    def for_prediction(self, loss: Any = None) -> Split:
        """What `forward` does not take is dropped."""
        keys = list(loss) if isinstance(loss, Mapping) else []
        return _Split(self, Signature.of(loss) if callable(loss) else None, keys, True)


class _Split:
    def __init__(
        self, splitter: Splitter, loss: Signature | None, label_keys: list[Any], predicts: bool
    ) -> None:
        self._forward = Signature.of(splitter._network)
        self._inputs, self._labels = splitter._inputs, splitter._labels
        self._loss, self._label_keys, self._predicts = loss, label_keys, predicts
        self._label_count = 1 if loss is None or loss.takes(2) else 0
        if self._labels is not None:
            self._label_count = len(self._labels)
        self._known: dict[tuple[Any, ...], _Keys] = {}

    def __call__(self, batch: Any) -> Batch:
        items = flatten_onto_device(batch)
        if items and isinstance(items[0], Mapping):
            given = batch.inputs if isinstance(batch, SplitItems) else 1
            if given == 1 and (split := self._split_dict(items[0], items[1:])) is not None:
                return split
        count = batch.inputs if isinstance(batch, SplitItems) else self._count_inputs(len(items))
        return Batch(items[:count], {}, items[count:])

    def _count_inputs(self, items: int) -> int:
        if self._inputs:
            return len(self._inputs)
        forward = self._forward
        fewest = max(len(forward.required), 1)
        most = items if forward.takes_any_items else len(forward.positional)
        if not self._predicts:
            return max(fewest, min(items - self._label_count, most))
        if fewest < items <= most and self._labels != []:
            raise ValueError(
                f"predict: the last of the batch's {items} items could be a label or an "
                "optional argument of forward; give Model an InputSpec for each input"
            )
        return most

    def _split_dict(self, entries: Mapping[str, Any], rest: list[Any]) -> Batch | None:
        """Return None for a dict that is one input among other items."""
        if rest and not self._names_inputs(entries):
            return None
        values = {
            key: parts[0] if len(parts := flatten_onto_device(value)) == 1 else value
            for key, value in entries.items()
        }
        if (keys := self._known.get(layout := (bool(rest), *values))) is None:
            keys = self._known[layout] = self._place(values, bool(rest))
        return Batch(
            [values[key] for key in keys.args] if keys.args or keys.kwargs else [values],
            {key: values[key] for key in keys.kwargs},
            rest or [values[key] for key in keys.labels],
            keys.labels,
        )

    def _names_inputs(self, entries: Mapping[str, Any]) -> bool:
        if self._inputs:
            return all(spec.name in entries for spec in self._inputs)
        forward = self._forward
        is_named = forward.takes_any_keys or any(name in entries for name in forward.named)
        return is_named and all(name in entries for name in forward.required)

    def _place(self, values: dict[str, Any], has_labels: bool) -> _Keys:
        forward = self._forward
        numeric = [key for key, value in values.items() if _is_numeric(value)]
        args: list[str] = []
        if self._inputs:
            args = _spec_keys(self._inputs, values, "inputs")
        elif not self._names_inputs(values) and forward.required not in _WHOLE_BATCH:
            args = self._only_input(values, numeric)
        taken = args or forward.required
        free = [key for key in numeric if key not in taken]
        labels = [] if has_labels else self._find_labels(values, free)
        if args or not self._names_inputs(values):
            return _Keys(args, [], labels)
        wanted = [key for key in values if key in forward.named]
        wanted += [key for key in numeric if forward.takes_any_keys and key not in wanted]
        return _Keys([], [key for key in wanted if key in taken or key not in labels], labels)

    def _only_input(self, values: dict[str, Any], numeric: list[str]) -> list[str]:
        if len(self._forward.required) <= 1:
            free = [key for key in numeric if key not in self._named_labels(numeric)]
            for choice in free, [key for key in free if key in _INPUT_KEYS]:
                if len(choice) == 1:
                    return choice
        _ask(f"forward takes {self._forward.named}", values, "inputs")

    def _named_labels(self, keys: list[str]) -> list[str]:
        """The keys that the specs, the losses' keys, the loss's arguments or usage mark."""
        if self._labels is not None:
            return [spec.name for spec in self._labels if spec.name in keys]
        usual = [key for key in keys if key in _LABEL_KEYS]
        if keyed := [key for key in keys if key in self._label_keys]:
            return keyed + [key for key in usual if key not in keyed]
        if self._loss is not None:
            names = self._loss.positional[1:]
            found = [name for name in names if name in keys]
            # They are passed by position, so none may be missing after the first.
            tail = names[names.index(found[0]) :] if found else []
            missing = set(tail[len(found) :]) & set(self._loss.required)
            if found and tail[: len(found)] == found and not missing:
                return found
            if found or len(self._loss.required) > 2:
                return []
        return usual if len(usual) == 1 else []

    def _find_labels(self, values: dict[str, Any], free: list[str]) -> list[str]:
        if self._labels is not None and not self._predicts:
            return _spec_keys(self._labels, values, "labels")
        if self._label_count == 0:
            return []
        if (named := self._named_labels(free)) or self._predicts:
            return named
        others = [key for key in free if key not in self._forward.named]
        if len(others) > 1 or (free and not others):
            _ask(f"any of {others or free} could be a label", values, "labels")
        return others


def _is_numeric(value: Any) -> bool:
    return all(isinstance(part, Tensor | Mapping) for part in flatten(value) or [None])


def _spec_keys(specs: list[InputSpec], values: dict[str, Any], role: str) -> list[str]:
    names = [spec.name for spec in specs]
    if not all(name in values for name in names):
        _ask(f"the specs of the {role} are named {names}", values, role)
    return [str(name) for name in names]


def _ask(problem: str, values: dict[str, Any], role: str) -> NoReturn:
    raise ValueError(
        f"the batch has the keys {list(values)}, and {problem}; name the keys of the {role}, as "
        f"in Model(network, {role}=[{next(iter(values), 'key')!r}])"
    )
