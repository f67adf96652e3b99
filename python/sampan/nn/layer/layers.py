"""The base class of networks and their parts."""

from __future__ import annotations

import re
import reprlib
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

from sampan import _engine
from sampan.device.places import PlaceLike, claim, place_of
from sampan.framework.dtype import FLOATS, DTypeLike, as_dtype
from sampan.nn.initializer import Initializer
from sampan.nn.layer.state import match_state
from sampan.nn.parameter import AttrLike, Parameter, create_parameter, unique_name
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

Member = TypeVar("Member")
_TABLES = ("_parameters", "_sub_layers", "_buffers")
# Layers are named in snake case, which is how Paddle finds their optimizer state.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class HookHandle:
    """Takes a hook off its layer again."""

    def __init__(
        self, hooks: dict[HookHandle, Callable[..., Any]], hook: Callable[..., Any]
    ) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self, None)


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Layer:
    """A network or a part of one. A subclass assigns its parts as attributes and defines `forward`.

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(4, 2)

        def forward(self, x):
            return self.fc(x)
    """

    training: bool
    # Counts the calls of `unfreeze` in this process, so that `fit` can cheaply notice one.
    _unfreezes: ClassVar[int] = 0

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        self._parameters: dict[str, Parameter | None] = {}
        self._sub_layers: dict[str, Layer | None] = {}
        self._buffers: dict[str, Tensor | None] = {}
        self._unsaved_buffers: set[str] = set()
        self._pre_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._post_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._full_name = unique_name(
            name_scope or _WORD_START.sub("_", type(self).__name__).lower()
        )
        self._dtype = as_dtype(dtype)
        # Where errors say that this layer is. It is empty for the root of a network.
        self._path = ""
        self._is_frozen = False
        # The mode that the user last chose, which `Model` returns to after evaluating.
        self._chosen_training: bool | None = None
        self._enter_mode(True)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. Call the layer itself, so that hooks run and errors name it."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        path = self._path or type(self).__name__
        if self._pre_hooks or self._post_hooks:
            return _engine.call_in_layer(path, self._forward_with_hooks, (inputs, kwargs), {})
        return _engine.call_in_layer(path, self.forward, inputs, kwargs)

    def _forward_with_hooks(self, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook in list(self._pre_hooks.values()):
            if (replaced := hook(self, inputs)) is not None:
                inputs = replaced if isinstance(replaced, tuple) else (replaced,)
        outputs = self.forward(*inputs, **kwargs)
        for hook in list(self._post_hooks.values()):
            if (replaced := hook(self, inputs, outputs)) is not None:
                outputs = replaced
        return outputs

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(layer, inputs)` before `forward`. What it returns replaces the inputs."""
        return HookHandle(self._pre_hooks, hook)

    def register_forward_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(layer, inputs, outputs)` after `forward`. What it returns replaces those."""
        return HookHandle(self._post_hooks, hook)

    def __getattr__(self, name: str) -> Any:
        attributes = self.__dict__
        for table in _TABLES:
            if table in attributes and name in (members := attributes[table]):
                return members[name]
        advice = "" if "_path" in attributes else "; call super().__init__() first"
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif name == "training":
            self._choose_mode(value)
        elif isinstance(value, Parameter):
            self.add_parameter(name, value)
        elif isinstance(value, Layer):
            self.add_sublayer(name, value)
        elif (table := self._table_with(name)) is None:
            object.__setattr__(self, name, value)
        elif value is None or (table is self._buffers and isinstance(value, Tensor)):
            table[name] = value
        else:
            raise TypeError(
                f"{name} holds a {type(table[name]).__name__}, so it cannot take a "
                f"{type(value).__name__}; to change a parameter's values, use set_value"
            )

    def __delattr__(self, name: str) -> None:
        if (table := self._table_with(name)) is None:
            object.__delattr__(self, name)
        else:
            del table[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parameters, *self._sub_layers, *self._buffers]

    def _table_with(self, name: str) -> dict[str, Any] | None:
        tables = (vars(self).get(table, {}) for table in _TABLES)
        return next((table for table in tables if name in table), None)

    def _register(self, table: dict[str, Any], name: str, value: Any, kind: type) -> None:
        if not isinstance(value, kind | None):
            raise TypeError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}")
        if not name or "." in name:
            raise ValueError(f"a name must be non-empty and without dots, not {name!r}")
        vars(self).pop(name, None)
        if (other := self._table_with(name)) is not None and other is not table:
            del other[name]
        table[name] = value

    def add_parameter(self, name: str, parameter: Parameter | None) -> Parameter | None:
        """Register a parameter under a name, as assigning it does."""
        self._register(self._parameters, name, parameter, Parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Member) -> Member:
        """Register a layer under a name, as assigning it does."""
        self._register(self._sub_layers, name, sublayer, Layer)
        if isinstance(sublayer, Layer):
            for path, layer in sublayer.named_sublayers(_join(self._path, name), include_self=True):
                vars(layer)["_path"] = path
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Register a tensor that is not trained. A persistable one is in the state dict."""
        self._register(self._buffers, name, tensor, Tensor)
        (self._unsaved_buffers.discard if persistable else self._unsaved_buffers.add)(name)

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any:
        """Make a parameter, to be assigned to an attribute. `attr=False` gives None."""
        if attr is False:
            return None
        name = unique_name(f"{self._full_name}.{'b' if is_bias else 'w'}")
        dtype = as_dtype(dtype, self._dtype)
        return create_parameter(shape, dtype, name, attr, is_bias, default_initializer)

    def full_name(self) -> str:
        """Return a name that no other layer in the process has, such as `linear_3`."""
        return self._full_name

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yield the direct sublayers with their names, each once."""
        return _distinct(iter(self._sub_layers.items()))

    def children(self) -> Iterator[Layer]:
        """Yield the direct sublayers."""
        return (layer for _, layer in self.named_children())

    def _walk(self, prefix: str, above: tuple[int, ...] = ()) -> Iterator[tuple[str, Layer]]:
        """Yield every path to every layer. One that refers back to an ancestor ends there."""
        yield prefix, self
        above = (*above, id(self))
        for name, layer in self._sub_layers.items():
            if layer is not None and id(layer) not in above:
                yield from layer._walk(_join(prefix, name), above)

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, Layer]]:
        """Yield all layers below this one with their paths, each once."""
        return (
            item for item in _distinct(self._walk(prefix)) if include_self or item[1] is not self
        )

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """Return all layers below this one."""
        # `Model` asks at every call, so no paths are built.
        found: dict[int, Layer] = {}
        waiting: list[Layer | None] = [self]
        while waiting:
            if (layer := waiting.pop()) is not None and id(layer) not in found:
                found[id(layer)] = layer
                waiting += reversed(layer._sub_layers.values())
        return list(found.values())[0 if include_self else 1 :]

    def _members(
        self, members_of: Callable[[Layer], Mapping[str, Member | None]], prefix: str, deep: bool
    ) -> Iterator[tuple[str, Member]]:
        for path, layer in self._walk(prefix) if deep else [(prefix, self)]:
            for name, member in members_of(layer).items():
                if member is not None:
                    yield _join(path, name), member

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their paths, each once."""
        return _distinct(self._members(lambda layer: layer._parameters, prefix, include_sublayers))

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return the parameters, which include batch norm's running statistics."""
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their paths, each once."""
        return _distinct(self._members(lambda layer: layer._buffers, prefix, include_sublayers))

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Return the buffers."""
        return [buffer for _, buffer in self.named_buffers("", include_sublayers)]

    def _own_state(self) -> dict[str, Tensor | None]:
        saved = {k: v for k, v in self._buffers.items() if k not in self._unsaved_buffers}
        return {**self._parameters, **saved}

    def state_dict(
        self, *, include_sublayers: bool = True, structured_name_prefix: str = ""
    ) -> dict[str, Tensor]:
        """Return the parameters and persistable buffers by path. They are not copies."""
        members = self._members(Layer._own_state, "", include_sublayers)
        return {structured_name_prefix + path: tensor for path, tensor in members}

    def set_state_dict(
        self, state_dict: Mapping[str, Any], *, strict: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in tensors or arrays, and return the keys that were not set and those not used.

        A missing or misshapen entry raises and changes nothing, unless `strict` is False.
        """
        own = self.state_dict()
        values, unset = match_state(own, state_dict, strict)
        for key, value in values.items():
            own[key].set_value(value)
        return unset, [key for key in state_dict if key not in own]

    set_dict = load_dict = set_state_dict

    def train(self) -> Self:
        """Put this layer and all below it in training mode."""
        return self._set_mode(True)

    def eval(self) -> Self:
        """Put this layer and all below it in evaluation mode."""
        return self._set_mode(False)

    def _set_mode(self, training: bool) -> Self:
        for _, layer in self._walk(""):
            layer._choose_mode(training)
        return self

    def _choose_mode(self, training: bool) -> None:
        vars(self)["_chosen_training"] = training
        self._enter_mode(training)

    def _enter_mode(self, training: bool) -> None:
        is_held = self._is_frozen and bool(self._parameters or self._buffers)
        vars(self).update(training=training and not is_held, _training_unless_frozen=training)

    def freeze(self) -> Self:
        """Keep every parameter and buffer in and below this layer as it is, until `unfreeze`.

        Layers that hold any, such as batch norm, stay in evaluation mode. Dropout goes on.
        """
        return self._set_frozen(True)

    def unfreeze(self) -> Self:
        """Train all parameters in and below this layer, but for those made with `trainable=False`.

        `Model.fit` adds them to its optimizer if they are not in it.
        """
        Layer._unfreezes += 1
        return self._set_frozen(False)

    def _set_own_frozen(self, frozen: bool) -> None:
        self._is_frozen = frozen
        self._enter_mode(self._training_unless_frozen)

    def _set_frozen(self, frozen: bool) -> Self:
        for layer in self.sublayers(include_self=True):
            layer._set_own_frozen(frozen)
        for parameter in self.parameters():
            parameter.trainable = parameter._was_unfrozen = parameter._is_learned and not frozen
        return self

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call `fn` once on every layer, children before their parent."""
        seen = set()

        def visit(layer: Layer) -> None:
            seen.add(id(layer))
            for child in layer.children():
                if id(child) not in seen:
                    visit(child)
            fn(layer)

        visit(self)
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Make each parameter's gradient zeros, or else None."""
        _engine.clear_gradients(self.parameters(), set_to_zero)

    def to(
        self,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
    ) -> Self:
        """Move the parameters and buffers, and convert those that are floats, in place.

        Gradients and an optimizer's state follow to the device. A new type drops the gradients.
        """
        wanted = None if dtype is None else as_dtype(dtype)
        if wanted is not None and wanted not in FLOATS:
            raise TypeError(f"a layer's parameters need a float type, not {wanted.name}")
        place = None if device is None else place_of(claim(device))
        # All are copied before any changes, so that running out of memory changes nothing.
        copies = []
        for tensor in [*self.parameters(), *self.buffers()]:
            kind = wanted if wanted is not None and tensor.is_floating_point() else tensor.dtype
            if kind is not tensor.dtype or place not in (None, tensor.place):
                twin = to_tensor(tensor, kind, place or tensor.place, tensor.stop_gradient)
                if kind is tensor.dtype:
                    twin.grad = tensor.grad
                copies.append((tensor, twin))
        for tensor, twin in copies:
            _engine.rebind(tensor, twin)
        if wanted is not None:
            for layer in self.sublayers(include_self=True):
                layer._dtype = wanted
        if blocking:
            _engine.synchronize()
        return self

    def astype(self, dtype: DTypeLike) -> Self:
        """The same as `to(dtype=dtype)`."""
        return self.to(dtype=dtype)

    def extra_repr(self) -> str:
        """Return the settings that `repr` shows."""
        return ""

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        children = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        inside = self.extra_repr()
        if children:
            inside = (
                "\n" + textwrap.indent("\n".join(filter(None, [inside, *children])), "  ") + "\n"
            )
        return f"{type(self).__name__}({inside})"


def _distinct(items: Iterator[tuple[str, Member | None]]) -> Iterator[tuple[str, Member]]:
    seen = set()
    for name, item in items:
        if item is not None and id(item) not in seen:
            seen.add(id(item))
            yield name, item
