"""The random numbers of a sample, which depend only on the epoch's seed and its position."""

import contextlib
import random
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from sampan.framework.random import draw_seed


class SampleRandomness:
    """Seeds what a sample may draw from: `random`, `np.random` and the built-in transforms."""

    def __init__(self, epoch_seed: int) -> None:
        self._epoch_seed = epoch_seed
        self._key = 0
        self._transform_generator: random.Random | None = None

    def move_to(self, position: int) -> None:
        """Start the sample that is read `position`-th in the epoch."""
        self._key = self._epoch_seed << 64 | position << 1
        self._transform_generator = None
        random.seed(self._key)
        # One word seeds NumPy quickest, and an odd step repeats no word within an epoch.
        np.random.seed((self._epoch_seed + position * 0x9E3779B9) % 2**32)  # noqa: NPY002

    def transform_generator(self) -> random.Random:
        """A stream apart from the global ones, so that a user's draws do not shift it."""
        if self._transform_generator is None:
            self._transform_generator = random.Random(self._key | 1)
        return self._transform_generator


_current: ContextVar[SampleRandomness | None] = ContextVar("sample_randomness", default=None)


@contextlib.contextmanager
def sample_randomness(epoch_seed: int) -> Iterator[SampleRandomness]:
    """Lend the global generators to samples, and give the program its own streams back after."""
    python_state = random.getstate()
    numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
    randomness = SampleRandomness(epoch_seed)
    token = _current.set(randomness)
    try:
        yield randomness
    finally:
        _current.reset(token)
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def transform_generator() -> random.Random:
    """The generator of the sample being loaded; outside a loader, one fixed by `sampan.seed`."""
    randomness = _current.get()
    return random.Random(draw_seed()) if randomness is None else randomness.transform_generator()
