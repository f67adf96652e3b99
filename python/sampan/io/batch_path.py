"""Reading a whole batch from a built-in dataset, with no Python per sample.

A dataset takes part by defining `_read_batch(indices)` beside its `__getitem__`, and a transform by
defining `_apply_batch(images)`. Each returns exactly what collating the samples would give, or None
to have them read one by one. Neither is inherited past user code, which must always run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def read_batch(dataset: object, indices: Sequence[Any]) -> list[Any] | None:
    """The collated fields of the samples at `indices`, or None if there is no batch path."""
    owner = next((base for base in type(dataset).__mro__ if "__getitem__" in vars(base)), object)
    read = vars(owner).get("_read_batch")
    if read is None:
        return None
    array = np.asarray(indices)
    if array.ndim != 1 or array.dtype.kind != "i":
        return None
    fields: list[Any] | None = read(dataset, array)
    return fields


def transform_batch(transform: object, images: NDArray[Any]) -> NDArray[Any] | None:
    """Each of `images` [N, ...] transformed, or None if `transform` has no batch path."""
    apply = vars(type(transform)).get("_apply_batch")
    # A callable attribute is a method that was replaced on this one object.
    if apply is None or any(map(callable, vars(transform).values())):
        return None
    transformed: NDArray[Any] | None = apply(transform, images)
    return transformed
