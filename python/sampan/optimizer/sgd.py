"""Gradient descent, plain and with momentum. `weight_decay` adds decay * weight to the gradient."""

from collections.abc import Iterable

from sampan import _engine
from sampan.optimizer.optimizer import Optimizer, checked
from sampan.tensor.tensor import Tensor


class SGD(Optimizer):
    """weight -= learning_rate * gradient."""

    _rule = "sgd"

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
        grad_clip: None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _hyperparameters(self, learning_rate: float, decay: float) -> _engine.Hyperparameters:
        return _engine.Hyperparameters(learning_rate, 1.0, decay, 0.0, 0.0, 0.0, 0.0)


class Momentum(Optimizer):
    """velocity = momentum * velocity + gradient; weight -= learning_rate * velocity."""

    _slots = ("velocity",)

    def __init__(
        self,
        learning_rate: float = 0.001,
        momentum: float = 0.9,
        parameters: Iterable[Tensor] | None = None,
        use_nesterov: bool = False,
        weight_decay: float | None = None,
        grad_clip: None = None,
        *,
        rescale_grad: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._rule = "nesterov" if use_nesterov else "momentum"
        self._momentum = checked("momentum", momentum)
        self._rescale_grad = checked("rescale_grad", rescale_grad)

    def _hyperparameters(self, learning_rate: float, decay: float) -> _engine.Hyperparameters:
        return _engine.Hyperparameters(
            learning_rate, self._rescale_grad, decay, 0.0, self._momentum, 0.0, 0.0
        )
