"""The one random state behind initialisers, dropout, shuffling and augmentation."""

import hashlib
import operator

from sampan import _engine


def seed(seed: int) -> None:
    """Restart all of Sampan's random numbers, so that a run repeats bit for bit."""
    _engine.set_random_state(operator.index(seed) % 2**64, 0)


def get_rng_state() -> tuple[int, int]:
    """Return the whole random state: the seed, and the number of draws since it was set."""
    return _engine.random_state()


def set_rng_state(state_list: tuple[int, int]) -> None:
    """Return to a state that `get_rng_state` gave."""
    _engine.set_random_state(*state_list)


def draw_seed() -> int:
    """Return a fresh 63-bit seed for a generator on the host, such as a loader's."""
    digest = hashlib.blake2b(repr(_engine.next_random_state()).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
