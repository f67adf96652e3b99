"""A table of a network's layers."""

from typing import Any

from sampan.autograd import no_grad
from sampan.framework.random import get_rng_state, set_rng_state
from sampan.hapi.batches import flatten
from sampan.nn import Layer, LayerList, Sequential
from sampan.static import InputSpec
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor

_HEADINGS = ("Layer (type)", "Input Shape", "Output Shape", "Param #")


def _example_inputs(input_size: Any, dtypes: Any) -> list[Tensor]:
    if isinstance(input_size, int):
        input_size = (input_size,)
    is_single = isinstance(input_size, InputSpec) or not isinstance(
        input_size[0], list | tuple | InputSpec
    )
    sizes = [input_size] if is_single else input_size
    dtypes = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(sizes)
    if len(dtypes) != len(sizes):
        raise ValueError(f"summary: there are {len(sizes)} inputs but {len(dtypes)} dtypes")
    examples = []
    for size, dtype in zip(sizes, dtypes, strict=True):
        spec = size if isinstance(size, InputSpec) else InputSpec(size, None)
        if spec.shape.count(-1) > 1:
            raise ValueError(f"summary: only the batch size may be left open, not {spec.shape}")
        examples.append(zeros([1 if n == -1 else n for n in spec.shape], dtype or spec.dtype))
    return examples


def _shapes(value: Any) -> str:
    return ", ".join(str(item.shape) for item in flatten(value) if isinstance(item, Tensor))


def _trace(net: Layer, inputs: list[Any]) -> list[tuple[str, ...]]:
    """Run the network, and return a row for each call of a layer. It leaves no trace."""
    rows: list[tuple[str, ...]] = []
    layers = dict(net.named_sublayers()) or {"": net}
    paths = {id(layer): path for path, layer in layers.items()}

    def add_row(layer: Layer, arguments: Any, outputs: Any) -> None:
        count = sum(parameter.size for parameter in layer.parameters(include_sublayers=False))
        title = f"{paths[id(layer)]} ({type(layer).__name__})".strip()
        rows.append((title, _shapes(arguments), _shapes(outputs), f"{count:,}"))

    modes = [(layer, layer.training) for layer in net.sublayers(include_self=True)]
    random_state = get_rng_state()
    hooks = [
        layer.register_forward_post_hook(add_row)
        for layer in layers.values()
        if not isinstance(layer, Sequential | LayerList)
    ]
    try:
        net.eval()
        with no_grad():
            net(*inputs)
    finally:
        set_rng_state(random_state)
        for hook in hooks:
            hook.remove()
        for layer, training in modes:
            layer.training = training
    return rows


def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Print each layer's shapes and parameters, and return `total_params` and `trainable_params`.

    `input_size` includes the batch size, which may be None. It is a shape, an InputSpec, or a list
    of those for several inputs. Or give an example as `input`.
    """
    if input is None and input_size is None:
        raise ValueError("summary: give input_size or input")
    if dtypes is None and not any(isinstance(size, InputSpec) for size in flatten(input_size)):
        dtypes = next((p.dtype for p in net.parameters() if p.is_floating_point()), None)
    rows = _trace(net, _example_inputs(input_size, dtypes) if input is None else [input])
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]

    def line(row: tuple[str, ...]) -> str:
        return "   ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])])

    total = sum(parameter.size for parameter in net.parameters())
    trainable = sum(parameter.size for parameter in net.parameters() if parameter.trainable)
    rule = "-" * len(line(_HEADINGS))
    print(rule, line(_HEADINGS), rule, *map(line, rows), rule, sep="\n")
    print(f"Total params: {total:,}")
    print(f"Trainable params: {trainable:,}")
    print(f"Non-trainable params: {total - trainable:,}")
    return {"total_params": total, "trainable_params": trainable}
