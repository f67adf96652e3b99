"""Generator objects that a dataset keeps. Copied to each worker, they would all draw alike."""

import collections
import functools
import hashlib
import random
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sampan.io.own_code import is_own
from sampan.io.randomness import NUMPY_GENERATOR, PYTHON_GENERATOR

_MOST_OBJECTS = 5000
# A longer container holds samples, not settings.
_MOST_ITEMS = 64
_PLAIN = frozenset([int, float, bool, str, bytes, type(None), np.ndarray, random.SystemRandom])


def _names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _is_library(value: FunctionType | type) -> bool:
    module = sys.modules.get(value.__module__)
    return module is not None and not is_own(module)


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    """What `value` refers to, each with a name that is the same in every process."""
    if isinstance(value, list | tuple | dict) and len(value) > _MOST_ITEMS:
        return ()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, dict):
        return enumerate(value.values())
    if isinstance(value, MethodType | BuiltinMethodType):
        return enumerate([value.__self__, getattr(value, "__func__", None)])
    if isinstance(value, staticmethod | classmethod):
        return enumerate([value.__func__])
    if isinstance(value, functools.partial):
        return enumerate([value.func, value.args, value.keywords])
    if isinstance(value, FunctionType):
        cells = [cell for cell in value.__closure__ or () if cell != type(cell)()]
        held = [value.__defaults__, value.__kwdefaults__, *(cell.cell_contents for cell in cells)]
        names = [] if _is_library(value) else sorted(set(_names_used(value.__code__)))
        return [*enumerate(held), *((name, value.__globals__.get(name)) for name in names)]
    if isinstance(value, ModuleType):
        return _attributes(value) if is_own(value) else ()
    if isinstance(value, type):
        return () if _is_library(value) else [*_attributes(value), ("bases", value.__bases__)]
    return [*_attributes(value), ("class", type(value))]


def _attributes(value: Any) -> list[tuple[str, Any]]:
    attributes = vars(value) if type(value).__dictoffset__ else {}
    return sorted(attributes.items(), key=lambda item: str(item[0]))


def find_generators(*roots: Any) -> dict[str, Any]:
    """The generators in the attributes, closures and globals of `roots`, by the way to each."""
    found = {}
    seen = {id(PYTHON_GENERATOR): None, id(NUMPY_GENERATOR): None}
    queue = collections.deque((str(number), root) for number, root in enumerate(roots))
    while queue and len(seen) < _MOST_OBJECTS:
        way, value = queue.popleft()
        if type(value) in _PLAIN or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            found[way] = value
        else:
            queue.extend((f"{way}.{name}", part) for name, part in _parts(value))
    return found


class KeptGenerator:
    """Seeds one such generator for each sample, as the global ones are."""

    def __init__(self, way: str, generator: Any, seed: int) -> None:
        self._generator = generator
        self._key = ascii((seed, way)).encode()

    @property
    def state(self) -> Any:
        """The generator's state, which the loader leaves as it found it."""
        if isinstance(self._generator, np.random.Generator):
            return self._generator.bit_generator.state
        if isinstance(self._generator, np.random.RandomState):
            return self._generator.get_state(legacy=False)
        return self._generator.getstate()

    @state.setter
    def state(self, state: Any) -> None:
        if isinstance(self._generator, np.random.Generator):
            self._generator.bit_generator.state = state
        elif isinstance(self._generator, np.random.RandomState):
            self._generator.set_state(state)
        else:
            self._generator.setstate(state)

    def move_to(self, position: int) -> None:
        """Start the sample that is read `position`-th in the epoch."""
        generator = self._generator
        digest = hashlib.blake2b(b"%s %d" % (self._key, position), digest_size=32).digest()
        key = int.from_bytes(digest)
        if isinstance(generator, random.Random):
            generator.seed(key)
            return
        is_new = isinstance(generator, np.random.Generator)
        kind = type(generator.bit_generator if is_new else generator._bit_generator)
        # The two usual kinds have ways that are many times quicker than making a new one.
        if kind is np.random.PCG64:
            state = {"state": key >> 128, "inc": key % 2**128 | 1}
            self.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        elif kind is np.random.MT19937 and not is_new:
            generator.seed(np.frombuffer(digest, np.uint32))
        else:
            self.state = kind(key).state
