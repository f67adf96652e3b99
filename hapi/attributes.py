"""The state that users keep in plain attributes, such as a counter or an annealed loss weight.

An attribute that has not changed since the run began is a setting, and is left to the program.
"""

import copy
import pickle
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from sampan.framework.files import is_plain
from sampan.nn.parameter import Parameter
from sampan.tensor.tensor import Tensor

# By owner and name: the value, and whether the object that it was at first has been changed itself.
Values: TypeAlias = dict[str, dict[str, tuple[Any, bool]]]

_SCALARS = frozenset((type(None), bool, int, float, str))
_NOT_STATE = frozenset(("_parameters", "_sub_layers", "_buffers", "_pre_hooks", "_post_hooks"))


def _holds_parameter(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_parameter, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Parameter)


def _fingerprint(value: Any) -> Any:
    """Return None for what is not plain data."""
    if type(value) in _SCALARS:
        return type(value), value
    if not is_plain(value) or _holds_parameter(value):
        return None
    try:
        return zlib.crc32(pickle.dumps(dict(value) if isinstance(value, dict) else value))
    except (RuntimeError, pickle.PicklingError, AttributeError):
        # A tensor from a step that failed has no value, and a local class has no name.
        return None


def fill(target: Any, value: Any) -> bool:
    """Change a list, dict, array or tensor to `value` for all who hold it, if that can be done."""
    if isinstance(target, list) and isinstance(value, list):
        target[:] = value
    elif isinstance(target, dict) and isinstance(value, dict):
        target.clear()
        for key, item in value.items():
            target[key] = item
    elif not isinstance(target, Tensor | np.ndarray) or target.shape != getattr(value, "shape", 0):
        return False
    elif isinstance(target, Tensor):
        target.set_value(value)
    else:
        target[...] = value
    return True


class Attributes:
    """Follows the attributes of some objects, but for those in `ignored`."""

    def __init__(self, owners: Mapping[str, Any], ignored: Collection[str] = ()) -> None:
        self._owners = {key: owner for key, owner in owners.items() if hasattr(owner, "__dict__")}
        self._ignored = _NOT_STATE.union(ignored)
        self._first = {(key, name): (value, mark) for key, name, value, mark in self._plain()}
        self._names = {key: set(vars(owner)) for key, owner in self._owners.items()}

    def _plain(self) -> Iterator[tuple[str, str, Any, Any]]:
        for key, owner in self._owners.items():
            for name, value in vars(owner).items():
                if name not in self._ignored and (mark := _fingerprint(value)) is not None:
                    yield key, name, value, mark

    def values(self, every: bool = False) -> Values:
        """Return copies of those that have changed, or of every one."""
        values: Values = {}
        for key, name, value, mark in self._plain():
            first, first_mark = self._first.get((key, name), (None, None))
            if every or mark != first_mark:
                values.setdefault(key, {})[name] = copy.deepcopy(value), value is first
        return values

    def count_as_changed(self, values: Values) -> None:
        """Go on following those that an earlier part of the run has changed."""
        for key, entries in values.items():
            for name in entries:
                self._first[key, name] = self._first.get((key, name), (None,))[0], None

    def delete_new(self) -> None:
        """Delete those that did not exist at first."""
        for key, name, _, _ in list(self._plain()):
            if name not in self._names[key]:
                del vars(self._owners[key])[name]

    def restore(self, values: Values) -> None:
        """Take back what `values` gave."""
        for key, owner in self._owners.items():
            for name, (value, in_place) in values.get(key, {}).items():
                current = vars(owner).get(name)
                if _fingerprint(current) == _fingerprint(value):
                    continue
                value = copy.deepcopy(value)
                # A Counter or a defaultdict comes out of a file as a dict.
                keeps_type = isinstance(current, dict) and type(current) is not dict
                if not ((in_place or keeps_type) and fill(current, value)):
                    vars(owner)[name] = value
