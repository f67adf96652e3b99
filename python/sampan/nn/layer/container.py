"""Layers that hold other layers, or parameters."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import Parameter


class _Ordered(Layer):
    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sub_layers.values())

    def _name_of(self, key: int | str) -> str:
        return key if isinstance(key, str) else list(self._sub_layers)[key]

    def __getitem__(self, key: int | str | slice) -> Any:
        if not isinstance(key, slice):
            return self._sub_layers[self._name_of(key)]
        # The layers keep their paths, since they stay in this container too.
        part = Sequential() if isinstance(self, Sequential) else LayerList()
        part._sub_layers = {str(i): layer for i, layer in enumerate(list(self)[key])}
        return part

    def __setitem__(self, key: int | str, layer: Layer) -> None:
        self.add_sublayer(self._name_of(key), layer)

    def __delitem__(self, key: int | str | slice) -> None:
        names = list(self._sub_layers)[key] if isinstance(key, slice) else [self._name_of(key)]
        for name in names:
            delattr(self, name)
        self._refill(list(self._sub_layers.items()))

    def _refill(self, entries: list[tuple[str, Layer | None]]) -> None:
        """Hold these, in order. Those that have a number for a name take that of their place."""
        for name in list(self._sub_layers):
            delattr(self, name)
        for place, (name, layer) in enumerate(entries):
            self.add_sublayer(str(place) if name.isdigit() else name, layer)

    def insert(self, index: int, sublayer: Layer) -> Self:
        """Add a layer before a position."""
        if not -len(self) <= index <= len(self):
            raise IndexError(f"insert: position {index} is out of range for {len(self)} layers")
        entries = list(self.append(sublayer)._sub_layers.items())
        entries.insert(index, entries.pop())
        self._refill(entries)
        return self

    def pop(self, key: int | str | slice = -1) -> Any:
        """Remove a layer, or a slice of them, and return it."""
        found = self[key]
        del self[key]
        return found

    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        position = len(self)
        while str(position) in self._sub_layers:
            position += 1
        self.add_sublayer(str(position), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        for sublayer in list(sublayers):
            self.append(sublayer)
        return self


class Sequential(_Ordered):
    """Calls its layers in turn. Each argument is a layer, or a pair of a name and a layer.

    One dict of named layers does as well.
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        is_dict = len(layers) == 1 and isinstance(layers[0], Mapping)
        for layer in layers[0].items() if is_dict else layers:
            if isinstance(layer, tuple | list) and len(layer) == 2 and isinstance(layer[0], str):
                if layer[0] in self._sub_layers:
                    raise ValueError(f"two layers are named {layer[0]!r}")
                self.add_sublayer(*layer)
            else:
                self.append(layer)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input


class LayerList(_Ordered):
    """A list whose layers belong to the network, as those of a plain list do not."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or [])

    def __iadd__(self, layers: Iterable[Layer]) -> Self:
        return self.extend(layers)

    def __add__(self, layers: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *layers])


def _pairs(entries: Any) -> Iterable[tuple[str, Any]]:
    return list(entries.items() if hasattr(entries, "items") else entries)


class _Keyed(Layer):
    def _table(self) -> dict[str, Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._table())

    def __iter__(self) -> Iterator[str]:
        return iter(self._table())

    def __contains__(self, key: object) -> bool:
        return key in self._table()

    def __getitem__(self, key: str) -> Any:
        return self._table()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        raise NotImplementedError

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str) -> Any:
        """Remove an entry and return it."""
        found = self[key]
        delattr(self, key)
        return found

    def clear(self) -> None:
        """Remove every entry."""
        for key in list(self):
            delattr(self, key)

    def keys(self) -> KeysView[str]:
        """Return the names, in the order in which they were added."""
        return self._table().keys()

    def values(self) -> ValuesView[Any]:
        """Return the entries."""
        return self._table().values()

    def items(self) -> ItemsView[str, Any]:
        """Return the names with their entries."""
        return self._table().items()


class LayerDict(_Keyed):
    """A dict whose layers belong to the network, as those of a plain dict do not."""

    def __init__(
        self, sublayers: LayerDict | Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        self.update(sublayers or {})

    def _table(self) -> dict[str, Any]:
        return self._sub_layers

    def __setitem__(self, key: str, value: Layer) -> None:
        self.add_sublayer(key, value)

    def update(
        self, sublayers: LayerDict | Mapping[str, Layer] | Iterable[tuple[str, Layer]]
    ) -> None:
        """Add or replace layers."""
        for key, layer in _pairs(sublayers):
            self[key] = layer


class ParameterDict(_Keyed):
    """A dict whose parameters belong to the network."""

    def __init__(
        self,
        parameters: ParameterDict
        | Mapping[str, Parameter]
        | Iterable[tuple[str, Parameter]]
        | None = None,
    ) -> None:
        super().__init__()
        self.update(parameters or {})

    def _table(self) -> dict[str, Any]:
        return self._parameters

    def __setitem__(self, key: str, value: Parameter) -> None:
        self.add_parameter(key, value)

    def update(
        self, parameters: ParameterDict | Mapping[str, Parameter] | Iterable[tuple[str, Parameter]]
    ) -> None:
        """Add or replace parameters."""
        for key, parameter in _pairs(parameters):
            self[key] = parameter


class ParameterList(Layer):
    """A list whose parameters belong to the network."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parameters.values())

    def __getitem__(self, index: int | slice) -> Any:
        return list(self)[index]

    def __setitem__(self, index: int, parameter: Parameter) -> None:
        self.add_parameter(list(self._parameters)[index], parameter)

    def append(self, parameter: Parameter) -> Self:
        """Add a parameter at the end."""
        self.add_parameter(str(len(self)), parameter)
        return self
