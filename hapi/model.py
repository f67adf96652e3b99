"""`Model`: training, evaluation and prediction around a network."""

import contextlib
import datetime
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from sampan.amp import GradScaler
from sampan.callbacks import Callback, History
from sampan.hapi import passes, trials
from sampan.hapi.arguments import (
    Callbacks,
    Optimizers,
    Specs,
    as_optimizers,
    as_seconds,
    as_specs,
    require_positive,
    with_defaults,
    with_progress,
)
from sampan.hapi.batches import (
    as_batches,
    as_list,
    class_names,
    count_batches,
    flatten,
    is_batched,
    require_same_classes,
    stopping_workers,
)
from sampan.hapi.checkpoints import Checkpoints, Interval
from sampan.hapi.fine_tuning import FineTuning
from sampan.hapi.interpretation import Interpretation
from sampan.hapi.loop import Hooks
from sampan.hapi.model_summary import summary
from sampan.hapi.modes import enter_evaluation, enter_training
from sampan.hapi.objective import Losses, Metrics, as_measures, check_losses, names_of
from sampan.hapi.placement import on_own_device
from sampan.hapi.precision import AmpConfigs, Precision
from sampan.hapi.predictions import Predictions, as_arrays
from sampan.hapi.resuming import Interrupted
from sampan.hapi.run import Progress, Run, Schedule
from sampan.hapi.saving import load_training_state, save_training_state
from sampan.hapi.splitting import Batch, SplitItems, Splitter
from sampan.hapi.steps import Outcome, Steps, releasing_memory
from sampan.nn import Layer
from sampan.nn.parameter import Parameter
from sampan.optimizer import Optimizer
from sampan.tensor.tensor import Tensor


