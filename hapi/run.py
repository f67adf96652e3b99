"""One call of `fit`: its epochs, evaluations and checkpoints, in an order that can be resumed."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import signal
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from sampan.callbacks import Callback, History
from sampan.callbacks.callback import values_of
from sampan.hapi import conflicts
from sampan.hapi.batches import count_batches, describe_data, identify_samples, stopping_workers
from sampan.hapi.checkpoints import Checkpoints
from sampan.hapi.loop import Pass
from sampan.hapi.modes import training_then_as_given
from sampan.hapi.objective import names_of
from sampan.hapi.passes import evaluate_batches
from sampan.hapi.position import Position
from sampan.hapi.resuming import (
    CallbackStates,
    Interrupted,
    learner_of,
    over_first_values,
    reconcile_learner,
)
from sampan.hapi.signals import HeldSignals
from sampan.hapi.snapshot import random_states, set_random_states
from sampan.hapi.steps import Outcome
from sampan.hapi.tally import Tally
from sampan.nn import Layer
from sampan.tensor.tensor import Tensor

if TYPE_CHECKING:
    from sampan.hapi.model import Model

# A GPU is waited for after this many points of the loss curve, if nobody has asked for logs.
_MOST_UNREAD = 256


@dataclasses.dataclass
class Progress:
    """How far a run has come. `step` counts the batches of this epoch, and `batches` all."""

    epoch: int = 0
    step: int = 0
    batches: int = 0
    updates: int = 0
    # The time that this call of `fit` has waited for training batches.
    data_seconds: float = 0.0
    is_out_of_time: bool = False


@dataclasses.dataclass
class _Stage:
    """What else says where a run is."""

    name: Literal["between epochs", "training", "trained"] = "between epochs"
    is_evaluation_due: bool = False
    evaluated_at: int = -1
    # The last epoch's logs, the last update's rates, and the losses' sums at the curve's end.
    logs: dict[str, Any] = dataclasses.field(default_factory=dict)
    rates: dict[str, float] = dataclasses.field(default_factory=dict)
    sums: list[list[float]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Schedule:
    """The data and the arguments of `fit` that say what is done when."""

    batches: Any
    eval_batches: Any = None
    epochs: int = 1
    num_iters: int | None = None
    group: int = 1
    eval_freq: int = 1
    eval_every: int | None = None
    eval_limit: int | None = None
    seconds: float = math.inf


class _Abandoned(BaseException):
    """Leaves an evaluation because a signal has come."""


class Run:
    """Checkpoints and signals are dealt with only in `_pause`, when no gradients wait."""

    def __init__(self, model: Model, schedule: Schedule, checkpoints: Checkpoints | None) -> None:
        self._model, self._schedule, self._checkpoints = model, schedule, checkpoints
        self._position = Position(schedule.batches)
        self._steps = count_batches(schedule.batches, None)
        self._progress, self._stage = Progress(), _Stage()
        self._signals = HeldSignals()
        self._pass: Pass | None = None
        self._row_start = time.monotonic()
        self._deadline = self._row_start + schedule.seconds
        self._is_wrapping_up = self._has_updated = False
        # A checkpoint from the middle of an epoch, until that epoch has begun again.
        self._resumed: dict[str, Any] | None = None
        # Points of the loss curve: the count of updates, and each loss's sum and weight.
        self._unread: list[tuple[int, list[tuple[Tensor, Tensor]]]] = []
        batches = schedule.num_iters or (self._steps or 0) * schedule.epochs
        self._history = History(batches // schedule.group)

    def execute(
        self, callbacks: list[Callback], params: dict[str, Any], resume: bool | str
    ) -> History:
        """Do the run, or what remains of it."""
        model, schedule, checkpoints = self._model, self._schedule, self._checkpoints
        held = [signal.SIGINT] if checkpoints is None else [signal.SIGINT, signal.SIGTERM]
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._signals.holding(*held))
            if checkpoints is not None:
                stack.enter_context(checkpoints.locked())
            stack.enter_context(training_then_as_given(model.network))
            stack.enter_context(stopping_workers(schedule.batches, schedule.eval_batches))
            model.mode = "train"
            model._steps.discard_gradients()
            stack.callback(model._steps.discard_gradients)
            self._adopt()
            self._learner = learner_of(model)
            self._callbacks = CallbackStates(callbacks)
            self._given = self._settings()
            saved = self._find_checkpoint(resume) if resume else None
            self._hooks = model._hooks(callbacks, resumes=saved is not None, **params)
            earlier = model._interrupted
            if checkpoints and not resume and not (earlier and earlier.is_latest(checkpoints)):
                checkpoints.require_no_unfinished_run()
            # A callback that refuses to begin leaves the earlier run as it was.
            undo = stack.enter_context(contextlib.ExitStack())
            undo.callback(vars(model).update, history=model.history, progress=model.progress)
            model.history, model.progress, model.stop_training = (
                self._history,
                self._progress,
                False,
            )
            with self._hooks.around("around_fit"):
                with model._inside_pass():
                    self._hooks.call("on_train_begin")
                if checkpoints and not resume:
                    checkpoints.start_fresh()
                undo.pop_all()
                model._interrupted = None
                undo.callback(lambda: setattr(model, "_left_settings", self._settings()))
                if saved is not None:
                    self._restore(saved)
                    self._resumed = saved if self._stage.name == "training" else None
                    self._leave_a_longer_run_alone()
                    if params["verbose"]:
                        self._announce()
                self._train()
        return self._history

    def _leave_a_longer_run_alone(self) -> None:
        progress, schedule = self._progress, self._schedule
        if schedule.num_iters is None:
            is_past = (progress.epoch, progress.step) > (schedule.epochs, 0)
        else:
            is_past = progress.batches > schedule.num_iters
        if is_past:
            self._checkpoints = None
            warnings.warn(
                f"this run has made {progress.updates} updates, more than epochs or num_iters asks "
                "for; the model gets those weights",
                stacklevel=5,
            )

    def _announce(self) -> None:
        state = "has finished" if self._is_done() else "resumes"
        print(f"This run {state} after {self._progress.updates} updates.", flush=True)

    def _train(self) -> None:
        if self._stage.name != "between epochs":
            self._epoch()
        while not self._is_done():
            self._epoch()
        # What follows is done again by a run that resumes, so more epochs can follow exactly.
        if self._checkpoints is not None:
            self._checkpoints.write(self._progress.updates, self._state())
        self._is_wrapping_up = True
        if self._stage.name == "training":
            self._end_epoch()
        if self._schedule.eval_every is not None:
            self._stage.is_evaluation_due = True
            self._evaluate_if_due()
        self._hooks.call("on_train_end", logs=self._stage.logs)
        if self._checkpoints is not None and not self._progress.is_out_of_time:
            self._checkpoints.finish()

    def _is_complete(self, progress: Progress) -> bool:
        if self._schedule.num_iters is not None:
            return progress.batches >= self._schedule.num_iters
        return progress.epoch >= self._schedule.epochs

    def _is_done(self) -> bool:
        if self._model.stop_training or self._is_complete(self._progress):
            return True
        # Each call makes some progress, however short its time.
        self._progress.is_out_of_time = self._has_updated and time.monotonic() >= self._deadline
        return self._progress.is_out_of_time

    def _epoch(self) -> None:
        """Go on to the end of the epoch, or until the run is done."""
        if self._stage.name != "trained":
            with self._model._inside_pass():
                self._begin_epoch()
                if not self._train_batches():
                    return
        self._end_epoch()
        self._pause()

    def _begin_epoch(self) -> None:
        self._model._set_mode("train")
        steps = self._model._steps
        # Through a proxy, since a cycle would keep the model's memory until the collector ran.
        run = weakref.proxy(self)
        self._tally = Tally(steps.measures, lambda: run._settle(), steps.precision.logs)
        if self._resumed is None:
            self._stage.name, self._stage.sums, self._progress.step = "training", [], 0
        self._hooks.call("on_epoch_begin", self._progress.epoch)
        if (saved := self._resumed) is not None:
            # The hook has set up what no checkpoint holds, but must not act twice on the rest.
            self._restore(saved)
            self._tally.set_state_dict(saved["tally"])
            self._resumed = None

    def _train_batches(self) -> bool:
        """Return whether the data has ended."""
        model, progress = self._model, self._progress
        if progress.step and not self._after_update():
            return False
        batches = self._position.start(progress.step)
        self._pass = training = Pass("train", batches, self._steps, self._tally, self._hooks)
        try:
            for _ in training.run(
                self._train_batch, before_hooks=lambda: self._count_batch(training)
            ):
                if not model._steps.has_waiting_gradients and not self._after_update():
                    return False
        finally:
            self._settle()
        if model._steps.has_waiting_gradients:
            model._steps.update()
            self._count_update(lags=False)
            self._settle()
        return True

    def _train_batch(self, step: int, batch: Any) -> Outcome:
        model, schedule = self._model, self._schedule
        if self._unfreezes != Layer._unfreezes:
            self._adopt()
        model._keep_mode("train")
        is_last = step + 1 == self._steps or self._progress.batches + 1 == schedule.num_iters
        return model._train(batch, is_last or (step + 1) % schedule.group == 0, may_lag=True)

    def _adopt(self) -> None:
        self._unfreezes = Layer._unfreezes
        self._model._steps.adopt()

    def _count_batch(self, training: Pass) -> None:
        progress = self._progress
        if training.lags:
            training.roll_back = self._mark()
        progress.step += 1
        progress.batches += 1
        progress.data_seconds += training.data_seconds
        if not self._model._steps.has_waiting_gradients:
            self._count_update(training.lags)

    def _count_update(self, lags: bool) -> None:
        stage, every = self._stage, self._schedule.eval_every
        updates = self._progress.updates = self._progress.updates + 1
        self._has_updated = True
        stage.rates = {name: each.get_lr() for name, each in self._model.optimizers.items()}
        stage.is_evaluation_due = every is not None and updates % every == 0
        if self._history._wants_point(updates):
            self._unread.append((updates, self._tally.sums()))
            if not lags or len(self._unread) == _MOST_UNREAD:
                self._settle()
        self._hooks.call_for_update(updates, self._settle)

    def _mark(self) -> Callable[[], None]:
        """Return a way back to here, for the counters and the schedulers."""
        moving: list[Any] = [self._progress, self._model._steps.precision]
        schedulers = [each.scheduler for each in self._model.optimizers.values()]
        for scheduler in schedulers:
            if scheduler is not None:
                moving.append(scheduler)
                schedulers.extend(scheduler._inner().values())
        kept = [(each, dict(vars(each))) for each in moving]

        def roll_back() -> None:
            for each, attributes in kept:
                vars(each).update(attributes)

        return roll_back

    def _settle(self) -> None:
        """Wait for the last step, and add the points of the curve that were left on the device."""
        try:
            if self._pass is not None:
                self._pass.settle()
        finally:
            self._model._steps.precision.settle()
            unread, self._unread = self._unread, []
            for updates, sums in unread:
                if updates <= self._progress.updates and self._history._wants_point(updates):
                    self._add_point(updates, [[float(total), float(w)] for total, w in sums])

    def _add_point(self, updates: int, sums: list[list[float]]) -> None:
        before = self._stage.sums + [[0.0, 0.0]] * len(sums)
        means = ((a[0] - b[0]) / (a[1] - b[1] or 1) for a, b in zip(sums, before, strict=False))
        self._history._add_point(updates, sum(means))
        self._stage.sums = sums

    def _after_update(self) -> bool:
        """Return whether to go on."""
        if self._stage.is_evaluation_due and self._progress.step != self._steps:
            self._evaluate_if_due()
        self._pause()
        return not self._is_done()

    def _end_epoch(self) -> None:
        stage, progress, schedule = self._stage, self._progress, self._schedule
        if stage.name == "training":
            self._position.end()
            stage.logs = self._tally.logs()
            self._add_row(stage.logs)
            with self._model._inside_pass():
                self._hooks.call("on_epoch_end", progress.epoch, logs=stage.logs)
            stage.name = "trained"
            if schedule.eval_every is None:
                stage.is_evaluation_due = progress.epoch % schedule.eval_freq == 0
        self._evaluate_if_due()
        stage.name, progress.epoch, progress.step = "between epochs", progress.epoch + 1, 0

    def _add_row(self, logs: dict[str, Any], evaluated: dict[str, Any] | None = None) -> None:
        now, rates, progress = time.monotonic(), self._stage.rates, self._progress
        epoch = progress.epoch - (self._stage.name == "between epochs")
        row = {"epoch": epoch, "updates": progress.updates, **values_of(logs)}
        row |= {"lr" if len(rates) == 1 else f"lr_{name}": rate for name, rate in rates.items()}
        row |= {f"eval_{name}": value for name, value in values_of(evaluated or {}).items()}
        self._history._add_row({**row, "seconds": now - self._row_start})
        self._row_start = now

    def _evaluate_if_due(self) -> None:
        stage, schedule, updates = self._stage, self._schedule, self._progress.updates
        is_new = schedule.eval_batches is not None and updates not in (0, stage.evaluated_at)
        while stage.is_evaluation_due and is_new:
            logs = self._tally.logs() if stage.name == "training" else stage.logs
            # Only these can change before the end, and copying the others would grow with the run.
            watchers = CallbackStates(self._hooks.watching_evaluation())
            before = random_states(), watchers.state(every_attribute=True)
            try:
                evaluate_batches(
                    self._model,
                    schedule.eval_batches,
                    schedule.eval_limit,
                    self._hooks,
                    self._abandon_on_signal,
                    lambda evaluated: self._add_row(logs, evaluated),  # noqa: B023
                )
            except _Abandoned:
                set_random_states(before[0])
                watchers.restore(before[1])
                watchers.attributes.delete_new()
                self._model._set_mode("train")
                self._pause()
            else:
                self._model._set_mode("train")
                stage.evaluated_at, is_new = updates, False
        stage.is_evaluation_due = False

    def _abandon_on_signal(self) -> None:
        if self._signals.waiting is not None:
            raise _Abandoned

    def _pause(self) -> None:
        """Save if it is time to, and let a signal act."""
        model, checkpoints, updates = self._model, self._checkpoints, self._progress.updates
        if self._is_wrapping_up and (checkpoints is not None or self._progress.is_out_of_time):
            # The last epoch may have been cut short, so only the checkpoint can be resumed.
            self._signals.deliver()
        elif self._signals.waiting is not None:
            state, source = self._state(), self._schedule.batches
            model._interrupted = Interrupted(
                state,
                None if checkpoints is None else checkpoints.save_dir,
                source if isinstance(source, Iterator) else None,
            )
            if checkpoints is not None:
                checkpoints.write(updates, state)
            try:
                self._signals.deliver()
            except KeyboardInterrupt:
                if self._stage.name == "training":
                    self._add_row(self._tally.logs())
                raise
            model._interrupted = None
        elif checkpoints is not None and checkpoints.is_due(updates):
            checkpoints.write(updates, self._state())

    def _settings(self) -> dict[str, Any]:
        schedule, steps = self._schedule, self._model._steps
        losses = [getattr(f, "__name__", type(f).__name__) for f in steps.loss_layers().values()]
        return {
            **self._learner.settings(),
            "the loss": losses,
            **steps.loss_settings(),
            "the evaluation data's size and checksum": identify_samples(schedule.eval_batches),
            "the list of metrics": names_of(steps.measures),
            "eval_freq": None if schedule.eval_batches is None else schedule.eval_freq,
            "eval_every": schedule.eval_every,
        }

    def _data(self) -> dict[str, Any]:
        schedule = self._schedule
        return {**describe_data(schedule.batches), "accumulate_grad_batches": schedule.group}

    def _state(self) -> dict[str, Any]:
        model = self._model
        self._settle()
        model._keep_mode("train")
        return {
            "learner": self._learner.state(),
            "adopted": model._steps.adopted,
            "given": self._given,
            "data": self._data(),
            "position": self._position.state(),
            "progress": {**vars(self._progress), "data_seconds": 0.0, "is_out_of_time": False},
            "stage": dict(vars(self._stage)),
            "row_seconds": time.monotonic() - self._row_start,
            "stop_training": bool(model.stop_training),
            "tally": self._tally.state_dict() if self._stage.name == "training" else None,
            "history": self._history._state(),
            "callbacks": self._callbacks.state(),
            "random": random_states(),
        }

    def _find_checkpoint(self, resume: bool | str) -> dict[str, Any] | None:
        """Return the state to go on from, with the user's changes. This changes nothing yet."""
        checkpoints, earlier = self._checkpoints, self._model._interrupted
        if earlier is not None and earlier.is_latest(checkpoints):
            # What the user has done to the model since the interrupt stands.
            saved = dict(earlier.state)
            self._learner.attributes.count_as_changed(saved["learner"]["attributes"])
            saved["learner"] = copy.deepcopy(self._learner.state(every_attribute=True))
            if earlier.iterator is self._schedule.batches:
                saved["position"] = {}
        elif checkpoints is None:
            raise ValueError("resume needs a save_dir, as this model's fit was not interrupted")
        elif (found := checkpoints.read()) is None:
            return None
        else:
            saved = self._reconciled(found)
        if not conflicts.check_data(saved["data"], self._data(), resume == "anyway"):
            saved["position"] = {}
            if saved["stage"]["name"] == "training":
                saved["stage"] = {**saved["stage"], "name": "between epochs"}
        self._callbacks.check(saved["callbacks"])
        attributes = over_first_values(self._callbacks.attributes, saved["callbacks"]["attributes"])
        saved["callbacks"] = {**saved["callbacks"], "attributes": attributes}
        return saved

    def _reconciled(self, saved: dict[str, Any]) -> dict[str, Any]:
        if "progress" not in saved:
            raise ValueError("this save_dir holds a run of train_epoch_range, not of fit")
        has_work = not (saved["stop_training"] or self._is_complete(Progress(**saved["progress"])))
        reconcile_learner(self._learner, saved, self._given, self._model._left_settings, has_work)
        return saved

    def _restore(self, saved: dict[str, Any]) -> None:
        model = self._model
        for names in saved["adopted"]:
            model._steps.adopt(names)
        self._learner.restore(saved["learner"])
        self._position.restore(saved["position"])
        self._history._set_state(saved["history"])
        self._given = saved["given"]
        vars(self._progress).update(saved["progress"])
        self._stage = _Stage(**saved["stage"])
        self._row_start = time.monotonic() - saved["row_seconds"]
        model.stop_training = saved["stop_training"]
        if self._checkpoints is not None:
            self._checkpoints.count_from(self._progress.updates)
        self._callbacks.restore(saved["callbacks"])
        set_random_states(saved["random"])
