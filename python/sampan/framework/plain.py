"""What a file can hold, and tensors as the arrays that files hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.framework.dtype import DType
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

PLAIN_KINDS = "biufcSU"
_PLAIN_TYPES = frozenset((type(None), bool, int, float, str, bytes))


class NewerFormat(Exception):
    """A file is of a later version than this code reads. The argument is that version."""


def check_plain(value: Any, where: tuple[Any, ...] = ()) -> None:
    """Raise TypeError, naming the place, unless `value` could be loaded without running code."""
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if type(key) not in _PLAIN_TYPES:
                check_plain(key, where)
            if type(item) not in _PLAIN_TYPES:
                check_plain(item, (*where, key))
        return
    is_array = type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic)
    if (
        type(value) in _PLAIN_TYPES
        or isinstance(value, Tensor)
        or (is_array and value.dtype.kind in PLAIN_KINDS)
    ):
        return
    kind = f"NumPy value of type {value.dtype}" if is_array else type(value).__name__
    place = f" at {''.join(f'[{key!r}]' for key in where)}" if where else ""
    raise TypeError(
        f"save: the {kind}{place} could not be loaded again without running code; save "
        "tensors, arrays, numbers, strings, lists and dicts, such as a layer's state_dict()"
    )


def map_nested(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` from the outside in. It returns its argument to go deeper."""
    converted = convert(value)
    if converted is not value:
        return converted
    if isinstance(value, dict):
        return {map_nested(key, convert): map_nested(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_nested(item, convert) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def stored_array(tensor: Tensor) -> Any:
    """Return the elements in row-major order. A bfloat16 is the upper half of a float32."""
    array = np.asarray(tensor.numpy(), order="C")
    if tensor.dtype is not DType.bfloat16:
        return array
    return np.asarray(array.view(np.uint32) >> 16, np.uint16)


def restored_tensor(array: Any, is_bfloat16: bool, return_numpy: bool) -> Any:
    """Undo `stored_array`."""
    if is_bfloat16:
        array = np.asarray(array.astype(np.uint32) << 16).view(np.float32)
    return array if return_numpy else to_tensor(array, DType.bfloat16 if is_bfloat16 else None)
