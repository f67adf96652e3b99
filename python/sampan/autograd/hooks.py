"""Functions that see a tensor's gradient, or what ops save for the backward pass."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.framework.hooks import HookHandle
from sampan.tensor.arguments import op_error

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def checked_tensor(op: str, source: str, value: Any, shape: list[int]) -> Tensor:
    """Return what a user's function gave, if it is a tensor of the shape."""
    if not isinstance(value, _engine.TensorBase):
        raise op_error(op, f"{source} must be a Tensor, not {type(value).__name__}", TypeError)
    if _engine.shape(value) != shape:
        raise op_error(op, f"{source} must have the shape {shape}, not {_engine.shape(value)}")
    return value  # type: ignore[return-value]


class _Hooks:
    """All that waits for one tensor's gradient. It lives as long as the tensor's history."""

    def __init__(self) -> None:
        self.functions: dict[HookHandle, Callable[..., Any]] = {}
        self.keeper: Callable[[], Tensor | None] = lambda: None

    def __call__(self, gradient: Tensor, accumulates: bool) -> Tensor:
        for hook in list(self.functions.values()):
            if (new := hook(gradient)) is not None:
                new = checked_tensor("register_hook", "a hook's result", new, gradient.shape)
                gradient = new.to(gradient)
        if accumulates and (keeper := self.keeper()) is not None:
            keeper.grad = gradient if keeper.grad is None else keeper.grad + gradient
        return gradient


def _hooks_of(op: str, x: Tensor) -> _Hooks:
    if x.stop_gradient:
        raise op_error(op, "a tensor with stop_gradient=True gets no gradient", RuntimeError, x=x)
    return _engine.gradient_hook(x, _Hooks())


def register_hook(x: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook(gradient)` once in each backward pass. What it returns replaces the gradient.

    >>> x = sampan.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> handle = x.register_hook(lambda gradient: gradient * 10)
    >>> (x * x).backward()
    >>> x.grad.tolist(), handle.remove()
    ([20.0, 40.0], True)
    """
    if not callable(hook):
        raise op_error("register_hook", f"the hook must be a function, not {hook!r}", TypeError)
    return HookHandle(_hooks_of("register_hook", x).functions, hook)


def retain_grads(x: Tensor) -> None:
    """Make `backward` fill in this tensor's `grad`, although it is not a leaf."""
    if not x.is_leaf:
        _hooks_of("retain_grads", x).keeper = weakref.ref(x)


class saved_tensors_hooks(_engine.PackerScope):
    """In a `with` block, ops keep `pack_hook(tensor)` in place of each tensor that they save.

    The backward pass gets the tensor back from `unpack_hook`, perhaps more than once.

    >>> x = sampan.to_tensor([3.0], stop_gradient=False)
    >>> with sampan.autograd.saved_tensors_hooks(sampan.Tensor.numpy, sampan.to_tensor):
    ...     y = x * x
    >>> sampan.grad(y, x)[0].item()
    6.0
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        def pack(tensor: Tensor) -> Callable[[], Tensor]:
            shape, dtype, packed = tensor.shape, tensor.dtype, pack_hook(tensor)
            return lambda: checked_tensor(
                "saved_tensors_hooks", "unpack_hook's result", unpack_hook(packed), shape
            ).astype(dtype)

        super().__init__(pack)
