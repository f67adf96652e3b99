"""The one loop over batches, which training, evaluation and prediction share."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from sampan.callbacks import Callback
from sampan.hapi.steps import Outcome
from sampan.hapi.tally import Tally


class Hooks:
    """Calls the callbacks in order."""

    def __init__(self, callbacks: list[Callback], model: Any, params: dict[str, Any]) -> None:
        self._callbacks = callbacks
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"callbacks must be instances of Callback, not {callback!r}")
            callback.set_model(model)
            callback.set_params(dict(params))

    def call(self, hook: str, *position: int, logs: dict[str, Any] | None = None) -> None:
        """Call a hook of every callback."""
        for callback in self._callbacks:
            getattr(callback, hook)(*position, None if logs is None else dict(logs))

    def call_for_batch(self, hook: str, step: int, tally: Tally) -> None:
        """Call a batch hook of the callbacks that want it."""
        logs = None
        for callback in self._callbacks:
            if callback.wants_batch(hook, step):
                logs = tally.logs() if logs is None else logs
                getattr(callback, hook)(step, dict(logs))


def run_pass(
    phase: str,
    batches: Iterable[Any],
    limit: int | None,
    run_batch: Callable[[int, Any], Outcome],
    tally: Tally,
    hooks: Hooks,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Go once through the batches. `phase` is "train", "eval" or "predict"."""
    begin, end = f"on_{phase}_batch_begin", f"on_{phase}_batch_end"
    for step, batch in enumerate(itertools.islice(batches, limit)):
        hooks.call_for_batch(begin, step, tally)
        try:
            tally.add(run_batch(step, batch))
        except Exception as error:
            error.add_note(f"This was {phase} batch {step}, counting from 0.")
            raise
        hooks.call_for_batch(end, step, tally)
        if should_stop():
            break
    if tally.steps == 0:
        raise ValueError(
            f"the {phase} data gave no batches: it is empty, smaller than a batch with drop_last, "
            "or an iterator that is used up"
        )
