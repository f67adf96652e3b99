"""Asking for gradients, and for matrices of derivatives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.autograd.mode import enable_grad
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import zeros_like

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def listed(value: Any) -> list[Any]:
    """Return the items of a list, tuple or set, or else the one value, as a list."""
    return list(value) if isinstance(value, list | tuple | set) else [value]


def _tensors(op: str, name: str, value: Any) -> list[Tensor]:
    tensors = listed(value)
    for tensor in tensors:
        if not isinstance(tensor, _engine.TensorBase):
            raise op_error(op, f"{name} must hold tensors, not {type(tensor).__name__}", TypeError)
    if not tensors:
        raise op_error(op, f"{name} is empty")
    return tensors


def _seeds(op: str, roots: list[Tensor], seeds: Any) -> list[Tensor | None]:
    given = [] if seeds is None else listed(seeds)
    if given and len(given) != len(roots):
        raise op_error(op, f"got {len(given)} gradients for {len(roots)} tensors")
    return given or [None] * len(roots)


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
) -> None:
    """Add the gradients of several tensors to the leaves behind them, in one pass."""
    roots = _tensors("backward", "tensors", tensors)
    _engine.backward_all(roots, _seeds("backward", roots, grad_tensors), retain_graph)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Iterable[Tensor] | None = None,
) -> list[Any]:
    """Return the gradient of the outputs' sum for each input, and change no tensor's `grad`.

    `grad_outputs` weights the outputs. With `create_graph`, the gradients can be differentiated in
    turn, and the history is retained. An input that no gradient reaches raises, or gives None with
    `allow_unused`. No gradient passes through `no_grad_vars`.

    >>> x = sampan.to_tensor(2.0, stop_gradient=False)
    >>> (slope,) = sampan.grad(x**3, x, create_graph=True)
    >>> slope.item(), sampan.grad(slope, x)[0].item()
    (12.0, 12.0)
    """
    if not only_inputs:
        raise op_error("grad", "only_inputs must be True; use backward to reach every leaf")
    roots, wanted = _tensors("grad", "outputs", outputs), _tensors("grad", "inputs", inputs)
    constants = [] if no_grad_vars is None else listed(no_grad_vars)
    seeds = _seeds("grad", roots, grad_outputs)
    found = _engine.gradients(roots, seeds, wanted, constants, bool(retain_graph), create_graph)
    for i, (tensor, gradient) in enumerate(zip(wanted, found, strict=True)):
        if gradient is None and not allow_unused:
            cause = "has stop_gradient=True" if tensor.stop_gradient else "leads to no output"
            raise op_error("grad", f"input {i} {cause}; allow_unused=True gives None", input=tensor)
        if gradient is not None and create_graph:
            gradient.stop_gradient = False
    return found


def gradient_or_zeros(y: Any, xs: list[Tensor], seed: Any, create_graph: bool) -> list[Tensor]:
    """Return the gradient for each of xs, and retain the history."""
    found = grad(y, xs, seed, True, create_graph, allow_unused=True)
    return [zeros_like(x) if each is None else each for x, each in zip(xs, found, strict=True)]


def _over(tensors: Any, function: Callable[[Any], Any]) -> Any:
    is_many = isinstance(tensors, list | tuple)
    return tuple(map(function, tensors)) if is_many else function(tensors)


def _check_ranks(op: str, ys: Any, xs: Any, batch_axis: int | None) -> None:
    if batch_axis not in (None, 0):
        raise op_error(op, f"batch_axis must be None or 0, not {batch_axis}")
    lead = int(batch_axis == 0)
    tensors = _tensors(op, "ys", ys) + _tensors(op, "xs", xs)
    for tensor in tensors:
        if tensor.ndim not in (lead, lead + 1):
            raise op_error(op, f"expected {lead} or {lead + 1} axes", tensor=tensor)
        if tensor.shape[:lead] != tensors[0].shape[:lead]:
            raise op_error(op, "the batch sizes differ", first=tensors[0], other=tensor)
    if any(x.stop_gradient for x in listed(xs)):
        raise op_error(op, "xs must have stop_gradient=False")


def _matrix(y: Tensor, x: Tensor, lead: int) -> Tensor:
    if y.ndim == lead:
        return gradient_or_zeros(y, [x], None, True)[0]
    rows = [_matrix(y[..., i], x, lead).unsqueeze(lead) for i in range(y.shape[-1])]
    if not rows:
        raise op_error("jacobian", "ys has no elements", ys=y)
    return _engine.concat(rows, lead)


def jacobian(
    ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None
) -> Any:
    """Return the derivatives of ys [M] for xs [N] as a tensor [M, N], which has a history.

    With `batch_axis=0`, [B, M] and [B, N] give [B, M, N], and the samples must be independent. M or
    N may be absent. Sequences give a tuple for ys, of tuples for xs. Each row is a backward pass.

    >>> x = sampan.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> sampan.autograd.jacobian(x * x, x).tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    _check_ranks("jacobian", ys, xs, batch_axis)
    with enable_grad():
        return _over(ys, lambda y: _over(xs, lambda x: _matrix(y, x, int(batch_axis == 0))))


def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """Return the second derivatives of one value, or of one for each sample, as `jacobian` does."""
    _check_ranks("hessian", [ys], xs, batch_axis)
    if ys.shape[int(batch_axis == 0) :] not in ([], [1]):
        raise op_error("hessian", "ys must be one value, or one for each sample", ys=ys)
    slopes = gradient_or_zeros(ys, listed(xs), None, True)
    return jacobian(slopes if isinstance(xs, list | tuple) else slopes[0], xs, batch_axis)
