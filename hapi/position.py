"""Where an epoch is in its data, and going on from there."""

import itertools
from collections.abc import Iterator
from typing import Any

from sampan.hapi.snapshot import random_states, set_random_states
from sampan.io import DataLoader
from sampan.io.epoch import Epoch


class Position:
    """A DataLoader resumes by itself. Other data is read again up to where it was."""

    def __init__(self, batches: Any) -> None:
        self.batches = batches
        self._epoch: Iterator[Any] | None = None
        self._saved: dict[str, Any] | None = None
        self._random_at_start: dict[str, Any] | None = None

    def state(self) -> dict[str, Any]:
        """Return the position, between two batches."""
        if self._saved is not None:
            return self._saved
        if isinstance(self._epoch, Epoch):
            return {"loader": self._epoch.state_dict()}
        if isinstance(self.batches, DataLoader):
            return {"samplers": self.batches._sampler_states()}
        return {"random": self._random_at_start} if self._epoch is not None else {}

    def restore(self, state: dict[str, Any]) -> None:
        """Make the next `start` go on from there. With an empty state, it skips nothing."""
        self._saved = state

    def start(self, done: int) -> Iterator[Any]:
        """Return the batches of an epoch after the first `done`."""
        saved, self._saved = self._saved or {}, None
        if isinstance(self.batches, DataLoader):
            if "loader" in saved:
                self.batches.set_state_dict(saved["loader"])
            samplers = self.batches._samplers_with_state()
            for sampler, state in zip(samplers, saved.get("samplers", []), strict=False):
                sampler.set_state_dict(state)
            self._epoch = iter(self.batches)
        elif "random" in saved:
            # It may shuffle with the global generators.
            now, self._random_at_start = random_states(), saved["random"]
            set_random_states(saved["random"])
            self._epoch = iter(self.batches)
            if sum(1 for _ in itertools.islice(self._epoch, done)) < done:
                raise ValueError(f"cannot resume after batch {done}, as the data ends before it")
            set_random_states(now)
        else:
            self._random_at_start = random_states()
            self._epoch = iter(self.batches)
        return self._epoch

    def end(self) -> None:
        """Note that the epoch is over."""
        self._epoch = self._saved = None
