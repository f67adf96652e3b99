"""Checking gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.autograd.gradients import gradient_or_zeros, listed
from sampan.autograd.mode import enable_grad
from sampan.framework.dtype import DType
from sampan.framework.limits import is_floating_point
from sampan.framework.random import get_rng_state, set_rng_state
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import to_tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sampan.tensor.tensor import Tensor


def _floats(values: Any) -> dict[int, Tensor]:
    def is_float(value: object) -> bool:
        return isinstance(value, _engine.TensorBase) and is_floating_point(value)

    return {i: value for i, value in enumerate(listed(values)) if is_float(value)}


def _by_autograd(y: Tensor, xs: list[Tensor]) -> NDArray[Any]:
    """The Jacobian, with the elements of all xs along each row."""
    rows = np.zeros((y.size, sum(x.size for x in xs)))
    for i, row in enumerate(rows):
        seed = to_tensor((np.arange(y.size) == i).reshape(y.shape))
        row[:] = np.concatenate([g.numpy().ravel() for g in gradient_or_zeros(y, xs, seed, False)])
    return rows


def _by_differences(
    evaluate: Callable[[], dict[str, Tensor]], x: Tensor, eps: float
) -> list[NDArray[Any]]:
    """The slopes of all the outputs' elements, for each element of x."""
    values = x.numpy()

    def moved(i: int, distance: float) -> NDArray[Any]:
        nearby = values.copy()
        nearby.flat[i] += distance
        x.set_value(nearby)
        return np.concatenate([y.numpy().ravel() for y in evaluate().values()])

    try:
        return [(moved(i, eps) - moved(i, -eps)) / (2 * eps) for i in range(x.size)]
    finally:
        x.set_value(values)


def _element(tensors: dict[str, Tensor], position: int) -> str:
    for name, tensor in tensors.items():
        if position < tensor.size:
            return f"{name} at {[int(i) for i in np.unravel_index(position, tensor.shape)]}"
        position -= tensor.size
    raise IndexError(position)


def _compare(
    evaluate: Callable[[], dict[str, Tensor]],
    xs: dict[str, Tensor],
    eps: float,
    atol: float,
    rtol: float,
) -> None:
    ys = evaluate()
    ours = np.concatenate([_by_autograd(y, list(xs.values())) for y in ys.values()])
    columns = [column for x in xs.values() for column in _by_differences(evaluate, x, eps)]
    theirs = np.array(columns).T.reshape(ours.shape)
    with np.errstate(all="ignore"):
        wrong = ~(np.abs(ours - theirs) <= atol + rtol * np.abs(theirs))
        errors = np.where(wrong, np.abs(ours - theirs), -1)
    if wrong.any():
        row, column = map(int, np.unravel_index(errors.argmax(), errors.shape))
        raise AssertionError(
            f"gradcheck: {wrong.sum()} of {wrong.size} derivatives are wrong. The worst is that of "
            f"{_element(ys, row)} for {_element(xs, column)}: autograd gives "
            f"{ours[row, column]:.8g}, and finite differences {theirs[row, column]:.8g}"
        )


def gradcheck(
    function: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    eps: float = 1e-6,
    atol: float = 1e-6,
    rtol: float = 1e-4,
    order: int = 1,
) -> bool:
    """Compare the gradients of `function(*inputs)` with central differences, element by element.

    The inputs with `stop_gradient=False` are checked, and must be float64. They are moved in place
    and put back, so they may be a layer's parameters. Every call gets the same random numbers.
    `order=2` also checks second derivatives. Returns True, or raises an AssertionError that names
    the worst element.

    >>> x = sampan.to_tensor([0.5, 2.0], "float64", stop_gradient=False)
    >>> sampan.autograd.gradcheck(sampan.tanh, x, order=2)
    True
    """
    xs = {f"input {i}": x for i, x in _floats(inputs).items() if not x.stop_gradient}
    if order not in (1, 2) or not eps > 0:
        raise op_error("gradcheck", f"order must be 1 or 2 and eps positive, not {order} and {eps}")
    if not xs:
        raise op_error("gradcheck", "no input is a float tensor with stop_gradient=False")
    for name, x in xs.items():
        if x.dtype is not DType.float64:
            raise op_error("gradcheck", f"{name} must be float64, not {x.dtype.name}", TypeError)
    state = get_rng_state()

    def outputs() -> dict[str, Tensor]:
        set_rng_state(state)
        if not (ys := _floats(function(*listed(inputs)))):
            raise op_error("gradcheck", "the function returns no float tensor", TypeError)
        return {f"output {i}": y for i, y in ys.items()}

    def gradients() -> dict[str, Tensor]:
        return {
            f"the gradient of {name} for {input_name}": gradient
            for (name, y), seed in zip(outputs().items(), seeds.values(), strict=True)
            for input_name, gradient in zip(
                xs, gradient_or_zeros(y, list(xs.values()), seed, True), strict=True
            )
        }

    with enable_grad():
        _compare(outputs, xs, eps, atol, rtol)
        if order == 2:
            draw = np.random.default_rng(0).normal
            seeds = {
                f"the weight of {name}": to_tensor(draw(size=y.shape), "float64", None, False)
                for name, y in outputs().items()
            }
            _compare(gradients, xs | seeds, eps, atol, rtol)
    return True
