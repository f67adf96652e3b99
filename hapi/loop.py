"""The one loop over batches, which training, evaluation and prediction share."""

import contextlib
import itertools
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from sampan.callbacks import Callback
from sampan.hapi.steps import Outcome
from sampan.hapi.tally import Tally

_END: Any = object()


class Hooks:
    """Calls the callbacks in order."""

    def __init__(self, callbacks: list[Callback], model: Any, params: dict[str, Any]) -> None:
        self.callbacks = sorted(callbacks, key=lambda callback: callback.order)
        self.params = params
        # A hook may pass on callbacks that the run around it goes on using.
        self._outer = [(x, x.params) for x in callbacks if model._passes and hasattr(x, "params")]
        for callback in self.callbacks:
            callback.set_model(model)
            callback.set_params(dict(params))
        self._listeners: dict[str, list[Callback]] = {}

    def call(self, hook: str, *position: int, logs: dict[str, Any] | None = None) -> None:
        """Call a hook of every callback."""
        for callback in self.callbacks:
            getattr(callback, hook)(*position, None if logs is None else dict(logs))

    def _listening_to(self, hook: str) -> list[Callback]:
        if hook not in self._listeners:
            self._listeners[hook] = [
                callback
                for callback in self.callbacks
                if Callback.wants_batch(callback, hook, 0)
                or (hook != "on_update" and type(callback).wants_batch is not Callback.wants_batch)
            ]
        return self._listeners[hook]

    def watching_evaluation(self) -> list[Callback]:
        """Return the callbacks that act in an evaluation before its end."""
        hooks = "around_eval", "on_eval_begin", "on_eval_batch_begin", "on_eval_batch_end"
        return [
            x for x in self.callbacks if any(Callback.wants_batch(x, hook, 0) for hook in hooks)
        ]

    def call_for_update(self, updates: int, settle: Callable[[], None]) -> None:
        """Call `on_update`. `settle` makes sure that the update has been made."""
        for callback in self._listening_to("on_update"):
            if not getattr(callback.on_update, "runs_ahead", False):
                settle()
            callback.on_update(updates)

    def call_for_batch(self, hook: str, step: int, tally: Tally, is_last: bool = False) -> None:
        """Call a batch hook of the callbacks that want it."""
        logs = None
        for callback in self._listening_to(hook):
            if callback.wants_batch(hook, step):
                logs = tally.logs(exact=is_last) if logs is None else logs
                getattr(callback, hook)(step, dict(logs))

    @contextlib.contextmanager
    def around(self, name: str) -> Iterator[None]:
        """Enter each callback's `around_fit` or `around_eval`."""
        with contextlib.ExitStack() as stack:
            for callback, params in self._outer:
                stack.callback(callback.set_params, params)
            for callback in self.callbacks:
                stack.enter_context(getattr(callback, name)())
            yield


class Pass:
    """Goes once through the batches. `phase` is "train", "eval" or "predict".

    A step on a GPU may still be running while the next is recorded. If it fails, the next step or
    read raises, and the end of the `with` block replaces that error with the step's own.
    """

    def __init__(
        self, phase: str, batches: Iterable[Any], steps: int | None, tally: Tally, hooks: Hooks
    ) -> None:
        self.batches = iter(batches)
        self.data_seconds = 0.0
        self._phase, self._steps, self._tally, self._hooks = phase, steps, tally, hooks
        # The step that may be running: how to wait for it, its number and its samples.
        self._lagging: tuple[Callable[[], None], int, Any] | None = None
        # Takes back what the host has done on the word of that step.
        self.roll_back: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.settle()

    @property
    def lags(self) -> bool:
        return self._lagging is not None

    def settle(self) -> None:
        """Wait for the last step, and raise its error if it has failed."""
        if self._lagging is None:
            return
        (wait, step, indices), roll_back = self._lagging, self.roll_back
        self._lagging = self.roll_back = None
        try:
            wait()
        except Exception as error:
            if roll_back is not None:
                roll_back()
            error.add_note(self._describe(step, indices))
            raise error from None

    def run(
        self,
        run_batch: Callable[[int, Any], Outcome],
        limit: int | None = None,
        before_hooks: Callable[[], None] | None = None,
    ) -> Iterator[None]:
        """Yield after each batch and its hooks. Steps count on from the tally's."""
        phase, tally, hooks = self._phase, self._tally, self._hooks
        begin, end = f"on_{phase}_batch_begin", f"on_{phase}_batch_end"
        for step in itertools.count(tally.steps) if limit is None else range(tally.steps, limit):
            start = time.perf_counter()
            batch = next(self.batches, _END)
            self.data_seconds = time.perf_counter() - start
            if batch is _END:
                break
            hooks.call_for_batch(begin, step, tally)
            indices = getattr(self.batches, "indices", None)
            try:
                outcome = run_batch(step, batch)
                self.settle()
                if outcome.settle is not None:
                    self._lagging = outcome.settle, step, indices
                tally.add(outcome)
            except Exception as error:
                error.add_note(self._describe(step, indices))
                raise
            del outcome
            if before_hooks is not None:
                before_hooks()
            hooks.call_for_batch(end, step, tally, step + 1 == self._steps)
            yield
        if tally.steps == 0:
            raise ValueError(
                f"the {phase} data gave no batches: it is empty, smaller than a batch with "
                "drop_last, or an iterator that is used up"
            )

    def _describe(self, step: int, indices: Any) -> str:
        shown = reprlib.Repr()
        shown.maxlist = 256
        samples = "" if indices is None else f" It held the samples {shown.repr(indices)}."
        return f"This was {self._phase} batch {step}, counting from 0.{samples}"
