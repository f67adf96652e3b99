"""The random numbers of a sample, which depend only on the epoch's seed and its position."""

import ctypes
import functools
import random
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator
from numpy.typing import NDArray

from sampan import _engine
from sampan.framework.random import draw_seed

# Positions that no sample has.
COLLATE, SAMPLER, STREAM, SETUP = 1 << 63, 1 << 62, 1 << 61, 1 << 60

PYTHON_GENERATOR: Any = random.random.__self__  # type: ignore[attr-defined]
NUMPY_GENERATOR: Any = np.random.rand.__self__  # type: ignore[attr-defined]

_Twister: Any = ctypes.c_uint32 * 625


@functools.cache
def _python_words() -> NDArray[np.uint32]:
    """The memory of `random`'s state. Its public methods cost several times a cheap sample."""
    address = id(PYTHON_GENERATOR) + object.__basicsize__
    words = np.frombuffer(_Twister.from_address(address), np.uint32)
    *key, place = random.getstate()[1]
    if words.tolist() != [place, *key]:
        raise RuntimeError("DataLoader: this Python's `random` module is not supported")
    return words


@functools.lru_cache(maxsize=8)
def _numpy_words(twister: np.random.MT19937) -> NDArray[np.uint32]:
    return np.frombuffer(_Twister.from_address(twister.ctypes.state_address), np.uint32)


def _take_spare_normal(bits: np.random.BitGenerator) -> float | None:
    """`np.random` makes normals in pairs. This finds a waiting one far sooner than `get_state`."""
    if type(bits) is np.random.MT19937:
        words = _numpy_words(bits)
        before = words.copy()
        normal: float = NUMPY_GENERATOR.standard_normal()
        if words[-1] == before[-1]:
            return normal
        words[:] = before
        return None
    state = NUMPY_GENERATOR.get_state(legacy=False)
    return float(state["gauss"]) if state["has_gauss"] else None


class _SetAside:
    """The three global generators as they were, for when others have had the use of them."""

    def __init__(self) -> None:
        self._python = _python_words().copy(), PYTHON_GENERATOR.gauss_next
        self._bits = get_bit_generator()
        self._normal = _take_spare_normal(self._bits)
        self._engine = _engine.random_state()

    def put_back(self) -> None:
        _python_words()[:], PYTHON_GENERATOR.gauss_next = self._python
        set_bit_generator(self._bits)
        if self._normal is not None:
            NUMPY_GENERATOR.set_state({**self._bits.state, "has_gauss": 1, "gauss": self._normal})
        _engine.set_random_state(*self._engine)


class Randomness:
    """Inside `with`, it has the use of `random`, `np.random` and Sampan's generator.

    With `start` they are seeded once, and each `with` goes on from the last. Otherwise `move_to`
    must come before any draw. `cell[0]` is kept at the position, where another process can see it.
    """

    def __init__(self, seed: int, start: int | None = None, cell: Any = None) -> None:
        self.seed = seed
        self.cell = [0] if cell is None else cell
        self.calls = 0
        self._start = start
        self._own: _SetAside | None = None
        self._bits = np.random.MT19937(0)
        self._seed_all = _engine.Seeder(_python_words(), _numpy_words(self._bits), seed).move_to

    def move_to(self, position: int) -> None:
        """Start the sample that is read `position`-th in the epoch."""
        self.cell[0] = position
        self.calls = 0
        PYTHON_GENERATOR.gauss_next = None
        if self._seed_all(position):
            # This drops the spare normal of the sample before.
            set_bit_generator(self._bits)

    def __enter__(self) -> Self:
        self._outer = _SetAside()
        self._token = _current.set(self)
        if self._own is not None:
            self._own.put_back()
        else:
            set_bit_generator(self._bits)
            if self._start is not None:
                self.move_to(self._start)
        return self

    def __exit__(self, *error: object) -> None:
        if self._start is not None:
            self._own = _SetAside()
        _current.reset(self._token)
        self._outer.put_back()


_current: ContextVar[Randomness | None] = ContextVar("randomness", default=None)


def next_draws() -> tuple[int, int, int]:
    """The seed, position and call number that fix the draws of one random transform."""
    randomness = _current.get()
    if randomness is None:
        return draw_seed(), 0, 0
    randomness.calls += 1
    return randomness.seed, randomness.cell[0], randomness.calls - 1
