"""L-BFGS, which calls the loss itself and so runs in Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from sampan.autograd import enable_grad, no_grad
from sampan.framework.checks import check_choice
from sampan.optimizer.line_search import Point, strong_wolfe
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Optimizer, Parameters
from sampan.tensor.creation import to_tensor, zeros_like
from sampan.tensor.manipulation import concat
from sampan.tensor.tensor import Tensor


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum())


def _largest(x: Tensor) -> float:
    return float(x.abs().max())


@dataclass
class _Memory:
    """What lasts from one iteration to the next, under the names that Paddle's state has."""

    func_evals: int = 0
    n_iter: int = 0
    # The last direction, the length of the step along it, and the gradient before that.
    d: Any = None
    alpha: float = 0.0
    prev_flat_grad: Any = None
    # The last moves, their changes of the gradient, and the inverse of each pair's product.
    old_sk: list[Tensor] = field(default_factory=list)
    old_yk: list[Tensor] = field(default_factory=list)
    ro: list[float] = field(default_factory=list)
    H_diag: float = 1.0

    def turn(self, gradient: Tensor, size: int) -> None:
        """Learn from the last move, and choose the next direction."""
        if self.d is not None:
            move, change = self.d * self.alpha, gradient - self.prev_flat_grad
            if (curvature := _dot(move, change)) > 1e-10:
                self.old_sk = [*self.old_sk, move][-size:]
                self.old_yk = [*self.old_yk, change][-size:]
                self.ro = [*self.ro, 1 / curvature][-size:]
                self.H_diag = curvature / _dot(change, change)
        pairs = list(zip(self.old_sk, self.old_yk, self.ro, strict=True))
        direction, shares = -gradient, []
        for move, change, inverse in reversed(pairs):
            shares.append((move * direction).sum() * inverse)
            direction = direction - change * shares[-1]
        direction = direction * self.H_diag
        for move, change, inverse in pairs:
            direction = direction + move * (shares.pop() - (change * direction).sum() * inverse)
        self.d, self.prev_flat_grad = direction, gradient
        self.n_iter += 1


class LBFGS(Optimizer):
    """Limited-memory BFGS, for a loss on all the data. `line_search_fn` may be "strong_wolfe".

    >>> x = sampan.create_parameter([2], "float64")
    >>> optimizer = sampan.optimizer.LBFGS(parameters=[x], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.clear_grad()
    ...     loss = (x - 3).square().sum()
    ...     loss.backward()
    ...     return loss
    >>> first_loss = optimizer.step(closure)
    >>> x.numpy().round(6).tolist()
    [3.0, 3.0]
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: None = None,
        grad_clip: None = None,
        name: str | None = None,
    ) -> None:
        if weight_decay or grad_clip is not None:
            raise ValueError("LBFGS needs the loss's own gradient; add any penalty to the loss")
        if line_search_fn is not None:
            check_choice("line_search_fn", line_search_fn, "strong_wolfe")
        self._searches = line_search_fn is not None
        self._memory = _Memory()
        own = {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        own |= {"max_iter": max_iter, "history_size": history_size}
        own["max_eval"] = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(learning_rate, parameters, None, None, **own)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Also update `param_group["params"]`, which can have no settings of their own."""
        if isinstance(param_group, Mapping) and param_group.keys() - {"params", "name"}:
            raise ValueError("LBFGS moves all its parameters as one, so a group has no settings")
        super().add_param_group(param_group)
        self._memory = _Memory()

    def _trainable(self) -> list[Tensor]:
        return [parameter for parameter in self._parameter_list if not parameter.stop_gradient]

    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor:  # type: ignore[override]
        """Take up to `max_iter` steps, and return the loss before them.

        `closure` clears the gradients, computes the loss, calls `backward` and returns the loss.
        """
        if closure is None:
            raise TypeError(
                "LBFGS computes the loss many times: call step(closure) in your own loop"
            )
        parameters, memory, settings = self._trainable(), self._memory, self._defaults
        if memory.d is not None and memory.d.size != sum(each.size for each in parameters):
            memory = self._memory = _Memory()
        tolerance = settings["tolerance_change"]
        last_evaluation = memory.func_evals + settings["max_eval"]

        def evaluate() -> tuple[Tensor, Tensor]:
            with enable_grad():
                loss = closure()
            memory.func_evals += 1
            gradients = [zeros_like(p) if p.grad is None else p.grad for p in parameters]
            return loss, concat([gradient.flatten() for gradient in gradients])

        def move(length: float) -> None:
            parts = (start + memory.d * length).split([each.size for each in parameters])
            for parameter, part in zip(parameters, parts, strict=True):
                parameter.set_value(part.reshape(parameter.shape).astype(parameter.dtype))

        def visit(length: float) -> Point:
            move(length)
            loss, gradient = evaluate()
            return Point(length, float(loss), _dot(gradient, memory.d), gradient)

        with no_grad():
            first_loss, gradient = evaluate()
            loss = float(first_loss)
            for left in reversed(range(settings["max_iter"])):
                if _largest(gradient) <= settings["tolerance_grad"]:
                    break
                memory.turn(gradient, settings["history_size"])
                memory.alpha = self.get_lr()
                if memory.n_iter == 1:
                    memory.alpha *= min(1, 1 / float(gradient.abs().sum()))
                here = Point(0.0, loss, _dot(gradient, memory.d), gradient)
                if here.slope > -tolerance:
                    break
                start = concat([parameter.flatten() for parameter in parameters])
                if self._searches:
                    there = strong_wolfe(visit, here, memory.alpha, 1e-9 / _largest(memory.d))
                    memory.alpha = there.length
                    move(there.length)
                elif left:
                    there = visit(memory.alpha)
                else:
                    move(memory.alpha)
                    break
                loss, gradient = there.loss, there.gradient
                moved = min(_largest(memory.d) * memory.alpha, abs(loss - here.loss))
                if memory.func_evals >= last_evaluation or moved <= tolerance:
                    break
        return first_loss

    def state_dict(self) -> dict[str, Any]:
        """Return the last moves and the counts of iterations and evaluations, under "state"."""
        return super().state_dict() | {"state": dict(vars(self._memory))}

    def _stage_state(
        self, state_dict: Mapping[str, Any], named: Mapping[str, Tensor] | None = None
    ) -> Callable[[], None]:
        if not isinstance(state_dict, Mapping) or "state" not in state_dict:
            raise ValueError("the state is not that of an LBFGS")
        rest = dict(state_dict)
        saved, parameters = rest.pop("state"), self._trainable()
        memory = _Memory(**{f.name: saved[f.name] for f in fields(_Memory) if f.name in saved})

        def vector(given: Any) -> Tensor:
            values, size = (
                to_tensor(given, place=parameters[0].place),
                sum(p.size for p in parameters),
            )
            if values.shape != [size]:
                raise ValueError(f"the state is for {values.size} weights, not {size}")
            return values

        if memory.d is not None:
            memory.d, memory.prev_flat_grad = vector(memory.d), vector(memory.prev_flat_grad)
        memory.old_sk, memory.old_yk = [*map(vector, memory.old_sk)], [*map(vector, memory.old_yk)]
        memory.alpha, memory.H_diag, *memory.ro = map(
            float, [memory.alpha, memory.H_diag, *memory.ro]
        )
        commit_rest = super()._stage_state(rest, named)

        def commit() -> None:
            commit_rest()
            self._memory = memory

        return commit
