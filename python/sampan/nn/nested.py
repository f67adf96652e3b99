"""Tensors in nested tuples, lists and dicts, as the states of recurrent cells are."""

from collections.abc import Callable, Mapping
from typing import Any


def map_nested(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Return the structure of `first`, with `function` of each leaf and its twins in `others`."""
    if isinstance(first, Mapping):
        return {key: map_nested(function, *(x[key] for x in (first, *others))) for key in first}
    if isinstance(first, list | tuple):
        items = [map_nested(function, *parts) for parts in zip(first, *others, strict=True)]
        return type(first)(*items) if hasattr(first, "_fields") else type(first)(items)
    return None if first is None else function(first, *others)


def leaves_of(nested: Any) -> list[Any]:
    """Return the leaves in order."""
    leaves: list[Any] = []
    map_nested(leaves.append, nested)
    return leaves


def where_rows(mask: Any, chosen: Any, others: Any) -> Any:
    """Take each leaf from `chosen` where a mask over its first axes holds, else from `others`."""
    return map_nested(
        lambda a, b: mask.unsqueeze([-1] * (a.ndim - mask.ndim)).where(a, b), chosen, others
    )