class Model:
    """Trains, evaluates and runs a network.

        model = sampan.Model(network)
        model.prepare(optimizer, sampan.nn.CrossEntropyLoss(), sampan.metric.Accuracy())
        model.fit(train_set, test_set, batch_size=64, epochs=5)

    The first items of a batch are the network's inputs and the rest are labels. The loss and each
    metric get all outputs, then all labels. There is an input for each spec in `inputs` or, without
    specs, for each argument of `forward`; optional ones leave an item for each spec in `labels`,
    or one. The entries of a dict go by their keys, which `inputs` and `labels` may list.

    `classes` names the labels. `fit` takes it from its data, and `save` and `load` keep it.
    `history` and `progress` are those of the latest `fit`.

    A subclass may replace `compute_loss`, `train_step` and `eval_step`.
    """

    # The others are a subclass's, and checkpoints keep them.
    _OWN_ATTRIBUTES = ("mode", "classes", "stop_training", "_left_settings", "_passes", "_expected")

    def __init__(self, network: Layer, inputs: Specs = None, labels: Specs = None) -> None:
        if not isinstance(network, Layer):
            raise TypeError(f"the network must be an nn.Layer, not {network!r}")
        self.mode = "train"
        self.classes: list[str] | None = None
        self.stop_training = False
        self.history = History()
        self.progress = Progress()
        self._inputs = as_specs("inputs", inputs)
        label_specs = None if labels is None else as_specs("labels", labels)
        self._splitter = Splitter(network, self._inputs, label_specs)
        self._steps = Steps(network, self._splitter, {}, None, [], Precision())
        self._interrupted: Interrupted | None = None
        self._left_settings: dict[str, Any] = {}
        self._passes = 0
        # The network's `training` when the mode was last set.
        self._expected = network.training

    def __getstate__(self) -> dict[str, Any]:
        earlier = self._interrupted
        interrupted = None if earlier is None else earlier._replace(iterator=None)
        return {**vars(self), "_interrupted": interrupted, "_passes": 0}

    @property
    def network(self) -> Layer:
        """The network. For another one, make another Model."""
        return self._steps.network

    @property
    def optimizers(self) -> dict[str, Optimizer]:
        """The optimizers that `prepare` was given, by name. A single one is "optimizer"."""
        return self._steps.optimizers

    @property
    def loss(self) -> Losses:
        """The loss that `prepare` was given."""
        return self._steps.loss

    @property
    def loss_scaler(self) -> GradScaler | None:
        """What scales the loss, if `amp_configs` calls for that."""
        return self._steps.precision.scaler

    @property
    def _optimizer(self) -> Optimizer | None:
        return next(iter(self.optimizers.values()), None)

    def prepare(
        self,
        optimizer: Optimizers = None,
        loss: Losses = None,
        metrics: Metrics = None,
        amp_configs: AmpConfigs = None,
    ) -> None:
        """Set the optimizer, loss and metrics.

        The loss may return a list, or a dict of named parts. These are summed, unless one is named
        "loss" or "total". `loss` and `metrics` may also be dicts whose keys are those of the
        network's outputs, or their positions. A metric may be a plain function.

        `amp_configs` trains in mixed precision: "O1", "O2", or a dict like {"dtype": "bfloat16"}.
        """
        self._require_no_pass("prepare")
        optimizers, measures = as_optimizers(optimizer), as_measures(metrics)
        check_losses(loss)
        precision = Precision(amp_configs)
        own = {id(parameter) for parameter in self.parameters()}
        updated = [id(p) for each in optimizers.values() for p in each._parameter_list]
        if own and updated and own.isdisjoint(updated):
            raise ValueError("the optimizer has none of this network's parameters; make it again")
        self._steps = Steps(self.network, self._splitter, optimizers, loss, measures, precision)
        self._interrupted, self._left_settings = None, {}

    def parameters(self) -> list[Parameter]:
        """Return the network's parameters."""
        return self.network.parameters()

    def compute_loss(self, batch: Any) -> Any:
        """Run the network, `measure` its outputs and return the loss."""
        return self._steps.compute_loss(batch)

    def train_step(self, batch: Any) -> Any:
        """Learn from a batch, and return the loss or a dict of named losses.

        It runs as one planned step, which is undone if it raises or gives NaN or infinity.
        """
        loss = self.compute_loss(batch)
        self.minimize(loss)
        return loss

    def eval_step(self, batch: Any) -> Any:
        """Evaluate a batch without gradients, and return what `train_step` would, or None."""
        return self.compute_loss(batch)

    def measure(self, outputs: Any, labels: Any = None) -> None:
        """Inside a step, give the metrics this batch."""
        self._steps.measure(outputs, Batch([], {}, flatten(labels)))

    def minimize(self, loss: Any, optimizer: Optimizer | str | None = None) -> None:
        """Inside `train_step`, run backward, update with that optimizer or all, and clear."""
        self._steps.minimize(loss, optimizer)

    @releasing_memory
    @on_own_device
    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int | None = None,
        save_dir: str | os.PathLike[str] | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
        *,
        eval_every: int | None = None,
        time_limit: float | datetime.timedelta | None = None,
        checkpoint_every: Interval = None,
        resume: bool | Literal["anyway"] = False,
        dry_run: bool = False,
    ) -> History:
        """Train, and return the history.

        The data is a Dataset, a tuple of arrays such as `(x, y)`, or anything else that yields
        batches, such as a DataLoader or a list, which then does its own batching. `batch_size` may
        be a pair, for training and evaluation. `accumulate_grad_batches` batches make one update.

        Evaluation follows every `eval_freq`-th epoch, starting with the first, or else every
        `eval_every`-th update and the last. `num_iters` trains for that many batches, whatever
        `epochs` is. `time_limit`, in seconds, ends this call early.

        With `save_dir`, a checkpoint is written every five minutes, or `checkpoint_every` updates
        or timedelta, and on Ctrl-C and SIGTERM. `resume=True` continues exactly from the latest, or
        starts if there is none. `dry_run` tries two updates, evaluation and saving, and undoes all.

        A step that raises, or whose loss or gradients are not finite, changes neither the network
        nor the optimizer.
        """
        require_positive(
            epochs=epochs or None,
            eval_freq=eval_freq,
            log_freq=log_freq,
            save_freq=save_freq,
            accumulate_grad_batches=accumulate_grad_batches,
            num_iters=num_iters,
            eval_every=eval_every,
        )
        if resume not in (False, True, "anyway"):
            raise ValueError(f'resume must be True, False or "anyway", not {resume!r}')
        if eval_every is not None and (eval_data is None or eval_freq != 1):
            raise ValueError("eval_every needs eval_data, and takes the place of eval_freq")
        if checkpoint_every is not None and save_dir is None:
            raise ValueError("checkpoint_every needs a save_dir")
        self._require_no_pass("fit")
        train_size, eval_size = batch_size if isinstance(batch_size, Sequence) else [batch_size] * 2
        batches = self._batches(
            train_data, train_size, num_workers, shuffle=shuffle, drop_last=drop_last
        )
        if eval_data is not None:
            eval_data = self._batches(eval_data, eval_size, num_workers)
        require_same_classes(batches, eval_data)
        group, steps = accumulate_grad_batches, count_batches(batches, num_iters)
        schedule = Schedule(batches, eval_data, epochs, num_iters, group, eval_freq, eval_every)
        schedule.seconds = as_seconds(time_limit)
        checkpoints = None if save_dir is None else Checkpoints(save_dir, checkpoint_every)

        chosen = with_progress(callbacks, log_freq, verbose)
        chosen = with_defaults(chosen, self.optimizers, None if save_dir is None else save_freq)
        params = {
            "epochs": epochs if num_iters is None else -(-num_iters // (steps or 1)),
            "steps": steps,
            "batch_size": train_size,
            "verbose": verbose,
            "save_dir": None if checkpoints is None else checkpoints.save_dir,
            "evaluates": eval_data is not None,
            "accumulate_grad_batches": group,
            "dry_run": dry_run,
        }
        if dry_run:
            return trials.dry_run(self, schedule, checkpoints, chosen, params)
        self.classes = class_names(batches) or self.classes
        return Run(self, schedule, checkpoints).execute(chosen, params, resume)

    def fine_tune(
        self,
        train_data: Any,
        eval_data: Any = None,
        batch_size: int | Sequence[int] | None = None,
        epochs: int = 3,
        *,
        head_epochs: int = 1,
        body_rate: float = 0.1,
        head: Layer | None = None,
        callbacks: Callbacks = None,
        **options: Any,
    ) -> History:
        """Train the head for `head_epochs` with the rest frozen, and then all for `epochs`.

        In each phase the learning rate rises to the optimizer's and falls again, and the body
        learns at `body_rate` times that. What you have frozen stays so.
        `head` defaults to `network.head`, or else the last layer
        with parameters. The `options` are those of `fit`, so the whole run can be resumed.
        A dataset's batches have 32 samples by default.
        """
        if "num_iters" in options:
            raise TypeError("fine_tune counts in epochs, and takes no num_iters")
        tuning = FineTuning(self, head, head_epochs, epochs, body_rate)
        chosen = [tuning, *as_list(callbacks)]
        total = head_epochs + epochs
        if batch_size is None:
            batch_size = [1 if is_batched(data) else 32 for data in (train_data, eval_data)]
        return self.fit(train_data, eval_data, batch_size, total, callbacks=chosen, **options)

    @releasing_memory
    @on_own_device
    def lr_find(
        self,
        train_data: Any,
        batch_size: int | None = None,
        start_lr: float = 1e-6,
        end_lr: float = 10.0,
        num_iters: int = 100,
        num_workers: int = 0,
        verbose: int = 1,
    ) -> trials.RateSearch:
        """Train at rising learning rates until the loss diverges, and undo it all.

        The result has the `rates`, the `losses`, a `suggestion` and `plot()`.
        """
        require_positive(num_iters=num_iters)
        batch_size = batch_size or (1 if is_batched(train_data) else 32)
        batches = self._batches(train_data, batch_size, num_workers, shuffle=True)
        display = with_progress(None, None, verbose)
        return trials.search_rates(self, batches, start_lr, end_lr, num_iters, display)

    @releasing_memory
    @on_own_device
    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int | None = None,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Return each metric over all the data, and under "loss" a list of each loss's mean."""
        require_positive(num_iters=num_iters, log_freq=log_freq)
        batches = self._batches(eval_data, batch_size, num_workers)
        require_same_classes(self, batches)
        hooks = self._hooks(
            with_progress(callbacks, log_freq, verbose),
            steps=count_batches(batches, num_iters),
            batch_size=batch_size,
            verbose=verbose,
        )
        with stopping_workers(batches):
            return passes.evaluate_batches(self, batches, num_iters, hooks)

    @releasing_memory
    @on_own_device
    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callbacks = None,
    ) -> Any:
        """Return, for each output, a tuple of its batches, or with `stack_outputs` one array.

        They come in a list, or in a dict if the network gives one. From a DataLoader that skips bad
        samples they are masked arrays, with those rows masked.
        """
        batches = self._batches(test_data, batch_size, num_workers, predicts=True)
        results = Predictions(batches)
        for outputs in passes.predict_batches(self, batches, batch_size, verbose, callbacks):
            results.add(outputs)
        return results.outputs(stack_outputs)

    def predict_batches(
        self, test_data: Any, batch_size: int = 1, num_workers: int = 0, verbose: int = 0
    ) -> Iterator[Any]:
        """Yield what `predict_batch` gives for each batch, for outputs too large to keep."""
        batches = self._batches(test_data, batch_size, num_workers, predicts=True)
        return passes.predict_batches(self, batches, batch_size, verbose, None)

    @releasing_memory
    @on_own_device
    def interpret(
        self, data: Any, batch_size: int | None = None, num_workers: int = 0, pictures: int = 64
    ) -> Interpretation:
        """Classify the data once, for a confusion matrix and the worst errors."""
        return Interpretation(self, data, batch_size, num_workers, pictures)

    @releasing_memory
    @on_own_device
    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Train on one batch. Return its losses or, with metrics, a pair of those and the metrics'.

        With `update=False` the gradients wait, and the next update treats the batches as one.
        """
        self._set_mode("train")
        return passes.report_batch(self, self._train(SplitItems(inputs, labels), update))

    @releasing_memory
    @on_own_device
    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Evaluate one batch. It returns what `train_batch` does, or without a loss the metrics."""
        self._set_mode("eval")
        return passes.report_batch(
            self, self._steps.evaluate(self.eval_step, SplitItems(inputs, labels))
        )

    @releasing_memory
    @on_own_device
    def predict_batch(self, inputs: Any) -> Any:
        """Return the outputs for one batch, as a list of arrays or a dict of them."""
        self._set_mode("test")
        batch = self._splitter.for_prediction(self.loss)(SplitItems(inputs, None))
        return as_arrays(self._steps.predict(batch).outputs)

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write weights, optimizer, scale and `classes` to `path.pd{params,opt,scaler,names}`."""
        if not training:
            raise NotImplementedError("export for inference is not supported")
        save_training_state(
            path, self.network, self._saved_optimizers(), class_names(self), self.loss_scaler
        )

    @on_own_device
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
            path,
            self.network,
            self._saved_optimizers(),
            skip_mismatch,
            reset_optimizer,
            self.loss_scaler,
        )
        self._steps.discard_gradients()

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """Print a table of the layers, as `sampan.summary` does. The size defaults to the specs."""
        specs = [spec for spec in self._inputs if spec.shape] or None
        return summary(self.network, specs if input_size is None else input_size, dtype)

    def _saved_optimizers(self) -> Any:
        return self.optimizers if len(self.optimizers) > 1 else self._optimizer

    def _batches(
        self, data: Any, batch_size: int, num_workers: int, predicts: bool = False, **options: Any
    ) -> Iterable[Any]:
        data = (data,) if predicts and isinstance(data, np.ndarray | Tensor) else data
        return as_batches(
            data, self.network, batch_size=batch_size, num_workers=num_workers, **options
        )

    def _hooks(self, callbacks: list[Callback], **params: Any) -> Hooks:
        measures = self._steps.measures
        directions = {name: each.metric.direction for each in measures for name in each.names()}
        names = ["loss", *names_of(measures)]
        known = {"epochs": None, "metrics": names, "directions": {"loss": "min", **directions}}
        return Hooks(callbacks, self, {**known, **params})

    def _set_mode(self, mode: str) -> None:
        self.mode = mode
        (enter_training if mode == "train" else enter_evaluation)(self.network)
        self._expected = self.network.training

    def _keep_mode(self, mode: str) -> None:
        """Return to a pass's mode if a callback has left it."""
        if self.mode != mode or self.network.training != self._expected:
            self._set_mode(mode)

    def _require_no_pass(self, method: str) -> None:
        if self._passes:
            raise RuntimeError(
                f"{method} cannot be called while this model is in a pass; call it between fits"
            )

    @contextlib.contextmanager
    def _inside_pass(self) -> Iterator[None]:
        self._passes += 1
        try:
            yield
        finally:
            self._passes -= 1

    def _train(self, batch: Any, update: bool, may_lag: bool = False) -> Outcome:
        is_custom = getattr(self.train_step, "__func__", None) is not Model.train_step
        return self._steps.train(self.train_step, is_custom, batch, update, may_lag)
