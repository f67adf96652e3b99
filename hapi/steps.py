"""One batch of work, recorded as one plan that takes effect wholly or not at all."""

import functools
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from sampan import _engine
from sampan.autograd import enable_grad, no_grad
from sampan.hapi.accumulation import Parts, Terms, total_of
from sampan.hapi.batches import count_samples, flatten
from sampan.hapi.objective import Loss, Losses, Measure, apply_losses, arguments_for, as_losses
from sampan.hapi.precision import Precision
from sampan.hapi.snapshot import gradients_of, set_gradients
from sampan.hapi.splitting import Batch, Split, Splitter
from sampan.nn import Layer
from sampan.nn.functional.loss.terms import swap_weighted_mean
from sampan.optimizer import Optimizer
from sampan.runtime import atomic_step
from sampan.tensor.tensor import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass
class Outcome:
    """What a batch gave. Nothing in it has been read from the device."""

    samples: int
    outputs: Any = None
    losses: list[Loss] = field(default_factory=list)
    # For each metric, the results of its `compute`, if the step has called it.
    measures: list[list[Any]] = field(default_factory=list)
    # If a GPU is still at it: waits, and undoes the step and raises if it has failed.
    settle: Callable[[], None] | None = None


@dataclass
class _Work:
    """The step in progress."""

    outcome: Outcome
    trains: bool = False
    updates: bool = True
    terms: Terms | None = None
    parts: Parts | None = None


