"""The base class of networks and their parts."""

from __future__ import annotations

import re
import reprlib
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from sampan import _engine
from sampan.device.places import PlaceLike, claim
from sampan.framework.dtype import DTypeLike, as_dtype
from sampan.nn.initializer import Initializer
from sampan.nn.layer import conversion, hooks, paths
from sampan.nn.layer.hooks import Hook, LayerHook
from sampan.nn.layer.state import match_state
from sampan.nn.parameter import AttrLike, Parameter, create_parameter, unique_name
from sampan.tensor.tensor import Tensor

Member = TypeVar("Member")
_TABLES = ("_parameters", "_sub_layers", "_buffers")
# Layers are named in snake case, which is how Paddle finds their optimizer state.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class IncompatibleKeys(NamedTuple):
    """The network's keys that a state dict did not set, and its own that were not used."""

    missing_keys: list[str]
    unexpected_keys: list[str]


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
    # Whether `float16` and `bfloat16` leave this kind of layer out by default.
    _stays_wide: ClassVar[bool] = False

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        self._parameters: dict[str, Parameter | None] = {}
        self._sub_layers: dict[str, Layer | None] = {}
        self._buffers: dict[str, Tensor | None] = {}
        self._unsaved_buffers: set[str] = set()
        self._pre_hooks: dict[LayerHook, Hook] = {}
        self._post_hooks: dict[LayerHook, Hook] = {}
        self._state_hooks: dict[LayerHook, Hook] = {}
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

    _forward_with_hooks = hooks.forward_with_hooks
    register_forward_pre_hook = hooks.register_forward_pre_hook
    register_forward_post_hook = hooks.register_forward_post_hook
    register_state_dict_hook = hooks.register_state_dict_hook

    get_buffer = paths.get_buffer
    get_parameter = paths.get_parameter
    get_sublayer = paths.get_sublayer
    set_sublayer = paths.set_sublayer

    astype = conversion.astype
    bfloat16 = conversion.bfloat16
    cpu = conversion.cpu
    cuda = conversion.cuda
    double = conversion.double
    float = conversion.float
    float16 = conversion.float16
    half = conversion.half
    to = conversion.to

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
        elif isinstance(value, Parameter | Layer):
            if isinstance(value, Layer):
                self.add_sublayer(name, value)
            else:
                self.add_parameter(name, value)
            # A part with a method's name, such as `half`, would never reach `__getattr__`.
            if hasattr(type(self), name):
                vars(self)[name] = value
        elif (table := self._table_with(name)) is None:
            object.__setattr__(self, name, value)
        elif value is None or (table is self._buffers and isinstance(value, Tensor)):
            vars(self).pop(name, None)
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
            vars(self).pop(name, None)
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
        self._unsaved_buffers.discard(name)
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
        if not persistable:
            self._unsaved_buffers.add(name)

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: PlaceLike | None = None,
    ) -> Any:
        """Make a parameter, to be assigned to an attribute. `attr=False` gives None."""
        if attr is False:
            return None
        name = unique_name(f"{self._full_name}.{'b' if is_bias else 'w'}")
        dtype = as_dtype(dtype, self._dtype)
        with _engine.DeviceScope(_engine.gpu_is_default() if device is None else claim(device)):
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
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """Yield all layers below this one with their paths, by default each once.

        Those in `layers_set` are left out, and those that are yielded join it.
        """
        seen = set() if layers_set is None else layers_set
        for path, layer in _distinct(self._walk(prefix), remove_duplicate):
            if (include_self or layer is not self) and not (seen and layer in seen):
                if layers_set is not None and remove_duplicate:
                    seen.add(layer)
                yield path, layer

    def named_modules(
        self, memo: set[Layer] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """Yield this layer and all below it with their paths."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Layer]:
        """Yield this layer and all below it."""
        return iter(self.sublayers(include_self=True))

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
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their paths, by default each once."""
        members = self._members(lambda layer: layer._parameters, prefix, include_sublayers)
        return _distinct(members, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return the parameters, which include batch norm's running statistics."""
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their paths, by default each once."""
        members = self._members(lambda layer: layer._buffers, prefix, include_sublayers)
        return _distinct(members, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Return the buffers."""
        return [buffer for _, buffer in self.named_buffers("", include_sublayers)]

    def _add_state(
        self, state: dict[str, Tensor], prefix: str, deep: bool, use_hook: bool, *above: int
    ) -> dict[str, Tensor]:
        for name, tensor in (*self._parameters.items(), *self._buffers.items()):
            if tensor is not None and name not in self._unsaved_buffers:
                state[prefix + name] = tensor
        above = (*above, id(self))
        for name, layer in self._sub_layers.items() if deep else ():
            if layer is not None and id(layer) not in above:
                state = layer._add_state(state, f"{prefix}{name}.", deep, use_hook, *above)
        for hook in list(self._state_hooks.values()) if use_hook else ():
            if (replaced := hook(state)) is not None:
                state = replaced
        return state

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """Return the parameters and persistable buffers by path. They are not copies.

        They are added to `destination` if that is given, and detached without `keep_vars`.
        """
        found = self._add_state({}, structured_name_prefix, include_sublayers, use_hook)
        state = {} if destination is None else destination
        state.update(found if keep_vars else {key: each.detach() for key, each in found.items()})
        return state

    def set_state_dict(
        self,
        state_dict: Mapping[str, Any],
        use_structured_name: bool = True,
        *,
        strict: bool = True,
    ) -> IncompatibleKeys:
        """Copy in tensors or arrays, and return the keys that were not set and those not used.

        A missing or misshapen entry raises and changes nothing, unless `strict` is False. Without
        `use_structured_name`, a parameter's key is its `name` and not its path.
        """
        # What a hook gives may be a copy.
        has_hooks = any(layer._state_hooks for layer in self.sublayers(include_self=True))
        own = self.state_dict(use_hook=False) if has_hooks else self.state_dict()
        if not use_structured_name:
            own = {(v.name if isinstance(v, Parameter) else k): v for k, v in own.items()}
        values, unset = match_state(own, state_dict, strict)
        for key, value in values.items():
            own[key].set_value(value)
        return IncompatibleKeys(unset, [key for key in state_dict if key not in own])

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Like `set_state_dict`, but with `strict` an unknown key raises too."""
        if strict and (unknown := sorted(state_dict.keys() - self.state_dict(use_hook=False))):
            raise ValueError(f"the state has keys that the network lacks: {', '.join(unknown[:5])}")
        return self.set_state_dict(state_dict, strict=strict)

    def train(self, mode: bool = True) -> Self:
        """Put this layer and all below it in training mode, or else in evaluation mode."""
        return self._set_mode(bool(mode))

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

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Make each parameter's gradient None, or else zeros."""
        self.clear_gradients(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Say whether the learned parameters get gradients. Unlike `freeze`, it changes no mode."""
        for parameter in self.parameters():
            parameter.trainable = requires_grad and parameter._is_learned
        return self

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


def _distinct(
    items: Iterator[tuple[str, Member | None]], once: bool = True
) -> Iterator[tuple[str, Member]]:
    seen = set()
    for name, item in items:
        if item is not None and not (once and id(item) in seen):
            seen.add(id(item))
            yield name, item
