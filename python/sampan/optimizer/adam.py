"""Adam and AdamW."""

from collections.abc import Callable, Iterable

from sampan import _engine
from sampan.optimizer.optimizer import Optimizer, checked
from sampan.tensor.tensor import Tensor


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` adds decay * weight to the gradient."""

    _rule = "adam"
    _slots = ("moment1", "moment2", "step")
    _decouples_decay = False

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
        grad_clip: None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._beta1 = checked("beta1", beta1, below=1)
        self._beta2 = checked("beta2", beta2, below=1)
        self._epsilon = checked("epsilon", epsilon)

    def _hyperparameters(self, learning_rate: float, decay: float) -> _engine.Hyperparameters:
        decays = (0.0, decay) if self._decouples_decay else (decay, 0.0)
        return _engine.Hyperparameters(
            learning_rate, 1.0, *decays, self._beta1, self._beta2, self._epsilon
        )


class AdamW(Adam):
    """Adam whose decay shrinks the weights directly, by learning_rate * weight_decay.

    `lr_ratio(parameter)` multiplies a parameter's learning rate, and `apply_decay_param_fun(name)`
    says whether it decays.
    """

    _decouples_decay = True

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float = 0.01,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip)
        self._lr_ratio = lr_ratio
        self._decays = apply_decay_param_fun

    def _settings_for(self, parameter: Tensor) -> tuple[float, float]:
        rate, decay = super()._settings_for(parameter)
        if self._lr_ratio is not None:
            rate *= self._lr_ratio(parameter)
        if self._decays is not None and not self._decays(getattr(parameter, "name", "")):
            decay = 0.0
        return rate, decay
