"""Images that are labelled in a table."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from sampan.datasets.arguments import AnyPath, as_path
from sampan.datasets.classes import number_labels
from sampan.datasets.listing import find_file
from sampan.datasets.samples import ClassifiedFiles
from sampan.datasets.tables import Column, read_table


class ImageTable(ClassifiedFiles):
    """Pairs of an image and a class index, from a CSV, TSV or JSON Lines file that lists them.

        train = ImageTable("labels.csv", "id", "breed", root="train", suffix=".jpg")

    An image is at `root/<cell><suffix>`, and `root` defaults to the table's folder. Columns, labels
    and the options for the file are those of `TextTable`.
    """

    def __init__(
        self,
        data_file: AnyPath,
        image_column: Column = "image",
        label_column: Column = "label",
        transform: Callable[[Any], Any] | None = None,
        *,
        root: AnyPath | None = None,
        suffix: str = "",
        loader: Callable[[str], Any] | None = None,
        classes: Sequence[str] | None = None,
        separator: str | None = None,
        quoted: bool | None = None,
        encoding: str = "utf-8",
    ) -> None:
        self.data_file = as_path(data_file)
        self.root = os.path.dirname(self.data_file) if root is None else as_path(root)
        columns = [image_column, label_column]
        table = read_table(self.data_file, columns, separator, quoted, encoding)
        classes, labels = number_labels(table, classes)
        self._set_classes(classes)
        paths = [find_file(self.root, name + suffix) for name in table.columns[0]]
        if absent := [row for row, path in enumerate(paths) if path is None]:
            first = os.path.join(self.root, table.columns[0][absent[0]] + suffix)
            table.refuse(
                absent,
                f"the image is not there, starting with {first!r}",
                "root= gives the images' folder, and suffix= an extension that the table omits",
            )
        super().__init__(filter(None, paths), labels, transform, loader)
