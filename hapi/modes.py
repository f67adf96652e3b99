"""Switching a network between training and evaluation without losing the user's choices."""

import contextlib
from collections.abc import Iterator

from sampan.nn import Layer


def _is_set_to_evaluate(network: Layer, layers: list[Layer]) -> bool:
    return network._chosen_training is False and not any(one._chosen_training for one in layers)


def enter_training(network: Layer) -> None:
    """Train, but for the sublayers that the user has put in evaluation mode."""
    layers = network.sublayers(include_self=True)
    if _is_set_to_evaluate(network, layers):
        network.train()
    for layer in layers:
        layer._enter_mode(layer._chosen_training is not False)


def enter_evaluation(network: Layer) -> None:
    """Put every layer in evaluation mode."""
    for layer in network.sublayers(include_self=True):
        layer._enter_mode(False)


@contextlib.contextmanager
def training_then_as_given(network: Layer) -> Iterator[None]:
    """Afterwards, each layer has the mode that the user gave it."""
    evaluates = _is_set_to_evaluate(network, network.sublayers(include_self=True))
    enter_training(network)
    try:
        yield
    finally:
        network.eval() if evaluates else enter_training(network)
