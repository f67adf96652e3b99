"""`Model`: training, evaluation and prediction around a network."""

import copy
import itertools
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sampan.callbacks import Callback, History, ProgBarLogger
from sampan.callbacks.checkpoint import with_checkpoint
from sampan.hapi.batches import (
    as_batches,
    class_names,
    count_batches,
    flatten,
    require_same_classes,
    stopping_workers,
)
from sampan.hapi.loop import Hooks, run_pass
from sampan.hapi.model_summary import summary
from sampan.hapi.predictions import Predictions
from sampan.hapi.saving import load_training_state, save_training_state
from sampan.hapi.splitting import Splitter
from sampan.hapi.steps import Outcome, Steps
from sampan.hapi.tally import Tally, names_of
from sampan.metric import Metric
from sampan.nn import Layer
from sampan.nn.parameter import Parameter
from sampan.optimizer import Optimizer
from sampan.static import InputSpec
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor

Callbacks: TypeAlias = Callback | Sequence[Callback] | None
Specs: TypeAlias = InputSpec | Sequence[InputSpec] | Mapping[str, InputSpec] | None


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _require_positive(**settings: int | None) -> None:
    for name, value in settings.items():
        if value is not None and not (isinstance(value, numbers.Integral) and value >= 1):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")


def _specs(name: str, given: Specs) -> list[InputSpec]:
    specs = list(given.values()) if isinstance(given, Mapping) else _listed(given)
    if not all(isinstance(spec, InputSpec) for spec in specs):
        raise TypeError(f"{name} must be an InputSpec, or a list or dict of them, not {given!r}")
    return specs


