"""The passes of a `Model` that train nothing, and what they report."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sampan.hapi.arguments import (
    Callbacks,
    with_progress,
)
from sampan.hapi.batches import (
    count_batches,
    stopping_workers,
)
from sampan.hapi.loop import Hooks, Pass
from sampan.hapi.placement import beside_network
from sampan.hapi.predictions import as_arrays
from sampan.hapi.steps import Outcome
from sampan.hapi.tally import Tally

if TYPE_CHECKING:
    from sampan.hapi.model import Model


@contextlib.contextmanager
def _own_metrics(model: Model) -> Iterator[None]:
    """Work inside a pass finds the metrics as they are, and leaves them so."""
    metrics = [measure.metric for measure in model._steps.measures] if model._passes else []
    kept = [dict(vars(metric)) for metric in metrics]
    for metric in metrics:
        vars(metric).update(copy.deepcopy(vars(metric), {id(metric): metric}))
    try:
        yield
    finally:
        for metric, attributes in zip(metrics, kept, strict=True):
            vars(metric).update(attributes)


def evaluate_batches(
    model: Model,
    batches: Iterable[Any],
    limit: int | None,
    hooks: Hooks,
    after_batch: Callable[[], None] = lambda: None,
    before_end: Callable[[dict[str, Any]], None] = lambda logs: None,
) -> dict[str, Any]:
    """Return the losses and metrics over the batches."""

    def run_batch(step: int, batch: Any) -> Outcome:
        model._keep_mode("eval")
        return model._steps.evaluate(model.eval_step, batch, may_lag=True)

    steps = count_batches(batches, limit)
    with _own_metrics(model), hooks.around("around_eval"), model._inside_pass():
        model._set_mode("eval")
        hooks.call("on_eval_begin", logs={"steps": steps, "metrics": hooks.params["metrics"]})
        tally = Tally(model._steps.measures)
        with Pass("eval", batches, steps, tally, hooks) as evaluation:
            for _ in evaluation.run(run_batch, limit):
                after_batch()
        logs = tally.logs()
        before_end(logs)
        hooks.call("on_eval_end", logs=logs)
    return {name: value for name, value in logs.items() if name not in ("step", "batch_size")}


def predict_batches(
    model: Model, batches: Iterable[Any], batch_size: int, verbose: int, callbacks: Callbacks
) -> Iterator[Any]:
    """Yield the outputs for each batch."""
    split, steps = model._splitter.for_prediction(model.loss), count_batches(batches, None)
    chosen = with_progress(callbacks, None, verbose)
    hooks = model._hooks(chosen, steps=steps, batch_size=batch_size, verbose=verbose)
    outputs, beside = [], beside_network(model.network)

    def run_batch(step: int, batch: Any) -> Outcome:
        model._keep_mode("test")
        with beside:
            outcome = model._steps.predict(split(batch))
        outputs.append(as_arrays(outcome.outputs))
        return outcome

    with hooks.around("around_predict"), stopping_workers(batches):
        model._set_mode("test")
        hooks.call("on_predict_begin", logs={"steps": steps})
        tally = Tally([])
        for _ in Pass("predict", batches, steps, tally, hooks).run(run_batch):
            yield outputs.pop()
        hooks.call("on_predict_end", logs=tally.logs())


def report_batch(model: Model, outcome: Outcome) -> Any:
    """Return what `train_batch` and `eval_batch` do."""
    losses = [loss.value.numpy() for loss in outcome.losses]
    pairs = zip(model._steps.measures, outcome.measures, strict=False)
    with _own_metrics(model):
        results = [each.metric.update_from_tensors(*values) for each, values in pairs]
    if not losses:
        return results
    return (losses, results) if results else losses
