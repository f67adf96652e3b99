"""One batch of work, recorded as one plan that takes effect wholly or not at all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sampan import _engine
from sampan.autograd import enable_grad, no_grad
from sampan.framework.dtype import DType
from sampan.hapi.batches import count_samples, flatten
from sampan.metric import Metric
from sampan.nn import Layer
from sampan.nn.functional.loss import Reduction
from sampan.optimizer import Optimizer
from sampan.runtime import atomic_step
from sampan.tensor.tensor import Tensor


@dataclass
class Outcome:
    """What a batch gave. Nothing in it has been read from the device."""

    samples: int
    outputs: list[Any] = field(default_factory=list)
    losses: list[tuple[Tensor, Reduction]] = field(default_factory=list)
    # For each metric, the results of its `compute`.
    measures: list[list[Any]] = field(default_factory=list)


class Steps:
    """The training, evaluation and prediction steps of a network."""

    def __init__(
        self,
        network: Layer,
        optimizer: Optimizer | None,
        loss: Callable[..., Any] | None,
        metrics: list[Metric],
    ) -> None:
        self.network = network
        self.optimizer = optimizer
        self.loss = loss
        self.metrics = metrics
        # The weight of the batches whose gradients await an update, or None if there are none.
        self._waiting: Tensor | int | None = None
        self._leaves: list[Tensor] = []
        self._find_leaves()

    def _find_leaves(self) -> None:
        """Parameters that the optimizer lacks are cleared too, or their gradients would pile up."""
        updated = [] if self.optimizer is None else self.optimizer._parameter_list
        self._leaves = list({id(p): p for p in [*updated, *self.network.parameters()]}.values())

    def start_afresh(self) -> None:
        """Keep gradients from earlier work out of the next update."""
        self._find_leaves()
        self.discard_gradients()

    def predict(self, inputs: list[Any]) -> Outcome:
        """Run the network."""
        with no_grad(), atomic_step():
            return Outcome(count_samples(inputs), flatten(self.network(*inputs)))

    def evaluate(self, inputs: list[Any], labels: list[Any]) -> Outcome:
        """Compute the losses and what the metrics need."""
        if self.loss is None and not self.metrics:
            raise RuntimeError("evaluation needs a loss or a metric; pass one to Model.prepare")
        with no_grad(), atomic_step():
            return self._measure(inputs, labels)

    def train(self, inputs: list[Any], labels: list[Any], update: bool) -> Outcome:
        """Add the batch's gradients to those that wait, and then update if asked to."""
        if self.optimizer is None or self.loss is None:
            raise RuntimeError("training needs an optimizer and a loss; pass them to Model.prepare")
        waiting = self._waiting
        earlier = [] if waiting is None else [(p, p.grad) for p in self._leaves]
        try:
            with enable_grad(), atomic_step():
                outcome = self._measure(inputs, labels)
                weight = self._backward(outcome, earlier)
                _engine.require_finite_gradients(self.optimizer._parameter_list)
                if update:
                    self.update()
        except BaseException:
            self.discard_gradients()
            for parameter, gradient in earlier:
                parameter.grad = gradient
            self._waiting = waiting
            raise
        self._waiting = None if update else weight
        return outcome

    def update(self) -> None:
        """Apply the gradients that wait."""
        assert self.optimizer is not None
        self.optimizer.step()
        self.discard_gradients()

    def discard_gradients(self) -> None:
        """Drop the gradients that wait."""
        _engine.clear_gradients(self._leaves, True)
        self._waiting = None

    @property
    def has_waiting_gradients(self) -> bool:
        return self._waiting is not None

    def _measure(self, inputs: list[Any], labels: list[Any]) -> Outcome:
        arguments = flatten(self.network(*inputs)) + labels
        outcome = Outcome(count_samples(inputs))
        if self.loss is not None:
            losses = flatten(self.loss(*arguments))
            if not losses or not all(isinstance(loss, Tensor) for loss in losses):
                raise TypeError(f"the loss must return a tensor or a list of them, not {losses}")
            outcome.losses = [(loss, Reduction.of(loss, outcome.samples)) for loss in losses]
        with no_grad():
            outcome.measures = [flatten(metric.compute(*arguments)) for metric in self.metrics]
        return outcome

    def _backward(
        self, outcome: Outcome, earlier: list[tuple[Tensor, Tensor | None]]
    ) -> Tensor | int:
        """Leave the gradients of all waiting batches taken as one, and return their weight."""
        terms = [loss.sum() if loss.ndim else loss for loss, _ in outcome.losses]
        total = sum(terms[1:], terms[0])
        _engine.require_finite(total)
        reductions = [reduction for _, reduction in outcome.losses]
        weight = reductions[0].weight if len(reductions) == 1 else None
        weight = outcome.samples if weight is None else weight
        if self._waiting is not None and all(reduction.is_mean for reduction in reductions):
            own = weight.astype(DType.float64) if isinstance(weight, Tensor) else weight
            weight = own + self._waiting
            share = own / (weight + (weight == 0))
            for parameter, gradient in earlier:
                if gradient is not None:
                    kept = (
                        (1 - share).astype(gradient.dtype)
                        if isinstance(share, Tensor)
                        else 1 - share
                    )
                    parameter.grad = gradient * kept
            total = total * share
        total.backward()
        return weight
