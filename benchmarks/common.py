"""The data, initial weights and clocks that every toolkit's programs share."""

import itertools
import math
import time
import timeit
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rows import PythonSamples, Step

LEARNING_RATE = 1e-3
MOMENTUM = 0.9
WARM_UP_STEPS = 2
# The first steps repeat one batch, so that their losses show the updates too.
CHECKED_STEPS = 3
# Without shortcuts or fresh statistics, the signal would fade in these networks.
GAINS = {"vgg16": 1.25, "mobilenet-v1": 2**0.5, "mobilenet-v2": 2**0.5}
# Enough batches that a small network cannot learn them by heart and slow down on denormals.
DATA_BYTES = 16 << 20
# With biases of zero, a deep network magnifies a half type's rounding until losses are unrelated.
BIAS_FOR_HALF_TYPES = 1.0
PIXEL_MEAN, PIXEL_DEVIATION = 0.5, 0.29


@dataclass
class Measurement:
    seconds: list[float]
    # Numbers that must agree between set-ups: first losses, test accuracy or a sum.
    results: list[float]
    first_step_seconds: float | None = None
    counters: dict[str, Any] = field(default_factory=dict)


class StepClock:
    """Notes when each training step ends."""

    def __init__(self) -> None:
        self.losses: list[float] = []
        self.times = [time.perf_counter()]

    @property
    def wants_loss(self) -> bool:
        return len(self.times) <= CHECKED_STEPS

    def tick(self) -> None:
        self.times.append(time.perf_counter())

    def measurement(self) -> Measurement:
        seconds = [end - start for start, end in itertools.pairwise(self.times)]
        return Measurement(seconds[WARM_UP_STEPS:], self.losses, first_step_seconds=seconds[0])


def random_batches(step: Step) -> list[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    random = np.random.default_rng(0)
    count = max(1, DATA_BYTES // (4 * math.prod(step.shape)))
    labels = (step.shape[0], *step.shape[2:]) if step.segments else step.shape[:1]
    return [
        (
            random.standard_normal(step.shape, np.float32),
            random.integers(step.classes, size=labels),
        )
        for _ in range(count)
    ]


def random_images(step: Step) -> list[tuple[NDArray[np.uint8], NDArray[np.int64]]]:
    """Return batches of pixels in the order [N, H, W, C], with their labels."""
    random = np.random.default_rng(0)
    batch, channels, *size = step.shape
    count = max(1, DATA_BYTES // (4 * math.prod(step.shape)))
    return [
        (
            random.integers(256, size=(batch, *size, channels), dtype=np.uint8),
            random.integers(step.classes, size=batch),
        )
        for _ in range(count)
    ]


def normalised(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    values = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    values -= 255 * PIXEL_MEAN
    values /= 255 * PIXEL_DEVIATION
    return values


def batch_order(step: Step, batches: int) -> list[int]:
    steps = range(WARM_UP_STEPS + step.timed_steps)
    return [0 if index < CHECKED_STEPS else index % batches for index in steps]


def initial_value(
    network: str, name: str, shape: tuple[int, ...], bias: float
) -> NDArray[np.float32]:
    """Return a parameter's first value, in Paddle's layout: a linear weight is [in, out]."""
    if len(shape) == 1:
        return np.full(shape, 1 if name.endswith("weight") else bias, np.float32)
    fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
    random = np.random.default_rng(zlib.crc32(name.encode()))
    values = random.random(shape, np.float32)
    values -= 0.5
    values *= GAINS.get(network, 1) * (12 / fan_in) ** 0.5
    return values


def time_add(tensor: Any, other: Any) -> Measurement:
    calls = 20_000
    totals = timeit.repeat("a + b", globals={"a": tensor, "b": other}, number=calls, repeat=10)
    return Measurement([total / calls for total in totals], (tensor + other).numpy().tolist())


class PythonDataset:
    """A user's own dataset, the same in every toolkit."""

    def __init__(self, work: PythonSamples) -> None:
        self.work = work

    def __len__(self) -> int:
        return self.work.count

    def __getitem__(self, index: int) -> tuple[NDArray[np.float32], int]:
        value = index
        for _ in range(self.work.effort):
            value = (value * 31 + 7) % 1009
        return np.full(self.work.shape, value % 10, np.float32), index % 10


def root_mean_square(loader: Iterable[Any]) -> float:
    squares = [np.square(batch[0].numpy()).mean(axis=(1, 2, 3)) for batch in loader]
    return float(np.sqrt(np.concatenate(squares).mean()))


def time_epochs(run_epoch: Callable[[], object], result: float, epochs: int = 3) -> Measurement:
    return Measurement(timeit.repeat(run_epoch, "gc.enable()", number=1, repeat=epochs), [result])


def time_passes(run_pass: Callable[[], object], result: float) -> Measurement:
    """Time five passes, or as many as it takes to fill two seconds."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 2:
        seconds += time_epochs(run_pass, result, epochs=1).seconds
    return Measurement(seconds, [result])


def time_loader(loader: Iterable[Any]) -> Measurement:
    """An untimed epoch first starts the workers, and gives the number that must agree."""

    def run_epoch() -> None:
        for _ in loader:
            pass

    return time_epochs(run_epoch, root_mean_square(loader))
