"""Datasets of the files in a folder."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sampan.datasets.arguments import AnyPath, as_path, require_callable
from sampan.datasets.classes import class_list, indices_by_name, name_key
from sampan.datasets.image_datasets import FileImages
from sampan.datasets.listing import extension, list_folder, walk
from sampan.datasets.samples import ClassifiedFiles

IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_OTHER_PICTURES = (".avif", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jxl")


class _Selection:
    """Chooses the files that are samples, and counts the others."""

    def __init__(
        self, extensions: str | Sequence[str] | None, is_valid_file: Callable[[str], bool] | None
    ) -> None:
        self._is_default = extensions is None and is_valid_file is None
        if self._is_default:
            extensions = IMAGE_EXTENSIONS
        elif isinstance(extensions, str):
            extensions = [extensions]
        self.extensions = None if extensions is None else tuple(map(str.lower, extensions))
        self.ignored: Counter[str] = Counter()
        self._is_valid_file = is_valid_file

    def choose(self, paths: Iterable[str]) -> list[str]:
        chosen = []
        for path in paths:
            named = self.extensions is None or path.lower().endswith(self.extensions)
            if named and (self._is_valid_file is None or self._is_valid_file(path)):
                chosen.append(path)
            else:
                self.ignored[extension(path)] += 1
        return chosen

    def report(self, where: str, expected: str, count: int) -> None:
        if not count:
            raise RuntimeError(
                f"{where}: expected {expected} ending in {self.extensions or 'anything'}, "
                f"but found no samples (ignored files: {dict(self.ignored)})"
            )
        pictures = {
            ending: files
            for ending, files in self.ignored.items()
            if ending in IMAGE_EXTENSIONS + _OTHER_PICTURES
        }
        if self._is_default and pictures:
            warnings.warn(
                f"{where}: expected {expected} ending in {self.extensions}, "
                f"and so left out these pictures: {pictures}",
                stacklevel=3,
            )


class DatasetFolder(ClassifiedFiles):
    """Pairs of an image and a class index, from `root/<class>/**/<file>`.

    Classes and files are sorted by Unicode code point, on any system, and hidden ones are left out.
    `classes=train.classes` numbers the folders by name instead, so that some may be absent.
    `loader` reads a path; the default gives an upright RGB image. A file is a sample if it has one
    of `extensions`, in any case, and `is_valid_file` accepts its path. With neither given, the
    extensions are those of common images. `ignored` counts the other files by extension.
    """

    def __init__(
        self,
        root: AnyPath,
        loader: Callable[[str], Any] | None = None,
        extensions: str | Sequence[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        require_callable(self, loader=loader, transform=transform, is_valid_file=is_valid_file)
        self.root = as_path(root)
        where = f"{type(self).__name__}({self.root!r})"
        selection = _Selection(extensions, is_valid_file)
        self.extensions, self.ignored = selection.extensions, selection.ignored
        loose_files, folders = list_folder(self.root)
        self.ignored.update(map(extension, loose_files))
        names = [os.path.basename(folder) for folder in folders]
        if classes is None:
            # Two folders may spell one name, with its accents composed and apart.
            classes = list({name_key(name): name for name in names}.values())
        self._set_classes(class_list(classes))
        indices = indices_by_name(where, names, self.classes)

        above = (os.path.realpath(self.root),)
        groups = [selection.choose(walk(folder, above)) for folder in folders]
        counts = [len(group) for group in groups]
        selection.report(where, "a folder for each class, with files", sum(counts))
        paths = (path for group in groups for path in group)
        super().__init__(paths, np.repeat(np.array(indices, np.int64), counts), transform, loader)


class ImageFolder(FileImages):
    """Every image below `root`, without labels: an item is `[image]`.

    The arguments and the order are those of `DatasetFolder`.
    """

    def __init__(
        self,
        root: AnyPath,
        loader: Callable[[str], Any] | None = None,
        extensions: str | Sequence[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        require_callable(self, loader=loader, transform=transform, is_valid_file=is_valid_file)
        self.root = as_path(root)
        selection = _Selection(extensions, is_valid_file)
        self.extensions, self.ignored = selection.extensions, selection.ignored
        paths = selection.choose(walk(self.root))
        selection.report(f"{type(self).__name__}({self.root!r})", "files", len(paths))
        super().__init__(paths, None, transform, loader)

    @property
    def samples(self) -> Sequence[str]:
        """The path of each sample. It can be replaced, but not edited."""
        return self.paths

    @samples.setter
    def samples(self, samples: Iterable[AnyPath]) -> None:
        self._set_files(samples, None)
