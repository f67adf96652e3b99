"""The one random state behind initialisers, dropout, shuffling and augmentation."""

import contextlib
import hashlib
import operator
import os
from collections.abc import Iterator, Sequence
from typing import Self

from sampan import _engine
from sampan.device.places import PlaceLike, as_place


def seed(seed: int) -> None:
    """Restart all of Sampan's random numbers, so that a run repeats bit for bit."""
    _engine.set_random_state(operator.index(seed) % 2**64, 0)


@contextlib.contextmanager
def seeded(own_seed: int) -> Iterator[None]:
    """Draw from a seed of its own within a block, unless that is 0, and leave the state alone."""
    if not own_seed:
        yield
        return
    state = get_rng_state()
    seed(own_seed)
    try:
        yield
    finally:
        set_rng_state(state)


def _check_device(device: PlaceLike | None) -> None:
    if device is not None:
        as_place(device)


def get_rng_state(device: PlaceLike | None = None) -> tuple[int, int]:
    """Return the state that all devices share: the seed, and the number of draws since."""
    _check_device(device)
    return _engine.random_state()


def set_rng_state(state_list: tuple[int, int], device: PlaceLike | None = None) -> None:
    """Return to a state that `get_rng_state` gave."""
    _check_device(device)
    _engine.set_random_state(*state_list)


def get_cuda_rng_state() -> list[tuple[int, int]]:
    """Return a list with the GPU's random state, which is also the CPU's."""
    return [get_rng_state()]


def set_cuda_rng_state(state_list: Sequence[tuple[int, int]]) -> None:
    """Return to a state that `get_cuda_rng_state` gave."""
    if len(state_list) != 1:
        raise ValueError(f"set_cuda_rng_state: expected one state but got {len(state_list)}")
    set_rng_state(state_list[0])


class Generator:
    """A handle on the one random state, which all devices share. It has no state of its own."""

    def __init__(self, device: PlaceLike | None = None) -> None:
        _check_device(device)

    def manual_seed(self, value: int, /) -> Self:
        """Do as `sampan.seed` does."""
        seed(value)
        return self

    def seed(self) -> int:
        """Restart from a seed that the operating system chooses, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed."""
        return get_rng_state()[0]

    def random(self) -> int:
        """Draw a 63-bit number."""
        return draw_seed()

    def get_state(self) -> tuple[int, int]:
        """Do as `sampan.get_rng_state` does."""
        return get_rng_state()

    def set_state(self, state: tuple[int, int]) -> None:
        """Do as `sampan.set_rng_state` does."""
        set_rng_state(state)


def draw_seed() -> int:
    """Return a fresh 63-bit seed for a generator on the host, such as a loader's."""
    digest = hashlib.blake2b(repr(_engine.next_random_state()).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
