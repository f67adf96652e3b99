"""Boston house prices."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sampan
from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.text_files import filled_lines, read_text
from sampan.io import Dataset

_COLUMNS = 14
_TRAIN_SHARE = 0.8


class UCIHousing(Dataset):
    """404 'train' and 102 'test' pairs of features [13] and a price [1], in the default dtype.

    Each feature is centred on its mean and divided by its range, both taken over all rows.
    """

    def __init__(
        self, data_file: AnyPath | None = None, mode: str = "train", download: bool = True
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test"))
        self.data_file = locate(data_file, "uci_housing/data", download)
        self.dtype = sampan.get_default_dtype()
        rows = _read_rows(self.data_file)
        features = rows[:, :-1]
        ranges = np.ptp(features, axis=0)
        features[:] = (features - features.mean(axis=0)) / np.where(ranges > 0, ranges, 1)
        boundary = int(len(rows) * _TRAIN_SHARE)
        self.data = rows[:boundary] if self.mode == "train" else rows[boundary:]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        row = self.data[index].astype(self.dtype)
        return row[:-1], row[-1:]


def _read_rows(path: str) -> NDArray[np.float64]:
    rows = []
    for number, line in filled_lines(read_text(path)):
        try:
            row = [float(cell) for cell in re.split(r"\s*[,;]\s*|\s+", line)]
        except ValueError:
            row = []
        if len(row) != _COLUMNS or not all(map(math.isfinite, row)):
            raise ValueError(
                f"{path}, line {number}: expected {_COLUMNS} numbers, but found {line[:200]!r}"
            )
        rows.append(row)
    if not rows:
        raise ValueError(f"{path}: the file has no rows")
    return np.array(rows)
