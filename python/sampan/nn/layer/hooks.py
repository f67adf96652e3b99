"""Functions that run around a layer's `forward`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from sampan.framework.hooks import HookHandle

if TYPE_CHECKING:
    from sampan.nn.layer.layers import Layer

Hook: TypeAlias = Callable[..., Any]


class LayerHook(HookHandle):
    """A handle that also says how its hook is called."""

    def __init__(
        self,
        hooks: dict[Any, Hook],
        hook: Hook,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> None:
        later = list(hooks) if prepend else []
        super().__init__(hooks, hook)
        self.with_kwargs = with_kwargs
        self.always_call = always_call
        for handle in later:
            hooks[handle] = hooks.pop(handle)


def register_forward_pre_hook(
    layer: Layer, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
) -> HookHandle:
    """Call `hook(layer, inputs)` before `forward`. What it returns replaces the inputs.

    With `with_kwargs` it is `hook(layer, inputs, kwargs)`, and returns both or None.
    """
    return LayerHook(layer._pre_hooks, hook, prepend, with_kwargs)


def register_forward_post_hook(
    layer: Layer,
    hook: Hook,
    *,
    prepend: bool = False,
    with_kwargs: bool = False,
    always_call: bool = False,
) -> HookHandle:
    """Call `hook(layer, inputs, outputs)` after `forward`. What it returns replaces the outputs.

    With `with_kwargs` it is `hook(layer, inputs, kwargs, outputs)`. With `always_call` it also runs
    when the call raises.
    """
    return LayerHook(layer._post_hooks, hook, prepend, with_kwargs, always_call)


def register_state_dict_hook(layer: Layer, hook: Hook) -> HookHandle:
    """Call `hook(state)` once `state_dict` has added this layer. What it returns replaces that."""
    return LayerHook(layer._state_hooks, hook)


def forward_with_hooks(layer: Layer, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call the layer's `forward` between its hooks."""
    outputs = None
    called = set()

    def call_after(handle: LayerHook, hook: Hook) -> Any:
        called.add(handle)
        replaced = hook(layer, inputs, *([kwargs] if handle.with_kwargs else []), outputs)
        return outputs if replaced is None else replaced

    try:
        for handle, hook in list(layer._pre_hooks.items()):
            if handle.with_kwargs:
                inputs, kwargs = hook(layer, inputs, kwargs) or (inputs, kwargs)
            elif (replaced := hook(layer, inputs)) is not None:
                inputs = replaced if isinstance(replaced, tuple) else (replaced,)
        outputs = layer.forward(*inputs, **kwargs)
        for handle, hook in list(layer._post_hooks.items()):
            outputs = call_after(handle, hook)
    except Exception:
        for handle, hook in list(layer._post_hooks.items()):
            if handle.always_call and handle not in called:
                call_after(handle, hook)
        raise
    return outputs
