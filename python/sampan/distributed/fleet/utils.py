"""Recomputation, which trades time for memory."""

from collections.abc import Callable
from typing import Any, TypeVar

from sampan import _engine
from sampan.autograd.py_layer import replaced

__all__ = ["recompute"]

Result = TypeVar("Result")


def recompute(
    function: Callable[..., Result],
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool = True,
    **kwargs: Any,
) -> Result:
    """Return `function(*args, **kwargs)`, and call it again in the backward pass to save memory.

    Only the arguments are kept in between. The second call gets the same random numbers, unless
    `preserve_rng_state` is False, and leaves running statistics as the first did. Both values of
    `use_reentrant` give the same gradients, through `backward` and `grad`.

    >>> block = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 4))
    >>> sampan.distributed.fleet.utils.recompute(block, sampan.ones([2, 4])).sum().backward()
    >>> block[2].bias.grad.tolist()
    [2.0, 2.0, 2.0, 2.0]
    """
    if not _engine.gradients_enabled():
        return function(*args, **kwargs)
    # The caller may add to its lists in the meantime, as a dense block does.
    kept = replaced([args, list(kwargs.values())], lambda x: x)

    def call() -> Result:
        positional, values = replaced(kept, lambda x: x)
        return function(*positional, **dict(zip(kwargs, values, strict=True)))

    return _engine.recompute(call, preserve_rng_state)
