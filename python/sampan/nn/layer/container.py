"""Layers that hold other layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self

from sampan.nn.layer.layers import Layer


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
    """Calls its layers in turn. Each argument is a layer, or a pair of a name and a layer."""

    def __init__(self, *layers: Layer | tuple[str, Layer]) -> None:
        super().__init__()
        for layer in layers:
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
