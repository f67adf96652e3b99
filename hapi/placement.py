"""Work on the device that a network is on."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from sampan import _engine
from sampan.nn import Layer

Owner = TypeVar("Owner")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def is_on_gpu(network: Layer) -> bool:
    """Return where the first parameter or buffer is. Without any, the default device counts."""
    # Not `named_parameters`: a generator that is dropped unfinished can swallow Ctrl-C.
    for layer in network.sublayers(include_self=True):
        for tensor in *layer._parameters.values(), *layer._buffers.values():
            if tensor is not None:
                return _engine.is_on_gpu(tensor)
    return _engine.gpu_is_default()


def beside_network(network: Layer) -> _engine.DeviceScope:
    """Return a block in which new tensors and batches go to the network's device."""
    return _engine.DeviceScope(is_on_gpu(network))


def on_own_device(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Run a method of `Model` beside its network."""

    @functools.wraps(method)
    def placed(model: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with beside_network(model.network):
            return method(model, *args, **kwargs)

    return placed
