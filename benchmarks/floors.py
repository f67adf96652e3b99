"""The least time that a row's work could take on this machine.

It is the longer of two times: that of the products in the convolutions and linear layers at the
peak rate of multiply-adds, and that of the least memory traffic at the full bandwidth.

Usage: floors.py ROW, which prints the row's operations and bytes as JSON.
"""

import functools
import json
import math
import subprocess
import sys
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from launch import PROGRAMS
from rows import ROWS, Inference, Step

OPTIMIZER_STATES = {"Momentum": 1, "Adam": 2}


@dataclass(frozen=True)
class Amount:
    """Of work, or of work in a second."""

    operations: float
    bytes: float


@dataclass(frozen=True)
class Floor:
    work: Amount
    peaks: Amount

    @property
    def arithmetic_seconds(self) -> float:
        return self.work.operations / self.peaks.operations

    @property
    def traffic_seconds(self) -> float:
        return self.work.bytes / self.peaks.bytes

    @property
    def seconds(self) -> float:
        return max(self.arithmetic_seconds, self.traffic_seconds)


def products(layer: Any, image: list[int], result: list[int]) -> int:
    """The multiplications of one pass over one sample, by the cheaper of the direct method and
    Winograd's F(4x4, 3x3), whose transforms count as free."""
    if layer.weight.ndim == 2:
        return int(layer.weight.size)
    if type(layer).__name__ == "Conv2DTranspose":
        return int(layer.weight.size * math.prod(image[2:]))
    filters, channels, *kernel = layer.weight.shape
    direct = math.prod(result[2:]) * math.prod(map(min, kernel, image[2:]))
    tiles = math.prod(math.ceil(size / 4) for size in result[2:])
    has_gaps = max(np.max(layer._stride), np.max(layer._dilation)) > 1
    is_dense = kernel == [3, 3] and channels == image[1] and not has_gaps
    return int(filters * channels * (min(direct, 36 * tiles) if is_dense else direct))


def least_work(step: Step, trains: bool) -> Amount:
    """The batch and the weights are read once. A trained layer also stores its input and reads it
    back, and reads and writes its weight and the optimizer's state for it."""
    import sampan
    from paddle_programs import NETWORKS, freeze_backbone

    network = NETWORKS[step.network](sampan)
    if step.frozen_backbone:
        freeze_backbone(sampan, network)
    calls: list[tuple[Any, list[int], list[int]]] = []
    for layer in network.sublayers():
        if isinstance(layer, sampan.nn.Conv2D | sampan.nn.Conv2DTranspose | sampan.nn.Linear):
            layer.register_forward_post_hook(
                lambda layer, inputs, result: calls.append((layer, inputs[0].shape, result.shape))
            )
    network.eval()
    with sampan.no_grad():
        network(sampan.zeros([1, *step.shape[1:]]))

    batch, values = step.shape[0], math.prod(step.shape)
    multiplications, input_has_gradient = 0, False
    for layer, image, result in calls:
        is_trained = trains and layer.weight.trainable
        passes = 1 + is_trained + input_has_gradient
        multiplications += passes * batch * products(layer, image, result)
        values += layer.weight.size
        if is_trained:
            values += 2 * batch * math.prod(image)
            values += 2 * layer.weight.size * (1 + OPTIMIZER_STATES[step.optimizer])
            input_has_gradient = True
    return Amount(2 * multiplications, 4 * values)


def work_of(row_name: str) -> Amount:
    work = ROWS[row_name].work
    if isinstance(work, Step):
        return least_work(work, trains=True)
    assert isinstance(work, Inference)
    one, batches = least_work(work.data, trains=False), work.data.timed_steps
    return Amount(batches * one.operations, batches * one.bytes)


@functools.cache
def peaks() -> Amount:
    return Amount(**json.loads(subprocess.check_output(PROGRAMS / "peaks")))


def floor_of(row_name: str) -> Floor | None:
    if not isinstance(ROWS[row_name].work, Step | Inference):
        return None
    # A network built in this process would count towards the peak memory of all that it starts.
    work = json.loads(subprocess.check_output([sys.executable, __file__, row_name]))
    return Floor(Amount(**work), peaks())


if __name__ == "__main__":
    print(json.dumps(asdict(work_of(sys.argv[1]))))
