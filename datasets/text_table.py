"""Text that is labelled in a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.arguments import AnyPath, as_path, require_callable
from sampan.datasets.classes import number_labels
from sampan.datasets.tables import Column, read_table
from sampan.io import Dataset


class TextTable(Dataset):
    """Pairs of a text and a class index, from a CSV, TSV or JSON Lines file.

        train = TextTable("train.csv", "review", "sentiment", transform=tokenize)
        test = TextTable("test.csv", "review", "sentiment", tokenize, classes=train.classes)

    Columns are names in the header, or positions if there is none. With several text columns the
    text is a tuple. With `label_column=None` an item is `(text,)`. Labels that are whole numbers
    are their own indices, and other labels are sorted, unless `classes` gives the order.
    """

    def __init__(
        self,
        data_file: AnyPath,
        text_column: Column | Sequence[Column] = "text",
        label_column: Column | None = "label",
        transform: Callable[[Any], Any] | None = None,
        *,
        classes: Sequence[str] | None = None,
        separator: str | None = None,
        quoted: bool | None = None,
        encoding: str = "utf-8",
    ) -> None:
        require_callable(self, transform=transform)
        if label_column is None and classes is not None:
            raise ValueError("TextTable: classes needs a label_column")
        self.data_file = as_path(data_file)
        self.transform = transform
        texts = [text_column] if isinstance(text_column, str | int) else list(text_column)
        if not texts:
            raise ValueError("TextTable: expected at least one text column")
        columns = texts if label_column is None else [*texts, label_column]
        table = read_table(self.data_file, columns, separator, quoted, encoding)
        self.texts: list[Any] = table.columns[0]
        if not isinstance(text_column, str | int):
            self.texts = list(zip(*table.columns[: len(texts)], strict=True))
        self.classes: list[str] = []
        self.targets: NDArray[np.int64] | None = None
        if label_column is not None:
            self.classes, self.targets = number_labels(table, classes)
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}

    def __len__(self) -> int:
        if self.targets is not None and len(self.targets) != len(self.texts):
            raise ValueError(
                f"TextTable: it has {len(self.texts)} texts but {len(self.targets)} targets; "
                "replace both, or use a Subset"
            )
        return len(self.texts)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        text = self.texts[range(len(self))[index]]
        if self.transform is not None:
            try:
                text = self.transform(text)
            except (IndexError, StopIteration) as error:
                # `for sample in dataset` would take either of these for the end of the data.
                raise RuntimeError(f"TextTable: sample {index}: {error!r}") from error
        return (text,) if self.targets is None else (text, int(self.targets[index]))
