"""Exact resume for loops that the user writes."""

import copy
import os
import signal
from collections.abc import Iterable, Iterator
from typing import Any

from sampan.hapi import conflicts
from sampan.hapi.attributes import fill
from sampan.hapi.batches import describe_data
from sampan.hapi.checkpoints import Checkpoints, Interval
from sampan.hapi.position import Position
from sampan.hapi.resuming import reconcile_learner
from sampan.hapi.signals import HeldSignals
from sampan.hapi.snapshot import Learner, random_states, set_random_states
from sampan.io import DataLoader
from sampan.nn import Layer
from sampan.optimizer import Optimizer
from sampan.tensor.tensor import Tensor


class train_epoch_range:
    """Yields the epochs that remain of a run, and keeps its checkpoints in `save_dir`.

        run = sampan.train_epoch_range(10, "runs/a", network=network, optimizer=optimizer)
        for epoch in run:
            for images, labels in run.batches(loader):
                ...

    Name all that the loop changes: layers, tensors, optimizers, lists and dicts of plain data, and
    objects with `state_dict` and `set_state_dict`. Random generators are always kept.
    `checkpoint_every` is a timedelta, or counts the batches of `batches`, or without it the epochs.
    """

    def __init__(
        self,
        max_epoch_num: int,
        save_dir: str | os.PathLike[str],
        checkpoint_every: Interval = None,
        **state: Any,
    ) -> None:
        self._epochs = range(max_epoch_num)
        self._checkpoints = Checkpoints(save_dir, checkpoint_every)
        self._owners = {key: x for key, x in state.items() if isinstance(x, Layer | Tensor)}
        self._optimizers = {key: x for key, x in state.items() if isinstance(x, Optimizer)}
        self._others = {
            key: x for key, x in state.items() if key not in self._owners | self._optimizers
        }
        if not self._owners:
            raise TypeError("train_epoch_range: name what is trained, as in network=network")
        for key, other in self._others.items():
            if isinstance(other, DataLoader):
                raise TypeError(f"train_epoch_range: give {key} to batches() instead")
            if not isinstance(other, list | dict) and not hasattr(other, "set_state_dict"):
                raise TypeError(
                    f"train_epoch_range: {key} is a {type(other).__name__}, which cannot be "
                    "restored in place; keep it in a dict"
                )
        self._signals = HeldSignals()
        self._is_running = False

    def _tensors(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for key, owner in self._owners.items():
            if isinstance(owner, Layer):
                tensors |= [*owner.named_parameters(key), *owner.named_buffers(key)]
            else:
                tensors[key] = owner
        known = set(map(id, tensors.values()))
        for key, optimizer in self._optimizers.items():
            if not known.issuperset(map(id, optimizer._parameter_list)):
                raise ValueError(f"train_epoch_range: name every layer that {key} updates")
        return tensors

    def __iter__(self) -> Iterator[int]:
        with self._signals.holding(signal.SIGTERM), self._checkpoints.locked():
            self._begin()
            try:
                self._is_running = True
                while self._epoch in self._epochs:
                    self._has_read = False
                    yield self._epoch
                    self._end_epoch()
            finally:
                self._is_running = False
            self._checkpoints.write(self._count, self._state())
            self._checkpoints.finish()

    def _begin(self) -> None:
        self._learner = Learner(self._tensors, self._optimizers, self._owners)
        self._given = self._learner.settings()
        self._epoch = self._step = self._count = 0
        self._data: dict[str, Any] = {}
        self._position = Position(None)
        self._resumed = saved = self._checkpoints.read()
        if saved is None:
            return
        if saved.get("others", {None: None}).keys() != self._others.keys():
            raise ValueError(
                f"{self._checkpoints.save_dir} holds a run that keeps other objects than "
                f"{list(self._others)}; choose another save_dir"
            )
        self._epoch, self._step, self._count = saved["counts"]
        reconcile_learner(self._learner, saved, self._given, {}, self._epoch in self._epochs)
        self._given, self._data = saved["given"], saved["data"]
        self._position.restore(saved["position"])
        self._checkpoints.count_from(self._count)
        self._restore(saved)

    def _end_epoch(self) -> None:
        if self._resumed is not None and self._resumed["counts"][1]:
            raise RuntimeError("the checkpoint is from inside batches(), which was not called")
        self._position.end()
        self._resumed, self._epoch, self._step = None, self._epoch + 1, 0
        self._count += not self._has_read
        self._pause()

    def batches(self, data: Iterable[Any]) -> Iterator[Any]:
        """Yield what remains of this epoch's training batches, with checkpoints between them."""
        if not self._is_running or self._has_read:
            raise RuntimeError("batches() is for one use in each epoch, on the training data")
        self._has_read = True
        saved, self._resumed = self._resumed, None
        if saved is not None or data is not self._position.batches:
            self._position, self._data = Position(data), describe_data(data)
        if saved is not None and saved["counts"][1]:
            conflicts.check_data(saved["data"], self._data, None)
            # The epoch's first lines have run again, and must not act twice.
            self._restore(saved)
        if saved is not None:
            self._position.restore(saved["position"])
        with self._signals.holding(signal.SIGINT):
            for batch in self._position.start(self._step):
                yield batch
                self._step += 1
                self._count += 1
                self._pause()

    def _pause(self) -> None:
        if self._signals.waiting is not None or self._checkpoints.is_due(self._count):
            self._checkpoints.write(self._count, self._state())
            self._signals.deliver()

    def _state(self) -> dict[str, Any]:
        return {
            "learner": self._learner.state(),
            "given": self._given,
            "others": {
                key: other if isinstance(other, list | dict) else other.state_dict()
                for key, other in self._others.items()
            },
            "counts": (self._epoch, self._step, self._count),
            "data": self._data,
            "position": self._position.state(),
            "random": random_states(),
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        self._learner.restore(saved["learner"])
        for key, other in self._others.items():
            if not fill(other, value := copy.deepcopy(saved["others"][key])):
                other.set_state_dict(value)
        set_random_states(saved["random"])
