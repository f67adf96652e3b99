"""`Model`: training, evaluation and prediction around a network."""

import contextlib
import copy
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sampan.callbacks import Callback, History, ModelCheckpoint, ProgBarLogger
from sampan.framework.files import load, save
from sampan.hapi.batches import Splitter, as_batches, count_batches, flatten, require_same_classes
from sampan.hapi.loop import Hooks, run_pass
from sampan.hapi.model_summary import summary
from sampan.hapi.steps import Outcome, Steps
from sampan.hapi.tally import Tally, names_of
from sampan.metric import Metric
from sampan.nn import Layer
from sampan.nn.layer.state import match_state
from sampan.nn.parameter import Parameter
from sampan.optimizer import Optimizer
from sampan.static import InputSpec
from sampan.tensor.creation import as_tensor

Callbacks: TypeAlias = Callback | Sequence[Callback] | None
Specs: TypeAlias = InputSpec | Sequence[InputSpec] | None


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _require_positive(**settings: int | None) -> None:
    for name, value in settings.items():
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")


class Model:
    """Trains, evaluates and runs a network.

        model = sampan.Model(network)
        model.prepare(optimizer, sampan.nn.CrossEntropyLoss(), sampan.metric.Accuracy())
        model.fit(train_set, test_set, batch_size=64, epochs=5)

    The first items of a batch are the network's inputs and the rest are labels. The loss and each
    metric get all outputs, then all labels. There is an input for each spec in `inputs` or, without
    specs, for each argument of `forward`; optional ones leave an item for each spec in `labels`,
    or one.
    """

    def __init__(self, network: Layer, inputs: Specs = None, labels: Specs = None) -> None:
        if not isinstance(network, Layer):
            raise TypeError(f"the network must be an nn.Layer, not {network!r}")
        self.network = network
        self.mode = "train"
        self.stop_training = False
        self._inputs = _listed(inputs)
        label_count = None if labels is None else len(_listed(labels))
        self._splitter = Splitter(network, len(self._inputs), label_count)
        self._steps = Steps(network, None, None, [])
        self._in_pass = False

    @property
    def _optimizer(self) -> Optimizer | None:
        return self._steps.optimizer

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | None = None,
    ) -> None:
        """Set the optimizer, the loss and the metrics. A list of losses is summed."""
        if optimizer is not None and not isinstance(optimizer, Optimizer):
            raise TypeError(f"the optimizer must be an Optimizer, not {optimizer!r}")
        if loss is not None and (not callable(loss) or isinstance(loss, type)):
            raise TypeError(f"the loss must be a function or an instance of a layer, not {loss!r}")
        for metric in _listed(metrics):
            if not isinstance(metric, Metric):
                raise TypeError(f"metrics must be instances of Metric, not {metric!r}")
        names = ["loss", "step", "batch_size", *names_of(_listed(metrics))]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(
                f"each metric needs a name of its own, but {sorted(repeated)} is taken"
            )
        if amp_configs not in (None, "O0"):
            raise NotImplementedError("mixed precision is not supported")
        own = {id(parameter) for parameter in self.parameters()}
        if own and optimizer is not None and own.isdisjoint(map(id, optimizer._parameter_list)):
            raise ValueError("the optimizer has none of this network's parameters; make it again")
        self._steps = Steps(self.network, optimizer, loss, _listed(metrics))

    def parameters(self) -> list[Parameter]:
        """Return the network's parameters."""
        return self.network.parameters()

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | os.PathLike[str] | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> History:
        """Train, and return the history.

        The data is a Dataset, or anything that yields batches, such as a DataLoader, which then
        does its own batching. `batch_size` may be a pair, for training and evaluation. Evaluation
        follows every `eval_freq`-th epoch, starting with the first. `accumulate_grad_batches`
        batches make one update. `num_iters` trains for that many batches, whatever `epochs` is.

        A batch that raises, or whose loss is not finite, changes neither network nor optimizer.
        """
        _require_positive(
            eval_freq=eval_freq,
            accumulate_grad_batches=accumulate_grad_batches,
            num_iters=num_iters,
        )
        train_size, eval_size = batch_size if isinstance(batch_size, Sequence) else [batch_size] * 2
        batches = as_batches(
            train_data,
            batch_size=train_size,
            shuffle=shuffle,
            drop_last=drop_last,
            num_workers=num_workers,
        )
        if eval_data is not None:
            eval_data = as_batches(eval_data, batch_size=eval_size, num_workers=num_workers)
        require_same_classes(batches, eval_data)
        steps = count_batches(batches, num_iters)
        planned = epochs if num_iters is None else -(-num_iters // (steps or 1))

        history = History()
        callbacks = [history, *_listed(callbacks)]
        if save_dir is not None:
            callbacks.append(ModelCheckpoint(save_freq, save_dir))
        hooks = self._hooks(
            callbacks, log_freq, verbose, epochs=planned, steps=steps, batch_size=train_size
        )
        self.stop_training = False
        self._steps.start_afresh()
        hooks.call("on_train_begin")
        logs: dict[str, Any] = {}
        for epoch in range(epochs) if num_iters is None else itertools.count():
            self._set_mode("train")
            hooks.call("on_epoch_begin", epoch)
            logs = self._train_pass(batches, num_iters, accumulate_grad_batches, hooks).logs()
            hooks.call("on_epoch_end", epoch, logs=logs)
            if eval_data is not None and epoch % eval_freq == 0:
                self._eval_pass(eval_data, None, hooks)
            if num_iters is not None:
                num_iters -= logs["step"] + 1
            if self.stop_training or num_iters == 0:
                break
        hooks.call("on_train_end", logs=logs)
        return history

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Return each metric over all the data, and under "loss" a list of each loss's mean."""
        _require_positive(num_iters=num_iters)
        batches = as_batches(eval_data, batch_size=batch_size, num_workers=num_workers)
        steps = count_batches(batches, num_iters)
        hooks = self._hooks(
            callbacks, log_freq, verbose, epochs=None, steps=steps, batch_size=batch_size
        )
        return self._eval_pass(batches, num_iters, hooks)

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callbacks = None,
    ) -> list[Any]:
        """Return, for each output, a tuple of its batches, or with `stack_outputs` one array."""
        batches = as_batches(test_data, batch_size=batch_size, num_workers=num_workers)
        steps = count_batches(batches, None)
        hooks = self._hooks(callbacks, 10, verbose, epochs=None, steps=steps, batch_size=batch_size)
        split = self._splitter.for_prediction()
        results = []

        def run_batch(step: int, batch: Any) -> Outcome:
            self._keep_mode("test")
            outcome = self._steps.predict(split(batch)[0])
            results.append(_arrays(outcome.outputs))
            return outcome

        self._set_mode("test")
        tally = Tally([])
        hooks.call("on_predict_begin", logs={"steps": steps})
        run_pass("predict", batches, None, run_batch, tally, hooks)
        hooks.call("on_predict_end", logs=tally.logs())
        outputs = list(zip(*results, strict=True))
        if stack_outputs:
            return [np.concatenate([np.atleast_1d(part) for part in parts]) for parts in outputs]
        return outputs

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Train on one batch. Return its losses or, with metrics, a pair of those and the metrics'.

        With `update=False` the gradients wait, and the next update treats the batches as one.
        """
        self._set_mode("train")
        return self._report(self._steps.train(flatten(inputs), flatten(labels), update))

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Evaluate one batch. It returns what `train_batch` does, or without a loss the metrics."""
        self._set_mode("eval")
        return self._report(self._steps.evaluate(flatten(inputs), flatten(labels)))

    def predict_batch(self, inputs: Any) -> list[NDArray[Any]]:
        """Return the outputs for one batch."""
        self._set_mode("test")
        return _arrays(self._steps.predict(flatten(inputs)).outputs)

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write the weights to `path.pdparams`, and the optimizer's state to `path.pdopt`."""
        if not training:
            raise NotImplementedError("export for inference is not supported")
        prefix = _prefix(path)
        save(self.network.state_dict(), f"{prefix}.pdparams")
        if self._optimizer is not None:
            save(self._optimizer.state_dict(), f"{prefix}.pdopt")

    def load(
        self,
        path: str | os.PathLike[str],
        skip_mismatch: bool = False,
        reset_optimizer: bool = False,
    ) -> None:
        """Read what `save` wrote. If it does not fit, raise and change nothing.

        `skip_mismatch` loads the weights that fit, and warns of the others. The optimizer's state
        is loaded if there is one, unless `reset_optimizer` is set or a weight was skipped.
        """
        prefix = _prefix(path)
        weights = load(f"{prefix}.pdparams")
        skipped = match_state(self.network.state_dict(), weights, strict=not skip_mismatch)[1]
        optimizer = self._optimizer
        if (
            optimizer is not None
            and not (reset_optimizer or skipped)
            and os.path.exists(f"{prefix}.pdopt")
        ):
            try:
                optimizer.set_state_dict(load(f"{prefix}.pdopt"))
            except ValueError as error:
                error.add_note("To load the weights alone, pass reset_optimizer=True.")
                raise
        elif optimizer is not None and reset_optimizer:
            optimizer._states.clear()
        self.network.set_state_dict(weights, strict=False)
        if skipped:
            warnings.warn(f"{prefix}.pdparams has no fitting {', '.join(skipped)}", stacklevel=2)

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """Print a table of the layers, as `sampan.summary` does. The size defaults to the specs."""
        return summary(
            self.network, (self._inputs or None) if input_size is None else input_size, dtype
        )

    def _hooks(self, callbacks: Callbacks, log_freq: int, verbose: int, **params: Any) -> Hooks:
        chosen = _listed(callbacks)
        if verbose and not any(isinstance(callback, ProgBarLogger) for callback in chosen):
            chosen.insert(0, ProgBarLogger(log_freq, verbose))
        names = ["loss", *names_of(self._steps.metrics)]
        return Hooks(chosen, self, {**params, "verbose": verbose, "metrics": names})

    def _set_mode(self, mode: str) -> None:
        self.mode = mode
        self.network.train() if mode == "train" else self.network.eval()

    def _keep_mode(self, mode: str) -> None:
        """Return to a pass's mode if a callback has left it, but keep what it set on sublayers."""
        if self.mode != mode or self.network.training != (mode == "train"):
            self._set_mode(mode)

    def _train_pass(
        self, batches: Iterable[Any], limit: int | None, group: int, hooks: Hooks
    ) -> Tally:
        split = self._splitter.for_loss(self._steps.loss)
        steps = count_batches(batches, limit)

        def run_batch(step: int, batch: Any) -> Outcome:
            self._keep_mode("train")
            return self._steps.train(*split(batch), (step + 1) % group == 0 or step + 1 == steps)

        try:
            with self._tally() as tally:
                run_pass(
                    "train", batches, limit, run_batch, tally, hooks, lambda: self.stop_training
                )
        except BaseException:
            self._steps.discard_gradients()
            raise
        if self._steps.has_waiting_gradients:
            self._steps.update()
        return tally

    def _eval_pass(self, batches: Iterable[Any], limit: int | None, hooks: Hooks) -> dict[str, Any]:
        split = self._splitter.for_loss(self._steps.loss)

        def run_batch(step: int, batch: Any) -> Outcome:
            self._keep_mode("eval")
            return self._steps.evaluate(*split(batch))

        self._set_mode("eval")
        names = ["loss", *names_of(self._steps.metrics)]
        hooks.call("on_eval_begin", logs={"steps": count_batches(batches, limit), "metrics": names})
        with self._tally() as tally:
            run_pass("eval", batches, limit, run_batch, tally, hooks)
        values = tally.values()
        hooks.call("on_eval_end", logs=tally.logs())
        return values

    @contextlib.contextmanager
    def _tally(self) -> Iterator[Tally]:
        """A pass that a callback starts inside another gets copies of the metrics."""
        metrics = self._steps.metrics
        is_nested, self._in_pass = self._in_pass, True
        try:
            yield Tally(copy.deepcopy(metrics) if is_nested else metrics)
        finally:
            self._in_pass = is_nested

    def _report(self, outcome: Outcome) -> Any:
        losses = [loss.numpy() for loss, _ in outcome.losses]
        pairs = zip(self._steps.metrics, outcome.measures, strict=True)
        results = [metric.update_from_tensors(*values) for metric, values in pairs]
        if not losses:
            return results
        return (losses, results) if results else losses


def _arrays(outputs: list[Any]) -> list[NDArray[Any]]:
    return [as_tensor(output).numpy() for output in outputs]


def _prefix(path: str | os.PathLike[str]) -> str:
    prefix = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
    if not os.path.basename(prefix):
        raise ValueError(f"the path must end in a file name, as in 'folder/name', not {path!r}")
    return prefix
