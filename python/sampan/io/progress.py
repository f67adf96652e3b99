"""How far a loader has come in its epoch, and that as state which can be saved."""

import dataclasses
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

_VERSION = 1


class SkippedSample(NamedTuple):
    """A bad sample: its `index` in the dataset, its `row` in the epoch, and the `error` as text."""

    index: Any
    row: int
    error: str


def fingerprint(indices: list[Any]) -> int:
    """A number that tells one batch of indices from another, in any process."""
    plain = [index.item() if isinstance(index, np.generic) else index for index in indices]
    return zlib.crc32(ascii([i for i in plain if isinstance(i, int | str | tuple)]).encode())


@dataclasses.dataclass
class Progress:
    """It counts what was handed out, not what was read ahead. Between epochs there is no `seed`."""

    seed: int | None = None
    batches: int = 0
    samples: int = 0
    # The state of each sampler that has one, from before the epoch's order was drawn.
    samplers: list[Any] = dataclasses.field(default_factory=list)
    skipped: list[SkippedSample] = dataclasses.field(default_factory=list)
    # The number of workers that a stream was divided among.
    shares: int = 1
    last_indices: list[Any] | None = None
    last_fingerprint: int = 0

    def to_state(self, layout: dict[str, Any]) -> dict[str, Any]:
        """Plain data. `layout` is what a loader must have in common with this one to use it."""
        state = {"version": _VERSION, "layout": layout, **vars(self)}
        if (indices := state.pop("last_indices")) is not None:
            state["last_fingerprint"] = fingerprint(indices)
        return {**state, "skipped": [list(sample) for sample in self.skipped]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], layout: dict[str, Any]) -> Self:
        """The reverse of `to_state`."""
        names = {field.name for field in dataclasses.fields(cls)} - {"last_indices"}
        version = state.get("version") if isinstance(state, Mapping) else None
        if version != _VERSION or state.keys() != {"version", "layout", *names}:
            raise ValueError(
                f"DataLoader: expected what state_dict() gives, of version {_VERSION}, but got "
                + (f"one of version {version}" if version not in (None, _VERSION) else "other data")
            )
        for name, value in layout.items():
            if (saved := state["layout"].get(name)) != value:
                raise ValueError(
                    f"DataLoader: the state is of a loader whose {name} is {saved}, "
                    f"but here it is {value}"
                )
        fields = {name: state[name] for name in names}
        return cls(**{**fields, "skipped": [SkippedSample(*entry) for entry in state["skipped"]]})
