"""Counting a network's multiply-accumulates, by Paddle's rules."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from sampan import nn
from sampan.display.table import Table
from sampan.hapi.tracing import example_of, named_layers, shapes_of, trace
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor

_HEADINGS = ("Layer (type)", "Input Shape", "Output Shape", "Params", "Flops")


def _convolution(layer: Any, input: Tensor, output: Tensor) -> int:
    taps: int = layer.weight.size // layer._out_channels
    return output.size * (taps + (layer.bias is not None))


def _adaptive_average(layer: Any, input: Tensor, output: Tensor) -> int:
    window = math.prod(max(1, a // b) for a, b in zip(input.shape, output.shape, strict=True))
    return output.size * (window + 1)


_RULES: dict[type, Callable[[Any, Tensor, Tensor], int]] = {
    **dict.fromkeys((nn.Conv1D, nn.Conv2D, nn.Conv3D), _convolution),
    **dict.fromkeys((nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose), _convolution),
    nn.Linear: lambda layer, input, output: output.size * input.shape[-1],
    nn.BatchNorm: lambda layer, input, output: 2 * output.size,
    nn.BatchNorm2D: lambda layer, input, output: 2 * output.size,
    nn.LeakyReLU: lambda layer, input, output: output.size,
    **dict.fromkeys(
        (nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D), lambda layer, input, output: output.size
    ),
    **dict.fromkeys(
        (nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D), _adaptive_average
    ),
}


def _custom_count(count: Callable[..., Any], layer: Any, inputs: Any, output: Any) -> int:
    layer.total_ops = zeros([1], "int64")
    try:
        count(layer, inputs, output)
        return int(layer.total_ops)
    finally:
        del layer.total_ops


def flops(
    net: nn.Layer,
    input_size: Any,
    custom_ops: Mapping[type, Callable[..., Any]] | None = None,
    print_detail: bool = False,
) -> int:
    """Return the multiply-accumulates of one call, for an `input_size` as `summary` takes it.

    Convolutions, `Linear`, `BatchNorm2D`, `LeakyReLU` and average pooling count, but not their
    subclasses, nor functions that `forward` calls. `custom_ops` maps any other class to a function
    `(layer, inputs, output)` that adds to `layer.total_ops`. `print_detail` lists the layers.
    """
    titles = named_layers("flops", net)
    custom = custom_ops or {}
    rows: list[list[str]] = []
    counts: list[int] = []
    uncounted: dict[str, None] = {}

    def add_row(layer: nn.Layer, inputs: Any, output: Any) -> None:
        kind, size = type(layer), sum(parameter.size for parameter in layer.parameters())
        if kind in custom:
            counts.append(_custom_count(custom[kind], layer, inputs, output))
        elif kind in _RULES:
            counts.append(_RULES[kind](layer, inputs[0], output))
        else:
            counts.append(0)
            uncounted.update({kind.__name__: None} if size else {})
        shapes = shapes_of(inputs), shapes_of(output)
        rows.append([titles[layer], *shapes, f"{size:,}", f"{counts[-1]:,}"])

    counted = [layer for layer in titles if type(layer) in custom or not layer.sublayers()]
    trace(net, example_of("flops", net, input_size, None), counted, add_row, spreads=True)
    total = sum(parameter.size for parameter in net.parameters())
    notes = [f"Total Flops: {sum(counts):,}", f"Total Params: {total:,}"]
    if uncounted:
        notes.append(f"Counted as 0, for want of an entry in custom_ops: {', '.join(uncounted)}")
    if print_detail:
        Table(_HEADINGS, rows, {0, 1, 2}, notes=notes).show()
    else:
        print(*notes, sep="\n")
    return sum(counts)
