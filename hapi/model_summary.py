"""A table of a network's layers."""

from typing import Any

import numpy as np

from sampan.display.table import Table
from sampan.hapi.tracing import example_of, named_layers, shapes_of, tensors_in, trace
from sampan.nn import Layer, LayerList, Sequential
from sampan.nn.layer.rnn import RNNBase

_HEADINGS = ("Layer (type)", "Input Shape", "Output Shape", "Param #")
_STATISTICS = ("_mean", "_variance")


def _bytes_of(value: Any) -> int:
    kinds = [(tensor.size, tensor.dtype.name) for tensor in tensors_in(value)]
    return sum(
        size * (2 if kind == "bfloat16" else np.dtype(kind).itemsize) for size, kind in kinds
    )


def _frozen(layer: Layer) -> str:
    named = layer.named_parameters(include_sublayers=False)
    learns = [parameter.trainable for name, parameter in named if name not in _STATISTICS]
    return "" if all(learns) else "partly frozen" if any(learns) else "frozen"


def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Show each layer's shapes and parameters, and return `total_params` and `trainable_params`.

    `input_size` includes the batch size, which may be None. It is a shape, an InputSpec, or a list
    or dict of those for several inputs. Or give an example as `input`.
    """
    titles = named_layers("summary", net)
    if input is None and input_size is None:
        raise ValueError("summary: give input_size or input")
    example = example_of("summary", net, input_size, dtypes) if input is None else input
    rows: list[list[str]] = []
    output_bytes: list[int] = []

    def add_row(layer: Layer, inputs: Any, outputs: Any) -> None:
        count = sum(parameter.size for parameter in layer.parameters(include_sublayers=False))
        shapes = shapes_of(inputs), shapes_of(outputs)
        rows.append([titles[layer], *shapes, f"{count:,}", _frozen(layer)])
        output_bytes.append(_bytes_of(outputs))

    listed = [
        layer
        for layer in titles
        if isinstance(layer, RNNBase) or not isinstance(layer, Sequential | LayerList)
    ]
    trace(net, example, listed, add_row, spreads=input is None)
    total = sum(parameter.size for parameter in net.parameters())
    trainable = sum(parameter.size for parameter in net.parameters() if parameter.trainable)
    sizes = {
        "Input size": _bytes_of(example),
        "Forward/backward pass size": 2 * sum(output_bytes),
        "Params size": _bytes_of(net.parameters()),
    }
    sizes["Estimated Total Size"] = sum(sizes.values())
    notes = [
        f"Total params: {total:,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
        *(f"{name} (MB): {size / 2**20:.2f}" for name, size in sizes.items()),
    ]
    frozen = {index for index, row in enumerate(rows) if row[-1]}
    headings = [*_HEADINGS, *[""] * bool(frozen)]
    Table(headings, [row[: len(headings)] for row in rows], {0, 1, 2, 4}, frozen, notes).show()
    return {"total_params": total, "trainable_params": trainable}
