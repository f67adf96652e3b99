"""Batches that a metric needs on the host, but not yet."""

from typing import Any

import numpy as np

from sampan import _engine
from sampan.tensor.tensor import Tensor

_MOST_BYTES = 64 << 20
_MOST_BATCHES = 256


class Backlog:
    """Leaves batches on the GPU for a while, since reading each would make every step wait."""

    def __init__(self) -> None:
        self._batches: list[list[Any]] = []
        self._bytes = 0

    def add(self, *values: Any) -> bool:
        """Keep copies of a batch's values, and return whether it is time to `take` them."""
        on_gpu = [isinstance(value, Tensor) and _engine.is_on_gpu(value) for value in values]
        pairs = list(zip(values, on_gpu, strict=True))
        self._batches.append([x.detach().clone() if stays else np.array(x) for x, stays in pairs])
        self._bytes += sum(_engine.size_in_bytes(x) for x, stays in pairs if stays)
        return not any(on_gpu) or self._bytes > _MOST_BYTES or len(self._batches) >= _MOST_BATCHES

    def take(self) -> list[list[Any]]:
        """Return the batches so far as arrays of at least one axis, and forget them."""
        batches = [[np.atleast_1d(np.asarray(x)) for x in batch] for batch in self._batches]
        self._batches, self._bytes = [], 0
        return batches