def releasing_memory(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A notebook holds on to the last error, whose frames would keep the memory that ran out."""

    @functools.wraps(method)
    def released(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return method(*args, **kwargs)
        except MemoryError as error:
            traceback.clear_frames(error.__traceback__)
            raise

    return released


def _as_setting(value: Any) -> Any:
    """Return a loss's argument in a form that a checkpoint holds: a function goes by its name."""
    if isinstance(value, Tensor):
        return value.tolist()
    return getattr(value, "__name__", type(value).__name__) if callable(value) else value


class Steps:
    """The training, evaluation and prediction steps of a network."""

    def __init__(
        self,
        network: Layer,
        splitter: Splitter,
        optimizers: dict[str, Optimizer],
        loss: Losses,
        measures: list[Measure],
        precision: Precision,
    ) -> None:
        self.network = network
        self.optimizers = optimizers
        self.loss = loss
        self.measures = measures
        self.precision = precision
        self._splitter = splitter
        self._work: _Work | None = None
        # The batches whose gradients await an update.
        self._waiting: Parts = {}
        # The names of each group of parameters that `fit` has added to the optimizer.
        self.adopted: list[list[str]] = []
        self.refresh()

    def __getstate__(self) -> dict[str, Any]:
        return {
            **vars(self),
            "_work": None,
            "gradients": gradients_of(dict(enumerate(self.leaves))),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        set_gradients(dict(enumerate(self.leaves)), vars(self).pop("gradients"))

    def refresh(self) -> None:
        """Take in changes to the network's parameters and `forward`."""
        updated = [p for optimizer in self.optimizers.values() for p in optimizer._parameter_list]
        # Parameters that no optimizer has are cleared too, or their gradients would pile up.
        self.leaves = list({id(p): p for p in [*updated, *self.network.parameters()]}.values())
        self._split: Split | None = None
        self._updated_count = len(updated)

    def adopt(self, names: list[str] | None = None) -> None:
        """Give the optimizer the parameters that it lacks, of those named or else unfrozen."""
        known = {id(p) for optimizer in self.optimizers.values() for p in optimizer._parameter_list}
        lacking = {
            name: parameter
            for name, parameter in self.network.named_parameters()
            if id(parameter) not in known
            and (parameter._was_unfrozen if names is None else name in names)
        }
        if lacking and len(self.optimizers) == 1:
            (optimizer,) = self.optimizers.values()
            optimizer._extend(list(lacking.values()))
            self.adopted.append(list(lacking))
        elif lacking and self.optimizers:
            raise ValueError(
                f"{next(iter(lacking))} was unfrozen but is in none of the optimizers "
                f"{list(self.optimizers)}; add it to one with add_param_group, or freeze it"
            )
        self.refresh()

    def predict(self, batch: Batch) -> Outcome:
        """Run the network."""
        with no_grad(), atomic_step():
            outputs = self.network(*batch.args, **batch.kwargs)
        return Outcome(count_samples([*batch.args, *batch.kwargs.values()]), outputs)

    def evaluate(self, step: Callable[[Any], Any], batch: Any, may_lag: bool = False) -> Outcome:
        """Compute the losses and what the metrics need."""
        outcome, outer = Outcome(count_samples(batch)), self._work
        try:
            self._work = _Work(outcome)
            scope = atomic_step(may_lag=may_lag)
            with no_grad(), scope:
                if (losses := step(batch)) is not None:
                    outcome.losses = as_losses(losses, outcome.samples)
        finally:
            self._work = outer
        outcome.settle = scope.settle if scope.lags else None
        if not outcome.losses and not outcome.measures:
            raise RuntimeError("evaluation needs a loss or a metric; pass one to Model.prepare")
        return outcome

    def train(
        self, step: Callable[[Any], Any], is_custom: bool, batch: Any, update: bool, may_lag: bool
    ) -> Outcome:
        """Add the batch's gradients to those that wait, and then update if asked to."""
        if not self.optimizers:
            raise RuntimeError("training needs an optimizer and a loss; pass them to Model.prepare")
        outcome, waiting = Outcome(count_samples(batch)), self._waiting
        updated = sum(len(each._parameter_list) for each in self.optimizers.values())
        if updated != self._updated_count and not waiting:
            self.refresh()
        work = _Work(outcome, True, update, Terms() if waiting or not update else None)
        earlier = [(leaf, leaf.grad) for leaf in self.leaves] if waiting else []
        if is_custom:
            # Such a step may look at the learning rate at any point.
            self.precision.settle()
        plain_steps = self._plain_steps() if is_custom else 0
        token = swap_weighted_mean.set(None if work.terms is None else work.terms.swap)
        try:
            self._work = work
            updates_last = not is_custom and len(self.optimizers) == 1
            scope = atomic_step(updates_last, lambda: self._names(batch), may_lag)
            with enable_grad(), scope:
                with self.precision.casting():
                    losses = step(batch)
                if losses is not None and (is_custom or not outcome.losses):
                    outcome.losses = as_losses(losses, outcome.samples)
                if is_custom:
                    self._check_custom_step(work, plain_steps)
                self.precision.end_step()
        except BaseException:
            self.precision.abandon_step()
            self.discard_gradients()
            for leaf, gradient in earlier:
                leaf.grad = gradient
            self._waiting = waiting
            raise
        finally:
            self._work = None
            swap_weighted_mean.reset(token)
        outcome.settle = scope.settle if scope.lags else None
        self._waiting = {} if update else work.parts or {}
        return outcome

    def _names(self, batch: Any) -> list[tuple[str, Any]]:
        """What an error calls the tensors that a step starts from."""
        items = flatten(batch)
        items += [x for item in items if isinstance(item, Mapping) for x in item.values()]
        return [*self.parameters_by_name().items(), *(("the batch", item) for item in items)]

    def _plain_steps(self) -> int:
        return sum(optimizer._plain_steps for optimizer in self.optimizers.values())

    def _check_custom_step(self, work: _Work, plain_steps: int) -> None:
        if self.precision.scaler is not None and self._plain_steps() != plain_steps:
            raise RuntimeError(
                "train_step has called an optimizer's step, which bypasses the loss scale; call "
                "self.minimize(loss) or use self.loss_scaler, or else train in bfloat16"
            )
        if work.terms is not None and work.parts is None:
            raise RuntimeError("to accumulate gradients, train_step must call self.minimize(loss)")
        if not work.outcome.losses:
            raise TypeError("train_step must return its loss, or a dict of named losses")
        for loss in work.outcome.losses:
            _engine.require_finite(loss.value)
        _engine.require_finite_parameters(self.leaves)

    def _current(self, name: str) -> _Work:
        if self._work is None:
            raise RuntimeError(f"{name} is for use inside a step; call train_batch or eval_batch")
        return self._work

    def compute_loss(self, items: Any) -> Any:
        """See `Model.compute_loss`."""
        if self._split is None:
            keys = [measure.output for measure in self.measures]
            self._split = self._splitter.for_loss(self.loss, keys)
        batch = self._split(items)
        outputs = self.precision.widened(self.network(*batch.args, **batch.kwargs))
        with self.precision.paused():
            losses = apply_losses(self.loss, outputs, batch)
        if self._work is not None:
            self.measure(outputs, batch)
        return losses

    def measure(self, outputs: Any, batch: Batch) -> None:
        """See `Model.measure`."""
        outcome = self._current("measure").outcome
        with no_grad(), self.precision.paused():
            outputs = self.precision.widened(outputs)
            outcome.measures = [
                flatten(metric.compute(*arguments_for(metric, output, outputs, batch)))
                for metric, output in self.measures
            ]

    def minimize(self, loss: Any, optimizer: Optimizer | str | None) -> None:
        """See `Model.minimize`."""
        work = self._current("minimize")
        if loss is None:
            raise RuntimeError("training needs an optimizer and a loss; pass them to Model.prepare")
        if not work.trains:
            raise RuntimeError("minimize is for use inside train_step, not in evaluation")
        with self.precision.paused():
            self._minimize(work, loss, self._chosen(optimizer))

    def _minimize(self, work: _Work, loss: Any, chosen: list[Optimizer]) -> None:
        work.outcome.losses = as_losses(loss, work.outcome.samples)
        losses = [loss for loss in work.outcome.losses if loss.counts]
        total = total_of(losses)
        _engine.require_finite(total)
        if total.stop_gradient:
            raise RuntimeError(
                "the loss depends on no trainable parameter: the network is frozen, or the loss "
                "was computed from detached tensors or arrays"
            )
        seed = self.precision.seed_for(total)
        if work.terms is None:
            total.backward(seed)
        elif work.parts is not None or len(chosen) < len(self.optimizers):
            raise RuntimeError("gradients accumulate only in a step with one call of minimize")
        else:
            work.parts = work.terms.backward(
                losses, work.outcome.samples, self.leaves, self._waiting, seed
            )
        self.precision.check_gradients(chosen)
        if work.updates:
            self.update(chosen)

    def _chosen(self, optimizer: Optimizer | str | None) -> list[Optimizer]:
        if optimizer is None:
            return list(self.optimizers.values())
        for name, each in self.optimizers.items():
            if optimizer is each or optimizer == name:
                return [each]
        raise ValueError(f"{optimizer!r} is none of the optimizers {list(self.optimizers)}")

    def update(self, optimizers: list[Optimizer] | None = None) -> None:
        """Apply the gradients that wait."""
        self.precision.step(optimizers or list(self.optimizers.values()))
        if self._work is None:
            self.precision.end_step()
        self.discard_gradients()

    def discard_gradients(self) -> None:
        """Drop the gradients that wait."""
        _engine.clear_gradients(self.leaves, True)
        self._waiting = {}

    @property
    def has_waiting_gradients(self) -> bool:
        return bool(self._waiting)

    def loss_layers(self) -> dict[str, Any]:
        """Return the loss functions by name."""
        if isinstance(self.loss, Mapping):
            return {f"loss {key}": function for key, function in self.loss.items()}
        return {} if self.loss is None else {"loss": self.loss}

    def loss_settings(self) -> dict[str, Any]:
        """Return the arguments of the built-in losses. Other losses' attributes may be state."""
        return {
            f"{owner}'s {name}": _as_setting(value)
            for owner, layer in self.loss_layers().items()
            if isinstance(layer, Layer)
            and type(layer).__module__.startswith("sampan.nn.layer.loss")
            for name, value in vars(layer).items()
            if not name.startswith("_") and name != "training"
        }

    def parameters_by_name(self) -> dict[str, Tensor]:
        """Return the network's parameters and buffers, and what else the steps change."""
        named: dict[str, Tensor] = {}
        for owner, layer in {"": self.network, **self.loss_layers()}.items():
            if isinstance(layer, Layer):
                named |= layer.named_parameters(owner)
                named |= layer.named_buffers(owner)
        known = {id(tensor) for tensor in named.values()}
        others = [leaf for leaf in self.leaves if id(leaf) not in known]
        return named | {f"parameter {i} outside the network": p for i, p in enumerate(others)}
