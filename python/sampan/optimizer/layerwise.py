"""Optimizers for large batches, which scale each parameter's step by the norm of its weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.moments import MomentOptimizer
from sampan.optimizer.optimizer import Decay, Optimizer, Parameters, Rule
from sampan.optimizer.portable import Portable
from sampan.tensor.tensor import Tensor


class Lamb(MomentOptimizer):
    """LAMB (You et al., 2020): Adam's step plus decay, scaled to the norm of the weights.

    A parameter for which `exclude_from_weight_decay_fn(parameter)` is true does not decay. Without
    decay a step is not scaled either, unless `always_adapt` is set.
    """

    _own_decay = "lamb_weight_decay"

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: GradientClip | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        excludes = exclude_from_weight_decay_fn
        self._excludes = excludes and Portable("exclude_from_weight_decay_fn", excludes)
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        own |= {"lamb_weight_decay": lamb_weight_decay, "always_adapt": always_adapt}
        super().__init__(learning_rate, parameters, None, grad_clip, **own)

    def _adjustment(self, parameter: Tensor) -> tuple[float, bool]:
        return 1.0, self._excludes is None or not self._excludes(parameter)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return *self._averaging("lamb", settings), settings["always_adapt"], 0.0


class LarsMomentum(Optimizer):
    """LARS (You et al., 2017): momentum, with a rate for each parameter.

    That is learning_rate * lars_coeff * |w| / (|gradient| + lars_weight_decay * |w| + epsilon). A
    parameter whose name holds one of `exclude_from_weight_decay` has no decay, and one without
    decay has the plain rate.
    """

    _slots = _paddle_slots = ("velocity",)
    _own_decay = "lars_weight_decay"

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
        exclude_from_weight_decay: Sequence[str] | None = None,
        epsilon: float = 0,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
    ) -> None:
        if isinstance(exclude_from_weight_decay, str):
            raise TypeError("exclude_from_weight_decay is a list of parts of names, like ['.b_']")
        self._excluded = list(exclude_from_weight_decay or ())
        own = {"momentum": momentum, "lars_coeff": lars_coeff, "epsilon": epsilon}
        own |= {"lars_weight_decay": lars_weight_decay, "rescale_grad": rescale_grad}
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, **own)

    def _adjustment(self, parameter: Tensor) -> tuple[float, bool]:
        return 1.0, not any(part in getattr(parameter, "name", "") for part in self._excluded)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        numbers = settings["momentum"], 0.0, settings["epsilon"], settings["lars_coeff"], 0.0
        return "lars", settings["rescale_grad"], *numbers
