"""Gathering the outputs of `predict`, with a row for every sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.hapi.batches import flatten
from sampan.io import DataLoader
from sampan.tensor.creation import as_tensor


def as_arrays(outputs: Any) -> Any:
    """Return a network's outputs as a list of arrays, or as a dict if it gave one."""
    if isinstance(outputs, Mapping):
        return {key: as_tensor(part).numpy() for key, part in outputs.items() if part is not None}
    parts = flatten(outputs)
    if any(isinstance(part, Mapping) for part in parts):
        raise TypeError("predict: forward must return a tensor, or one list or dict of them")
    return [as_tensor(part).numpy() for part in parts]


def _spread(output: NDArray[Any], failed: NDArray[Any]) -> NDArray[Any]:
    """`output` with a masked row put in for each failure. Under the mask is NaN, -1 or 0."""
    if not failed.any():
        return np.ma.MaskedArray(output, np.zeros(output.shape, bool))
    if failed.all():
        # What the network saw was a stand-in.
        output = output[:0]
    if output.shape[:1] != (np.count_nonzero(~failed),):
        raise ValueError(
            "predict: the rows of skipped samples cannot be marked, as an output has the shape "
            f"{list(output.shape)} for a batch of {np.count_nonzero(~failed)} samples"
        )
    filler = {"f": np.nan, "i": -1}.get(output.dtype.kind, 0)
    rows = np.full((len(failed), *output.shape[1:]), filler, output.dtype)
    spread: Any = np.ma.MaskedArray(rows, True, fill_value=filler)
    spread[~failed] = output
    return spread  # type: ignore[no-any-return]


class Predictions:
    """The outputs of each batch of `source`."""

    def __init__(self, source: Any) -> None:
        skips = isinstance(source, DataLoader) and source.skip_bad_samples
        self._loader: DataLoader | None = source if skips else None
        self._batches: list[list[NDArray[Any]]] = []
        self._ends: list[int] = []
        self._keys: list[Any] | None = None

    def add(self, outputs: Any) -> None:
        """Take in the arrays of the batch that the source gave last."""
        if isinstance(outputs, Mapping):
            self._keys = self._keys or list(outputs)
            outputs = [outputs[key] for key in self._keys]
        self._batches.append(outputs)
        if self._loader is not None:
            self._ends.append(self._loader._progress.samples)

    def outputs(self, stack: bool) -> Any:
        """For each output, a tuple of its batches, or with `stack` one array."""
        batches = self._batches
        join: Any = np.concatenate
        if self._loader is not None:
            failed = np.zeros(self._loader._progress.samples, bool)
            failed[[sample.row for sample in self._loader.skipped]] = True
            # A batch that was all bad never came, so its rows join those of a neighbour.
            pairs = zip(batches, np.split(failed, self._ends[:-1]), strict=True)
            batches = [[_spread(output, rows) for output in batch] for batch, rows in pairs]
            join = np.ma.concatenate
        outputs = list(zip(*batches, strict=True))
        if stack:
            outputs = [join([np.atleast_1d(part) for part in parts]) for parts in outputs]
        return outputs if self._keys is None else dict(zip(self._keys, outputs, strict=True))