class Model:
    """Trains, evaluates and runs a network.

        model = sampan.Model(network)
        model.prepare(optimizer, sampan.nn.CrossEntropyLoss(), sampan.metric.Accuracy())
        model.fit(train_set, test_set, batch_size=64, epochs=5)

    The first items of a batch are the network's inputs and the rest are labels. The loss and each
    metric get all outputs, then all labels. There is an input for each spec in `inputs` or, without
    specs, for each argument of `forward`; optional ones leave an item for each spec in `labels`,
    or one.

    `classes` names the labels. `fit` takes it from its data, and `save` and `load` keep it.
    """

    def __init__(self, network: Layer, inputs: Specs = None, labels: Specs = None) -> None:
        if not isinstance(network, Layer):
            raise TypeError(f"the network must be an nn.Layer, not {network!r}")
        self.mode = "train"
        self.classes: list[str] | None = None
        self.stop_training = False
        self._inputs = _specs("inputs", inputs)
        label_count = None if labels is None else len(_specs("labels", labels))
        self._splitter = Splitter(network, len(self._inputs), label_count)
        self._steps = Steps(network, None, None, [])
        self._in_pass = False
        # For each mode that a callback has led a pass out of, how the pass had each layer.
        self._interrupted: dict[str, list[tuple[Layer, bool]]] = {}

    @property
    def network(self) -> Layer:
        """The network. For another one, make another Model."""
        return self._steps.network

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
        """Set the optimizer, loss and metrics. The loss may return a list, to be summed."""
        if optimizer is not None and not isinstance(optimizer, Optimizer):
            raise TypeError(f"the optimizer must be an Optimizer, not {optimizer!r}")
        if loss is not None and (not callable(loss) or isinstance(loss, type)):
            raise TypeError(f"the loss must be a function or an instance of a layer, not {loss!r}")
        for metric in _listed(metrics):
            if not isinstance(metric, Metric):
                raise TypeError(f"metrics must be instances of Metric, not {metric!r}")
        names = ["loss", "epoch", "step", "batch_size", *names_of(_listed(metrics))]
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

        The data is a Dataset, a tuple of arrays such as `(x, y)`, or anything else that yields
        batches, such as a DataLoader or a list, which then does its own batching.

        `batch_size` may be a pair, for training and evaluation. Evaluation
        follows every `eval_freq`-th epoch, starting with the first. `accumulate_grad_batches`
        batches make one update. `num_iters` trains for that many batches, whatever `epochs` is.

        A step that raises, or whose loss or gradients are not finite, changes neither the network
        nor the optimizer.
        """
        _require_positive(
            epochs=epochs or None,
            eval_freq=eval_freq,
            log_freq=log_freq,
            save_freq=save_freq,
            accumulate_grad_batches=accumulate_grad_batches,
            num_iters=num_iters,
        )
        train_size, eval_size = batch_size if isinstance(batch_size, Sequence) else [batch_size] * 2
        batches = as_batches(
            train_data,
            self.network,
            batch_size=train_size,
            shuffle=shuffle,
            drop_last=drop_last,
            num_workers=num_workers,
        )
        if eval_data is not None:
            eval_data = as_batches(
                eval_data, self.network, batch_size=eval_size, num_workers=num_workers
            )
        require_same_classes(batches, eval_data)
        self.classes = class_names(batches) or self.classes
        steps = count_batches(batches, num_iters)
        planned = epochs if num_iters is None else -(-num_iters // (steps or 1))

        history = History()
        callbacks = [history, *_listed(callbacks)]
        if save_dir is not None:
            callbacks = with_checkpoint(callbacks, save_freq, save_dir)
        hooks = self._hooks(
            callbacks, log_freq, verbose, epochs=planned, steps=steps, batch_size=train_size
        )
        self.stop_training = False
        self._steps.start_afresh()
        hooks.call("on_train_begin")
        logs: dict[str, Any] = {}
        with stopping_workers(batches, eval_data):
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
        batches = as_batches(
            eval_data, self.network, batch_size=batch_size, num_workers=num_workers
        )
        require_same_classes(self, batches)
        steps = count_batches(batches, num_iters)
        hooks = self._hooks(
            callbacks, log_freq, verbose, epochs=None, steps=steps, batch_size=batch_size
        )
        with stopping_workers(batches):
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
        """Return, for each output, a tuple of its batches, or with `stack_outputs` one array.

        From a DataLoader that skips bad samples these are masked arrays, with their rows masked.
        """
        if isinstance(test_data, np.ndarray | Tensor):
            test_data = (test_data,)
        batches = as_batches(
            test_data, self.network, batch_size=batch_size, num_workers=num_workers
        )
        steps = count_batches(batches, None)
        hooks = self._hooks(callbacks, 10, verbose, epochs=None, steps=steps, batch_size=batch_size)
        split = self._splitter.for_prediction()
        results = Predictions(batches)

        def run_batch(step: int, batch: Any) -> Outcome:
            self._keep_mode("test")
            outcome = self._steps.predict(split(batch)[0])
            results.add(_arrays(outcome.outputs))
            return outcome

        self._set_mode("test")
        hooks.call("on_predict_begin", logs={"steps": steps})
        with stopping_workers(batches):
            tally = self._run_pass("predict", batches, None, run_batch, hooks)
        hooks.call("on_predict_end", logs=tally.logs())
        return results.outputs(stack_outputs)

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
        """Write the weights, the optimizer's state and `classes` to `path.pd{params,opt,names}`."""
        if not training:
            raise NotImplementedError("export for inference is not supported")
        save_training_state(path, self.network, self._optimizer, class_names(self))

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
        self.classes = load_training_state(
            path, self.network, self._optimizer, skip_mismatch, reset_optimizer
        )
        self._steps.discard_gradients()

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
        self._interrupted.pop(mode, None)
        if self._in_pass and mode != self.mode:
            layers = self.network.sublayers(include_self=True)
            self._interrupted.setdefault(self.mode, [(layer, layer.training) for layer in layers])
        self.mode = mode
        self.network.train() if mode == "train" else self.network.eval()

    def _keep_mode(self, mode: str) -> None:
        """Return to a pass's mode if a callback has left it, but keep what it set on sublayers."""
        if mode in self._interrupted:
            self.mode = mode
            for layer, training in self._interrupted.pop(mode):
                layer.training = training
        elif self.mode != mode or self.network.training != (mode == "train"):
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
            tally = self._run_pass("train", batches, limit, run_batch, hooks)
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
        tally = self._run_pass("eval", batches, limit, run_batch, hooks)
        values = tally.values()
        hooks.call("on_eval_end", logs=tally.logs())
        return values

    def _metrics(self) -> list[Metric]:
        """Work that a callback starts inside a pass gets copies, which leave the pass's alone."""
        return copy.deepcopy(self._steps.metrics) if self._in_pass else self._steps.metrics

    def _run_pass(
        self,
        phase: str,
        batches: Iterable[Any],
        limit: int | None,
        run_batch: Callable[[int, Any], Outcome],
        hooks: Hooks,
    ) -> Tally:
        tally = Tally([] if phase == "predict" else self._metrics())
        was_in_pass = self._in_pass
        try:
            self._in_pass = True
            run_pass(
                phase,
                batches,
                limit,
                run_batch,
                tally,
                hooks,
                lambda: phase == "train" and self.stop_training,
            )
        finally:
            self._in_pass = was_in_pass
        return tally

    def _report(self, outcome: Outcome) -> Any:
        losses = [loss.numpy() for loss, _ in outcome.losses]
        pairs = zip(self._metrics(), outcome.measures, strict=True)
        results = [metric.update_from_tensors(*values) for metric, values in pairs]
        if not losses:
            return results
        return (losses, results) if results else losses


def _arrays(outputs: list[Any]) -> list[NDArray[Any]]:
    if any(isinstance(output, Mapping) for output in outputs):
        raise TypeError("predict: forward must return a tensor or a list of them, not a dict")
    return [as_tensor(output).numpy() for output in outputs]
