"""Running a network only to look at it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sampan.autograd import no_grad
from sampan.hapi.modes import enter_evaluation
from sampan.hapi.placement import beside_network
from sampan.hapi.splitting import Signature
from sampan.io.randomness import Randomness
from sampan.nn import Layer
from sampan.static import InputSpec
from sampan.tensor.creation import to_tensor, zeros
from sampan.tensor.tensor import Tensor


@contextlib.contextmanager
def evaluating(net: Layer) -> Iterator[None]:
    """Evaluation mode without gradients. The modes and all random states come back afterwards."""
    modes = [(layer, layer._training_unless_frozen) for layer in net.sublayers(include_self=True)]
    try:
        enter_evaluation(net)
        with Randomness(0, 0), no_grad(), beside_network(net):
            yield
    finally:
        for layer, training in modes:
            layer._enter_mode(training)


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """`value` with `function` applied to the tensors and arrays in its lists and dicts."""
    if isinstance(value, Tensor | np.ndarray):
        return function(to_tensor(value) if isinstance(value, np.ndarray) else value)
    if isinstance(value, Mapping):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_tensors(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors in nested lists and dicts."""
    tensors: list[Tensor] = []
    map_tensors(tensors.append, value)
    return tensors


def _is_shape(size: Any) -> bool:
    parts = size if isinstance(size, list | tuple) else [size]
    return not any(isinstance(part, list | tuple | Mapping | InputSpec) for part in parts)


def example_of(owner: str, net: Layer, size: Any, dtypes: Any) -> Any:
    """Zeros for a shape or an InputSpec, or for each in a list or a dict of those."""
    if isinstance(size, InputSpec) or _is_shape(size):
        if isinstance(dtypes, list | tuple) and len(dtypes) == 1:
            dtypes = dtypes[0]
        if not isinstance(size, InputSpec):
            shape = list(size) if isinstance(size, list | tuple) else [size]
            if size is None or not shape or not all(isinstance(n, Integral | None) for n in shape):
                raise TypeError(
                    f"{owner}: expected a shape such as (1, 3, 224, 224) as input_size, "
                    f"but got {size!r:.80}"
                )
            floats = (p.dtype for p in net.parameters() if p.is_floating_point())
            size = InputSpec(shape, next(floats, None))
        if size.shape.count(-1) > 1:
            raise ValueError(f"{owner}: only the batch size may be left open, not {size.shape}")
        with beside_network(net):
            return zeros([1 if n == -1 else n for n in size.shape], dtypes or size.dtype)
    keys = list(size) if isinstance(size, Mapping) else range(len(size))
    if not isinstance(dtypes, Mapping):
        dtypes = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(keys)
        if len(dtypes) != len(keys):
            raise ValueError(f"{owner}: there are {len(keys)} inputs but {len(dtypes)} dtypes")
        dtypes = dict(zip(keys, dtypes, strict=True))
    examples = {key: example_of(owner, net, size[key], dtypes.get(key)) for key in keys}
    return examples if isinstance(size, Mapping) else list(examples.values())


def _call(net: Layer, example: Any, spreads: bool) -> None:
    forward = Signature.of(net)
    keys = example if isinstance(example, dict) else {}
    named = {key: keys[key] for key in keys if forward.takes_any_keys or key in forward.named}
    if named and set(forward.required) <= set(named):
        net(**named)
    elif isinstance(example, list | tuple) and (spreads or len(forward.required) > 1):
        net(*example)
    else:
        net(example)


def trace(
    net: Layer, example: Any, layers: Iterable[Layer], hook: Callable[..., None], spreads: bool
) -> None:
    """Run `net` and leave it as it was, calling `hook(layer, inputs, outputs)` after `layers`.

    A dict goes to `forward` by name if the names match. A list is several arguments if it `spreads`
    or if `forward` needs several.
    """
    state = [(tensor, tensor.numpy().copy()) for tensor in (*net.parameters(), *net.buffers())]
    with contextlib.ExitStack() as stack:
        stack.enter_context(evaluating(net))
        stack.callback(_put_back, state)
        for layer in layers:
            stack.callback(layer.register_forward_post_hook(hook).remove)
        _call(net, map_tensors(lambda tensor: tensor, example), spreads)


def _put_back(state: list[tuple[Tensor, Any]]) -> None:
    for tensor, values in state:
        if not np.array_equal(tensor.numpy(), values):
            tensor.set_value(values)


def named_layers(owner: str, net: Layer) -> dict[Layer, str]:
    """The title of each sublayer, or of `net` itself if it has none."""
    if not isinstance(net, Layer):
        raise TypeError(f"{owner}: expected an nn.Layer such as model.network, but got {net!r}")
    layers = dict(net.named_sublayers()) or {"": net}
    return {layer: f"{path} ({type(layer).__name__})".strip() for path, layer in layers.items()}


def shapes_of(value: Any) -> str:
    """The shapes of the tensors in `value`, after their keys if they are in a dict."""
    if isinstance(value, Mapping):
        parts = [f"{key}: {shapes}" for key, item in value.items() if (shapes := shapes_of(item))]
    elif isinstance(value, list | tuple):
        parts = list(filter(None, map(shapes_of, value)))
    else:
        parts = [str(value.shape)] if isinstance(value, Tensor) else []
    return ", ".join(parts)
